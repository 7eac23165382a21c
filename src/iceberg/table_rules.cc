// The rules for a table's snapshots, references and properties, and for its metadata as a whole.
#include <algorithm>
#include <array>
#include <unordered_set>

#include "iceberg/rules.h"
#include "iceberg/table_commit.h"

namespace tarn::iceberg {
namespace {

constexpr int64_t kYear10000Ms = 253'402'300'800'000;

constexpr auto kCountProperties = std::to_array<std::string_view>(
    {"commit.retry.num-retries", "commit.retry.min-wait-ms", "commit.retry.max-wait-ms",
     "commit.retry.total-timeout-ms", "write.metadata.previous-versions-max"});

constexpr auto kOperations =
    std::to_array<std::string_view>({"append", "replace", "overwrite", "delete"});

void CheckTimestamp(int64_t timestamp_ms) {
  Require(timestamp_ms >= 0 && timestamp_ms < kYear10000Ms,
          "{} is not a time in milliseconds between 1970 and 9999", timestamp_ms);
}

template <typename Entry>
void CheckLog(const std::vector<Entry>& log, std::string_view name, int64_t last_updated_ms) {
  int64_t previous_ms = 0;
  for (const Entry& entry : log) {
    CheckTimestamp(entry.timestamp_ms);
    Require(entry.timestamp_ms >= previous_ms - kClockSkewMs, "'{}' is out of order", name);
    previous_ms = entry.timestamp_ms;
  }
  Require(last_updated_ms >= previous_ms - kClockSkewMs, "'{}' ends after 'last-updated-ms'", name);
}

template <typename T, typename IdOf>
void CheckIds(const std::vector<T>& items, std::string_view noun, IdOf id_of) {
  std::unordered_set<int64_t> ids;
  for (const T& item : items) {
    const int64_t id = std::invoke(id_of, item);
    Require(id >= 0 && ids.insert(id).second, "{} id {} is negative or repeated", noun, id);
  }
}

void CheckSchemasAndSpecs(const TableMetadata& metadata) {
  CheckIds(metadata.schemas, "schema", [](const auto& schema) { return schema->schema_id; });
  CheckIds(metadata.partition_specs, "partition spec", &PartitionSpec::spec_id);
  CheckIds(metadata.sort_orders, "sort order", &SortOrder::order_id);
  for (const auto& schema : metadata.schemas) {
    Require(CheckSchema(*schema, metadata.format_version) <= metadata.last_column_id,
            "schema {} has a column id above 'last-column-id'", schema->schema_id);
  }
  Require(std::ranges::count(metadata.sort_orders, metadata.default_sort_order_id,
                             &SortOrder::order_id) == 1,
          "'default-sort-order-id' is {}, which no order has", metadata.default_sort_order_id);
  CheckLayout(metadata);
}

void CheckHistory(const TableMetadata& metadata) {
  CheckIds(metadata.snapshots, "snapshot", [](const auto& s) { return s->snapshot_id; });
  for (const auto& snapshot : metadata.snapshots) {
    CheckSnapshot(*snapshot);
    Require(snapshot->sequence_number <= metadata.last_sequence_number,
            "snapshot {} has a sequence number above 'last-sequence-number'",
            snapshot->snapshot_id);
  }
  for (const auto& [name, ref] : metadata.refs) CheckRef(name, ref);
  Require(metadata.last_sequence_number >= 0, "'last-sequence-number' is negative");
  Require(metadata.next_row_id >= 0, "'next-row-id' is negative");
  CheckTimestamp(metadata.last_updated_ms);
  CheckLog(metadata.snapshot_log, "snapshot-log", metadata.last_updated_ms);
  CheckLog(metadata.metadata_log, "metadata-log", metadata.last_updated_ms);
}

int32_t ParseCount(std::string_view key, std::string_view value) {
  const int32_t count = ParseInteger<int32_t>(value).value_or(-1);
  Require(count >= 0, "property {} must be a whole number from 0 up, not '{:.100}'", key, value);
  return count;
}

}  // namespace

void CheckSnapshot(const Snapshot& snapshot) {
  const int64_t id = snapshot.snapshot_id;
  CheckTimestamp(snapshot.timestamp_ms);
  Require(std::min({id, snapshot.sequence_number, snapshot.first_row_id.value_or(0),
                    snapshot.added_rows.value_or(0)}) >= 0,
          "snapshot {}: its id, sequence number, first row id or added rows is negative", id);
  Require(!snapshot.first_row_id || snapshot.added_rows,
          "snapshot {} has 'first-row-id' without 'added-rows'", id);
  if (const auto operation = Lookup(snapshot.summary, "operation")) {
    Require(std::ranges::count(kOperations, *operation) == 1,
            "snapshot {}: 'operation' must be append, replace, overwrite or delete", id);
  }
}

void CheckRef(std::string_view name, const SnapshotRef& ref) {
  Require(!name.empty(), "a branch or tag needs a name");
  if (ref.type == "tag") {
    Require(name != kMainBranch, "Cannot set main to a tag, it must be a branch");
    Require(!ref.min_snapshots_to_keep && !ref.max_snapshot_age_ms,
            "tag '{}' cannot have 'min-snapshots-to-keep' or 'max-snapshot-age-ms'", name);
  }
  Require(ref.min_snapshots_to_keep.value_or(1) > 0 && ref.max_snapshot_age_ms.value_or(1) > 0 &&
              ref.max_ref_age_ms.value_or(1) > 0,
          "the retention settings of '{}' must be greater than 0", name);
}

std::string CheckedLocation(std::string_view location) {
  while (location.ends_with('/')) location.remove_suffix(1);
  Require(!location.empty(), "'location' must name a folder");
  return std::string(location);
}

void CheckProperty(std::string_view key, std::string_view value) {
  if (std::ranges::count(kCountProperties, key) == 1) ParseCount(key, value);
  if (key != "schema.name-mapping.default") return;
  try {
    CheckNameMapping(value);
  } catch (const Error& error) {
    throw error.In(fmt::format("property {}", key));
  }
}

int32_t IntegerProperty(const StringMap& properties, std::string_view key, int32_t fallback) {
  const auto value = Lookup(properties, key);
  return value ? ParseCount(key, *value) : fallback;
}

void CheckLoadable(const TableMetadata& metadata) {
  Require(!metadata.table_uuid.empty(), "'table-uuid' is missing, and REST clients need one");
  CheckUuid(metadata.table_uuid);
  CheckedLocation(metadata.location);
  CheckSchemasAndSpecs(metadata);
  CheckHistory(metadata);
  for (const auto& [key, value] : metadata.properties) CheckProperty(key, value);
}

}  // namespace tarn::iceberg
