#include "catalog/statistics.h"

#include "base/json.h"
#include "catalog/policies.h"

namespace tarn::catalog {
namespace {

constexpr std::string_view kSetting = "statistics";

}  // namespace

std::string Statistics::Text() const {
  return fmt::format("{} bytes{}", bytes, rows ? fmt::format(", {} rows", *rows) : "");
}

std::string StatisticsKey(const table::Layout& layout, const Field& column) {
  return layout.format == table::Format::kDelta ? column.physical_name : std::to_string(column.id);
}

std::optional<Statistics> FindStatistics(Catalog& catalog, const Caller& caller,
                                         const RelationName& table) {
  const Securable object = Securable::Of(table);
  const auto text = catalog.grants().FindSetting(object, kSetting);
  if (!text || FindPolicy(catalog, table) ||
      !catalog.access().Allows(caller, Action::kRead, object)) {
    return std::nullopt;
  }
  const Json json = ParseJson(*text);
  return Statistics{.bytes = GetInt64(json, "bytes"),
                    .rows = FindInt64(json, "rows"),
                    .columns = json.value("columns", decltype(Statistics::columns)())};
}

void StoreStatistics(Catalog& catalog, Caller& caller, const RelationName& table,
                     const Statistics& statistics) {
  catalog.grants().EditSettings(caller, Securable::Of(table), [&](StringMap& settings) {
    Json json = ParseJson(Lookup(settings, kSetting).value_or("{}"));
    json["bytes"] = statistics.bytes;
    json["rows"] = statistics.rows ? Json(*statistics.rows) : Json();
    for (const auto& [key, figures] : statistics.columns) json["columns"][key] = figures;
    settings[std::string(kSetting)] = ToText(json);
  });
}

}  // namespace tarn::catalog
