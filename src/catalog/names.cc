#include "catalog/names.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "base/fold.h"
#include "base/split.h"
#include "base/text.h"

namespace tarn::catalog {
namespace {

// Control characters part the pieces of a key, since no name holds one.
std::string JoinKey(std::string key, std::span<const std::string> levels) {
  for (const std::string& level : levels) key += '\x1f' + FoldName(level);
  return key;
}

}  // namespace

void CheckName(std::string_view part) {
  const auto is_control = [](uint8_t c) { return c < ' ' || c == 0x7f; };
  // HTTP clients take "." and ".." out of a path, so those could never be asked for.
  if (part.empty() || part.size() > kMaxNameBytes || part == "." || part == ".." ||
      std::ranges::any_of(part, is_control)) {
    throw Error(ErrorCode::kInvalidArgument, "'{:.300}' cannot be a name", part)
        .WithHint(fmt::format("use 1 to {} bytes, with no control character", kMaxNameBytes));
  }
}

std::string FoldName(std::string_view name) { return FoldCase(name); }

std::string NamespaceName::Text() const { return fmt::to_string(fmt::join(levels, ".")); }

metastore::NamespaceKey NamespaceName::Key() const {
  if (levels.empty()) return {.parent = catalog};
  return {.parent = JoinKey(catalog, std::span(levels).first(levels.size() - 1)),
          .name = FoldName(levels.back())};
}

std::string NamespaceName::KeyAsParent() const { return JoinKey(catalog, levels); }

void NamespaceName::Check() const {
  if (levels.empty() || levels.size() > kMaxNamespaceLevels) {
    throw Error(ErrorCode::kInvalidArgument, "a namespace has 1 to {} levels, not {}",
                kMaxNamespaceLevels, levels.size());
  }
  std::ranges::for_each(levels, CheckName);
}

NamespaceName NamespaceOfKey(std::string_view key) {
  const auto parts = SplitAll<std::string>(key, '\x1f');
  return {.catalog = parts.front(), .levels = {parts.begin() + 1, parts.end()}};
}

std::string RelationName::Text() const { return fmt::format("{}.{}", space.Text(), name); }

std::string RelationName::Key() const { return space.KeyAsParent() + '\x1e' + FoldName(name); }

void RelationName::Check() const {
  space.Check();
  CheckName(name);
}

std::string_view NounOf(Kind kind) { return kind == Kind::kView ? "View" : "Table"; }

Error Reserved(std::string_view name) {
  return Error(ErrorCode::kInvalidArgument, "the name {} is reserved for system tables", name)
      .WithHint("choose another");
}

NameError NoSuchNamespace(const NamespaceName& name) {
  return {NameError::Cause::kNoNamespace,
          Error(ErrorCode::kNotFound, "Namespace does not exist: {}", name.Text())};
}

NameError NoSuchRelation(Kind kind, const RelationName& name) {
  return {kind == Kind::kView ? NameError::Cause::kNoView : NameError::Cause::kNoTable,
          Error(ErrorCode::kNotFound, "{} does not exist: {}", NounOf(kind), name.Text())};
}

}  // namespace tarn::catalog
