#include "catalog/terms.h"

#include <fmt/format.h>

namespace tarn::catalog {
namespace {

constexpr std::string_view kByProperty = "published_by_property";
constexpr std::string_view kPaused = "publishing_paused";
constexpr std::string_view kContract = "contract.";
constexpr std::string_view kMaxLag = "contract.max_lag_ms";
constexpr std::string_view kGrows = "contract.schema_grows";
constexpr std::string_view kColumn = "contract.column.";

}  // namespace

Terms Terms::Read(const StringMap& settings) {
  Terms terms{.by_property = settings.contains(kByProperty),
              .paused = settings.contains(kPaused),
              .max_lag_ms = ParseInteger(Lookup(settings, kMaxLag).value_or(""))};
  if (!settings.contains(kGrows)) return terms;
  StringMap& promised = terms.columns.emplace();
  for (const auto& [key, type] : settings) {
    if (key.starts_with(kColumn)) promised[key.substr(kColumn.size())] = type;
  }
  return terms;
}

void Terms::Write(StringMap& settings) const {
  std::erase_if(settings, [](const auto& setting) {
    const std::string& key = setting.first;
    return key == kByProperty || key == kPaused || key.starts_with(kContract);
  });
  if (by_property) settings.emplace(kByProperty, "true");
  if (paused) settings.emplace(kPaused, "true");
  if (max_lag_ms) settings.emplace(kMaxLag, std::to_string(*max_lag_ms));
  if (!columns) return;
  settings.emplace(kGrows, "true");
  for (const auto& [path, type] : *columns) settings.emplace(std::string(kColumn) + path, type);
}

StringMap ColumnTypes(const Type& columns) {
  StringMap types;
  VisitFields(columns, [&](const Field& field, const std::string& path) {
    if (field.type.kind != TypeKind::kUnknown) types[path] = TypeName(field.type);
  });
  return types;
}

std::string FindLoss(const StringMap& promised, const StringMap& now) {
  for (const auto& [path, type] : promised) {
    const auto found = Lookup(now, path);
    if (!found) return fmt::format("the column {} is dropped or renamed", path);
    if (*found == type) continue;
    const std::optional<Type> from = ParsePrimitiveType(type);
    const std::optional<Type> to = ParsePrimitiveType(*found);
    if (from && to && IsSameOrPromotion(*from, *to)) continue;
    return fmt::format("the column {} changes from {} to {}", path, type, *found);
  }
  return "";
}

}  // namespace tarn::catalog
