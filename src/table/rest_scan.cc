#include "table/rest_scan.h"

#include <algorithm>

#include "base/json.h"
#include "iceberg/rules.h"
#include "table/iceberg_snapshot.h"

namespace tarn::table {
namespace {

using iceberg::Require;

// Clients take a 404 to mean that the table is gone.
const iceberg::Snapshot* SnapshotNamed(const iceberg::TableMetadata& metadata, int64_t id) {
  const iceberg::Snapshot* snapshot = metadata.FindSnapshot(id);
  Require(snapshot != nullptr, "the table has no snapshot {}: it may have expired", id);
  return snapshot;
}

ScanRequest ChooseSnapshots(const Json& body, const iceberg::TableMetadata& metadata) {
  const auto id = FindInt64(body, "snapshot-id");
  // Delta-Spark sends 0 for the current one.
  const bool has_id = id && (*id != 0 || metadata.FindSnapshot(0) != nullptr);
  const auto start = FindInt64(body, "start-snapshot-id");
  const auto end = FindInt64(body, "end-snapshot-id");
  Require(start.has_value() == end.has_value(),
          "an incremental scan needs both start-snapshot-id and end-snapshot-id");
  Require(!has_id || !end,
          "a scan has either snapshot-id, or start-snapshot-id and end-snapshot-id");
  if (end) return {.snapshot = SnapshotNamed(metadata, *end), .appended_after = start};
  return {.snapshot = has_id ? SnapshotNamed(metadata, *id) : metadata.CurrentSnapshot()};
}

}  // namespace

RestScan ParseRestScan(const Json& body, const iceberg::TableMetadata& metadata) {
  RestScan scan{.request = ChooseSnapshots(body, metadata),
                .residual = "true",
                .min_rows = FindInt64(body, "min-rows-requested")};
  const iceberg::Schema* schema = &metadata.CurrentSchema();
  const iceberg::Schema* other = &SchemaOf(metadata, scan.request.snapshot);
  if (FindBool(body, "use-snapshot-schema").value_or(false)) std::swap(schema, other);
  scan.layout = IcebergLayout(metadata, *schema);
  const iceberg::ColumnNames columns(schema->columns, other->columns,
                                     FindBool(body, "case-sensitive").value_or(true));

  // A projection changes no task, so it is only checked. Spark's has metadata columns, like _file.
  for (const std::string& name : FindStrings(body, "select")) {
    if (name != "*" && !name.starts_with('_')) columns.Get(name);
  }
  for (const std::string& name : FindStrings(body, "stats-fields")) {
    scan.stats_fields.push_back(columns.Get(name).field->id);
  }
  std::ranges::sort(scan.stats_fields);
  if (const Json* json = FindMember(body, "filter")) {
    iceberg::Filter filter = iceberg::ParseFilter(*json, columns);
    scan.request.filter = std::move(filter.predicate);
    scan.residual = std::move(filter.json);
  }
  return scan;
}

}  // namespace tarn::table
