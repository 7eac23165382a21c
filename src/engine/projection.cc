#include "engine/projection.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/worker_pool.h"
#include "delta/definition.h"
#include "engine/nested_sql.h"
#include "engine/sql_text.h"
#include "schema/value_text.h"

namespace tarn::engine {
namespace {

using publish::Storage;
using publish::StoredField;

bool IsTimestamp(TypeKind kind) {
  return kind == TypeKind::kTimestamp || kind == TypeKind::kTimestampTz || IsNanoseconds(kind);
}
bool IsInteger(TypeKind kind) { return kind == TypeKind::kInt || kind == TypeKind::kLong; }
bool IsBytes(TypeKind kind) {
  return kind >= TypeKind::kString && kind <= TypeKind::kGeography && kind != TypeKind::kVariant;
}

bool CanRead(const StoredField& stored, const Type& type) {
  const TypeKind from = stored.type.kind;
  if (stored.storage == Storage::kForeign) {
    return type.kind == TypeKind::kTime || IsBytes(type.kind);
  }
  return IsSameOrPromotion(stored.type, type) || delta::CanWiden(stored.type, type) ||
         (IsInteger(from) && IsInteger(type.kind)) || (IsBytes(from) && IsBytes(type.kind)) ||
         ((IsTimestamp(from) || from == TypeKind::kDate) && IsTimestamp(type.kind));
}

std::string Cast(std::string_view value, const Type& type) {
  return fmt::format("CAST({} AS {})", value, SqlType(type));
}

std::string Floor(std::string_view number, int64_t divisor) {
  return fmt::format("((({0}) - (({0}) % {1} + {1}) % {1}) // {1})", number, divisor);
}

// The days that delta::RebaseJulianDay adds to `day`. The Gregorian calendar leaves out the leap
// day of three centuries in four, and the two agree in the third century.
std::string JulianShift(const std::string& day) {
  const std::string year = Floor(fmt::format("4 * (CAST({} AS BIGINT) + 719470) + 3", day), 1461);
  return fmt::format("CASE WHEN {} < {} THEN {} - {} + 2 ELSE 0 END", day,
                     delta::LegacyCalendar::FirstModernValue(TypeKind::kDate), Floor(year, 400),
                     Floor(year, 100));
}

std::string RebaseDate(const std::string& date) {
  return fmt::format("({} + CAST({} AS INTEGER))", date,
                     JulianShift(fmt::format("({} - DATE '1970-01-01')", date)));
}

std::string RebaseMicroseconds(const std::string& us, const delta::LegacyCalendar& calendar) {
  const int64_t modern = delta::LegacyCalendar::FirstModernValue(TypeKind::kTimestampTz);
  if (const auto error = Attempt([&] { calendar.Convert(TypeKind::kTimestampTz, modern - 1); })) {
    return FailIf(fmt::format("{} < {}", us, modern),
                  QuoteString(fmt::format("cannot read a data file: {}", error->what())), us);
  }
  return fmt::format("({} + {} * {})", us, JulianShift(Floor(us, kDayUs)), kDayUs);
}

// Iceberg's JSON form of a single value. A struct's default says only that it is not NULL.
std::string DefaultValue(const Json& json, const Type& type) {
  if (type.IsNested()) {
    throw Error(ErrorCode::kUnsupported, "cannot read the default of a {}", TypeName(type));
  }
  std::string text = json.is_string() ? json.get<std::string>() : ToText(json);
  if (type.kind == TypeKind::kTimestampTzNs) text.resize(text.find_last_of("Z+"));
  if (SqlType(type) == "BLOB") return fmt::format("from_hex({})", QuoteString(text));
  return Cast(QuoteString(text), type);
}

}  // namespace

Projection::Projection(const table::Layout& layout, const Shape& shape, Partition partition,
                       VariantLosses* losses)
    : layout_(layout), shape_(shape), partition_(std::move(partition)), losses_(losses) {
  const bool has_ids = publish::HasAnyId(shape.schema.root);
  const bool is_iceberg = layout.format == table::Format::kIceberg;
  // Delta reads a file from before its column mapping by name.
  by_id_ = layout.match == table::ColumnMatch::kById && (has_ids || is_iceberg);
  if (!by_id_ || has_ids) {
    Index(shape.schema.root, nullptr, 0);
    return;
  }
  if (layout.name_mapping.empty()) {
    throw Error(ErrorCode::kCorrupt, "it has no field ids, and the table has no name mapping")
        .WithHint(fmt::format("set the table's property {}", publish::kNameMappingProperty));
  }
  const auto mapping = publish::NameMapping::Parse(layout.name_mapping);
  Index(shape.schema.root, &mapping, publish::NameMapping::kRoot);
}

void Projection::Index(const StoredField& parent, const publish::NameMapping* mapping, int32_t id) {
  Members& members = members_[&parent];
  for (size_t i = 0; i < parent.members.size(); ++i) {
    const StoredField& member = parent.members[i];
    const auto member_id = mapping != nullptr ? mapping->Find(id, member.name) : member.id;
    if (member_id) members.by_id.emplace(*member_id, i);
    members.by_name.emplace(member.name, i);
    members.by_lower_case_name.emplace(AsciiLower(member.name), i);
    if (!member.members.empty()) Index(member, mapping, member_id.value_or(-1));
  }
}

std::optional<size_t> Projection::Find(const StoredField& parent, const Field& field) const {
  const auto find = [](const auto& map, const auto& key) {
    const auto found = map.find(key);
    return found == map.end() ? std::nullopt : std::optional(found->second);
  };
  const Members& members = members_.at(&parent);
  const std::string& name = field.physical_name.empty() ? field.name : field.physical_name;
  if (by_id_) {
    const auto found = find(members.by_id, field.id);
    // Delta's row tracking gives its columns a name, and an id only for Iceberg's sake.
    const bool is_hidden =
        layout_.format == table::Format::kDelta && layout_.row_lineage &&
        (field == layout_.row_lineage->row_id || field == layout_.row_lineage->last_updated);
    if (!is_hidden) return found;
  }
  const auto exact = find(members.by_name, name);
  return exact ? exact : find(members.by_lower_case_name, AsciiLower(name));
}

std::string Projection::Access(const StoredField& parent, const std::string& value,
                               size_t position) const {
  if (&parent == &shape_.schema.root) return fmt::format("c{}", position);
  if (shape_.elements.IsUnwrapped(parent)) return value;
  return fmt::format("struct_extract_at({}, {})", value, position + 1);
}

std::string Projection::Column(const Field& column) {
  return Member(shape_.schema.root, "", column);
}

std::string Projection::Nested(const Field& field) {
  const auto found = Search(shape_.schema.root, "", field);
  return found ? *found : Absent(field);
}

std::optional<std::string> Projection::Search(const StoredField& parent, const std::string& value,
                                              const Field& field) {
  if (Find(parent, field)) return Member(parent, value, field);
  for (size_t i = 0; i < parent.members.size(); ++i) {
    if (parent.members[i].type.kind != TypeKind::kStruct) continue;
    if (auto found = Search(parent.members[i], Access(parent, value, i), field)) return found;
  }
  return std::nullopt;
}

bool Projection::FindLeaves(const Field& column, std::vector<int>& leaves) const {
  const StoredField& root = shape_.schema.root;
  if (const auto position = Find(root, column)) {
    return MatchLeaves(&root.members[*position], column, leaves);
  }
  return Absent(column) == Cast("NULL", column.type) && MatchLeaves(nullptr, column, leaves);
}

bool Projection::MatchLeaves(const StoredField* stored, const Field& field,
                             std::vector<int>& leaves) const {
  const Type& type = field.type;
  if (type.kind == TypeKind::kUnknown || (stored != nullptr && stored->type.kind != type.kind)) {
    return false;
  }
  if (!type.IsNested()) {
    leaves.push_back(stored != nullptr ? stored->leaf : -1);
    return stored == nullptr || (stored->type == type && stored->storage == Storage::kStandard &&
                                 !shape_.calendar.Covers(type.kind, false));
  }
  for (size_t i = 0; i < type.fields.size(); ++i) {
    const StoredField* member = nullptr;
    if (stored != nullptr) {
      const auto position = type.kind == TypeKind::kStruct ? Find(*stored, type.fields[i]) : i;
      if (!position) return false;
      member = &stored->members.at(*position);
    }
    if (!MatchLeaves(member, type.fields[i], leaves)) return false;
  }
  return true;
}

Field Projection::StoredAs(int32_t id) const {
  for (const auto& [parent, members] : members_) {
    const auto found = members.by_id.find(id);
    if (found == members.by_id.end()) continue;
    const StoredField& stored = parent->members[found->second];
    Field field{.id = id, .name = stored.name, .type = stored.type};
    // The data files may be from before or after a promotion.
    if (field.type.kind == TypeKind::kInt) field.type.kind = TypeKind::kLong;
    if (field.type.kind == TypeKind::kFloat) field.type.kind = TypeKind::kDouble;
    if (field.type.kind == TypeKind::kDecimal) field.type.precision = kMaxDecimalPrecision;
    if (stored.storage == Storage::kNanoseconds) field.type.kind = TypeKind::kTimestampNs;
    if (stored.storage == Storage::kForeign) {
      field.type.kind = stored.is_integer ? TypeKind::kTime : TypeKind::kBinary;
    }
    return field;
  }
  throw Error(ErrorCode::kCorrupt, "it has no column with id {}", id);
}

std::string Projection::Member(const StoredField& parent, const std::string& value,
                               const Field& field) {
  const auto position = Find(parent, field);
  if (!position) return Absent(field);
  // Delta never reads a partition column from the file.
  if (layout_.format == table::Format::kDelta && partition_) {
    if (auto constant = partition_(field)) return std::move(*constant);
  }
  return Convert(parent.members[*position], Access(parent, value, *position), field);
}

std::string Projection::Absent(const Field& field) const {
  if (auto constant = partition_ ? partition_(field) : std::nullopt) return std::move(*constant);
  if (layout_.format == table::Format::kDelta || field.other_json.empty()) {
    return Cast("NULL", field.type);
  }
  const Json members = ParseJson(field.other_json);
  const Json* initial = FindMember(members, "initial-default");
  if (initial == nullptr) return Cast("NULL", field.type);
  if (field.type.kind != TypeKind::kStruct) return DefaultValue(*initial, field.type);
  std::vector<engine::Member> defaults;
  for (const Field& member : field.type.fields) defaults.push_back({member.name, Absent(member)});
  return RebuildStruct("true", defaults);
}

// True if DuckDB's cast by name does all that is needed. It then prunes a struct's members, and
// uses their statistics.
bool Projection::NeedsOnlyCast(const StoredField& stored, const Field& field) {
  const Type& type = field.type;
  if (!type.IsNested()) {
    return !stored.type.IsNested() && Leaf(stored, "x", field) == Cast("x", type);
  }
  if (stored.type.kind != type.kind || stored.members.size() != type.fields.size() ||
      shape_.elements.IsUnwrapped(stored)) {
    return false;
  }
  for (size_t i = 0; i < type.fields.size(); ++i) {
    const Field& member = type.fields[i];
    const bool is_same = type.kind != TypeKind::kStruct ||
                         (Find(stored, member) == i && stored.members[i].name == member.name);
    if (!is_same || !NeedsOnlyCast(stored.members[i], member)) return false;
  }
  return true;
}

std::string Projection::Moved(const Field& column) {
  moving_ = true;
  std::string value = Column(column);
  moving_ = false;
  return value;
}

std::string Projection::Variant(const StoredField& stored, const std::string& value,
                                const Field& field) {
  const bool shredded = std::ranges::count(stored.members, "typed_value", &StoredField::name) > 0;
  if (losses_ != nullptr && (shredded || !moving_)) {
    shape_.elements.MarkVariant(stored, amendments_);
    return losses_->Restore(stored, value);
  }
  if (shredded) {
    throw Error(ErrorCode::kUnsupported, "Tarn cannot rewrite the shredded variant {} unchanged",
                field.name)
        .WithHint("rewrite or update this table with another engine");
  }
  shape_.elements.UnmarkVariant(stored, amendments_);
  return SealVariant(value);
}

std::string Projection::Convert(const StoredField& stored, const std::string& value,
                                const Field& field) {
  const Type& type = field.type;
  if (type.kind == TypeKind::kVariant && stored.type.kind == TypeKind::kStruct) {
    return Variant(stored, value, field);
  }
  if (!type.IsNested() || stored.type.kind != type.kind) return Leaf(stored, value, field);
  if (NeedsOnlyCast(stored, field)) return Cast(value, type);
  const auto convert = [&](size_t i) {
    return [&, i](const std::string& item) {
      return Convert(stored.members[i], item, type.fields[i]);
    };
  };
  if (type.kind == TypeKind::kList) return MapElements(value, convert(0));
  if (type.kind == TypeKind::kMap) return MapEntries(value, convert(0), convert(1));
  std::vector<engine::Member> members;
  for (const Field& member : type.fields) {
    members.push_back({member.name, Member(stored, value, member)});
  }
  return RebuildStruct(shape_.elements.IsUnwrapped(stored) ? "true" : value, members);
}

std::string Projection::Leaf(const StoredField& stored, std::string value, const Field& field) {
  const TypeKind from = stored.type.kind;
  const TypeKind to = field.type.kind;
  if (to == TypeKind::kUnknown || stored.storage == Storage::kAllNull) {
    return Cast("NULL", field.type);
  }
  if (stored.type.IsNested() || field.type.IsNested() || !CanRead(stored, field.type)) {
    throw Error(ErrorCode::kCorrupt, "column {} is a {} stored as {}", field.name,
                TypeName(field.type), stored.description);
  }
  const bool is_int96 = stored.storage == Storage::kInt96;
  const bool is_legacy =
      layout_.format == table::Format::kDelta && shape_.calendar.Covers(from, is_int96);
  if (from == TypeKind::kDate && is_legacy) value = RebaseDate(value);
  if (from == TypeKind::kString && SqlType(field.type) == "BLOB") return "encode(" + value + ")";
  if (from == TypeKind::kBinary && to == TypeKind::kString) return "decode(" + value + ")";
  if (!IsTimestamp(from)) return Cast(value, field.type);

  const bool has_zone = from == TypeKind::kTimestampTz && !is_int96;  // as DuckDB reads it
  if (stored.storage == Storage::kNanoseconds && IsNanoseconds(to)) {
    if (has_zone) shape_.elements.MarkZoneless(stored, amendments_);
    return Cast(value, field.type);
  }
  if (!is_legacy && stored.storage != Storage::kNanoseconds &&
      has_zone == (to == TypeKind::kTimestampTz)) {
    return Cast(value, field.type);
  }
  // By number, since a cast would round, or look up the zone for each value.
  std::string us = fmt::format("epoch_us({})", value);
  if (stored.storage == Storage::kNanoseconds && !has_zone) {
    us = Floor(fmt::format("epoch_ns({})", value), 1000);
  }
  if (is_legacy) us = RebaseMicroseconds(us, shape_.calendar);
  return Cast(FromInteger({.kind = IsNanoseconds(to) ? TypeKind::kTimestamp : to}, us), field.type);
}

}  // namespace tarn::engine
