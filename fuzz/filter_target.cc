#include "base/json.h"
#include "fuzz/targets.h"
#include "iceberg/filter_json.h"
#include "iceberg/transform.h"
#include "table/pruning.h"

namespace tarn::fuzz {
namespace {

// A column named after each type, and partitioned by every transform that takes it.
table::Layout EveryType() {
  table::Layout layout{.specs = {{}}};
  for (const std::string name :
       {"boolean", "int", "long", "float", "double", "decimal(9, 2)", "date", "time", "timestamp",
        "timestamptz", "timestamp_ns", "string", "uuid", "fixed[2]", "binary", "variant"}) {
    const auto id = static_cast<int32_t>(layout.columns.fields.size() + 1);
    const Type type = ParsePrimitiveType(name).value();
    layout.columns.fields.push_back(
        {.id = id, .name = name.substr(0, name.find_first_of("([")), .type = type});
    for (const char* text : {"identity", "bucket[4]", "truncate[3]", "year", "month", "hour"}) {
      if (!iceberg::ParseTransform(text).Accepts(type)) continue;
      layout.specs[0].fields.push_back({.source_id = id, .transform = text});
    }
  }
  return layout;
}

// One row, which has the filter's own values.
void FillRow(const Predicate& filter, std::map<int32_t, Value>& row) {
  if (!filter.values.empty() && filter.transform.empty()) row[filter.field_id] = filter.values[0];
  for (const Predicate& child : filter.children) FillRow(child, row);
}

}  // namespace

void ScanFilter(std::string_view lines) {
  static const table::Layout kLayout = EveryType();
  static const iceberg::ColumnNames kNames(kLayout.columns, kLayout.columns, false);
  while (!lines.empty()) {
    Try([&] {
      const iceberg::Filter filter = ParseFilter(ParseJson(TakeLine(lines)), kNames);
      if (!filter.json.empty()) {
        Try([&] {
          Require(ParseFilter(ParseJson(filter.json), kNames).json == filter.json, "echo");
        });
      }
      std::map<int32_t, Value> row;
      FillRow(filter.predicate, row);
      table::DataFile file{.record_count = 1};
      for (const auto& [id, value] : row) file.stats[id] = {IsNull(value) ? 1 : 0, value, value};
      Must([&] {
        const table::Pruner pruner(filter.predicate, kLayout);
        Require(pruner.MayMatch(file) || !pruner.MustMatch(file), "a file must and cannot match");
      });
    });
  }
}

}  // namespace tarn::fuzz
