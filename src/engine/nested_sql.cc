#include "engine/nested_sql.h"

#include <fmt/format.h>

#include "engine/sql_text.h"

namespace tarn::engine {
namespace {

std::optional<std::string> FindIn(const Type& type, const std::string& value, int32_t id) {
  for (const Field& member : type.fields) {
    const std::string part = value.empty() ? QuoteName(member.name) : MemberOf(value, member.name);
    if (member.id == id) return part;
    if (member.type.kind != TypeKind::kStruct) continue;
    if (auto found = FindIn(member.type, part, id)) return found;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> FindColumnSql(const Type& columns, int32_t id) {
  return FindIn(columns, "", id);
}

std::string MemberOf(std::string_view value, std::string_view name) {
  return fmt::format("struct_extract({}, {})", value, QuoteString(name));
}

std::string RebuildStruct(std::string_view original, std::span<const Member> members) {
  std::string list;
  for (const auto& [name, value] : members) {
    list += fmt::format("{}{} := {}", list.empty() ? "" : ", ", QuoteName(name), value);
  }
  return fmt::format("CASE WHEN {} IS NOT NULL THEN struct_pack({}) END", original, list);
}

// An inner lambda needs nothing of an outer one's but its own list, so they may share a name.
std::string MapElements(std::string_view list, const Mapping& element) {
  return fmt::format("list_transform({}, lambda {}: {})", list, kElement,
                     element(std::string(kElement)));
}

std::string MapEntries(std::string_view map, const Mapping& key, const Mapping& value) {
  const auto entry = [&](const std::string& pair) {
    return fmt::format("struct_pack(key := {}, value := {})", key(MemberOf(pair, "key")),
                       value(MemberOf(pair, "value")));
  };
  return fmt::format("map_from_entries({})",
                     MapElements(fmt::format("map_entries({})", map), entry));
}

std::string FailIf(std::string_view condition, std::string_view message, std::string_view value) {
  return fmt::format("CASE WHEN {} THEN error({}) ELSE {} END", condition, message, value);
}

}  // namespace tarn::engine
