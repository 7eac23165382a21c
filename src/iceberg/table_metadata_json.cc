// The whole of metadata.json, in formats 1 to 3.
#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/json.h"
#include "iceberg/json_codec.h"

namespace tarn::iceberg {
namespace {

constexpr int64_t kNoSnapshot = -1;

// A generous guess, so that the text is seldom moved as it grows.
size_t ExpectedSize(const TableMetadata& metadata) {
  size_t size = 2048 + metadata.other_json.size() + 72 * metadata.snapshot_log.size();
  for (const auto& schema : metadata.schemas) size += schema.json().size() + 1;
  for (const auto& snapshot : metadata.snapshots) size += snapshot.json().size() + 1;
  for (const auto& entry : metadata.metadata_log) size += 56 + entry.metadata_file.size();
  for (const auto& [key, value] : metadata.properties) size += 8 + key.size() + 2 * value.size();
  return size;
}

void WriteLayout(const TableMetadata& metadata, JsonWriter& out) {
  if (metadata.format_version == 1) {
    out.Key("schema").Raw(ToJsonText(metadata.CurrentSchema()));
    out.Key("partition-spec").Raw(FieldsToJsonText(metadata.DefaultSpec()));
  }
  out.Member("last-column-id", metadata.last_column_id);
  out.Member("current-schema-id", metadata.current_schema_id).Key("schemas").BeginArray();
  for (const auto& schema : metadata.schemas) out.Raw(schema.json());
  out.EndArray().Member("default-spec-id", metadata.default_spec_id);
  out.Key("partition-specs").BeginArray();
  for (const PartitionSpec& spec : metadata.partition_specs) Write(spec, out);
  out.EndArray().Member("last-partition-id", metadata.last_partition_id);
  out.Member("default-sort-order-id", metadata.default_sort_order_id);
  out.Key("sort-orders").BeginArray();
  for (const SortOrder& order : metadata.sort_orders) Write(order, out);
  if (metadata.sort_orders.empty()) Write(SortOrder{}, out);  // readers need the unsorted order
  out.EndArray();
}

void WriteHistory(const TableMetadata& metadata, JsonWriter& out) {
  // Appendix F: "no snapshot" is -1 before format 3, and null from then on.
  out.Key("current-snapshot-id");
  if (const auto main = metadata.refs.find(kMainBranch); main != metadata.refs.end()) {
    out.Value(main->second.snapshot_id);
  } else if (metadata.format_version < 3) {
    out.Value(kNoSnapshot);
  } else {
    out.Raw("null");
  }
  out.Key("refs").BeginObject();
  for (const auto& [name, ref] : metadata.refs) Write(ref, out.Key(name));
  out.EndObject().Key("snapshots").BeginArray();
  for (const auto& snapshot : metadata.snapshots) out.Raw(snapshot.json());
  out.EndArray().Key("snapshot-log").BeginArray();
  for (const SnapshotLogEntry& entry : metadata.snapshot_log) {
    out.Raw(R"({"timestamp-ms":)").Value(entry.timestamp_ms);
    out.Raw(R"("snapshot-id":)").Value(entry.snapshot_id).EndObject();
  }
  out.EndArray().Key("metadata-log").BeginArray();
  for (const MetadataLogEntry& entry : metadata.metadata_log) {
    out.Raw(R"({"timestamp-ms":)").Value(entry.timestamp_ms);
    out.Raw(R"("metadata-file":)").Value(entry.metadata_file).EndObject();
  }
  out.EndArray();
}

template <typename T>
void WriteUnlessEmpty(std::string_view key, const std::vector<T>& items, JsonWriter& out) {
  if (items.empty()) return;
  out.Key(key).BeginArray();
  for (const T& item : items) Write(item, out);
  out.EndArray();
}

// True if `key` is to be read: later formats require members that format 1 may leave out.
bool Has(const Json& json, std::string_view key, const TableMetadata& metadata) {
  return metadata.format_version > 1 || FindMember(json, key) != nullptr;
}

void ParseSchemas(const Json& json, TableMetadata& metadata) {
  metadata.last_column_id = GetInt32(json, "last-column-id");
  if (Has(json, "schemas", metadata)) {
    for (const Json& schema : GetArray(json, "schemas")) {
      metadata.schemas.emplace_back(ParseSchema(schema));
    }
    metadata.current_schema_id = GetInt32(json, "current-schema-id");
  } else {
    metadata.schemas.emplace_back(ParseSchema(GetMember(json, "schema")));
    metadata.current_schema_id = metadata.schemas.front()->schema_id;
  }
  metadata.CurrentSchema();
}

void ParseSpecs(const Json& json, TableMetadata& metadata) {
  if (Has(json, "partition-specs", metadata)) {
    for (const Json& spec : GetArray(json, "partition-specs")) {
      metadata.partition_specs.push_back(ParsePartitionSpec(spec));
    }
    metadata.default_spec_id = GetInt32(json, "default-spec-id");
  } else {
    metadata.partition_specs = {{.fields = ParsePartitionFields(GetArray(json, "partition-spec"))}};
  }
  metadata.DefaultSpec();
  if (Has(json, "last-partition-id", metadata)) {
    metadata.last_partition_id = GetInt32(json, "last-partition-id");
    return;
  }
  for (const PartitionSpec& spec : metadata.partition_specs) {
    for (const PartitionField& field : spec.fields) {
      metadata.last_partition_id = std::max(metadata.last_partition_id, field.field_id);
    }
  }
}

void ParseSortOrders(const Json& json, TableMetadata& metadata) {
  if (Has(json, "sort-orders", metadata)) {
    for (const Json& order : GetArray(json, "sort-orders")) {
      metadata.sort_orders.push_back(ParseSortOrder(order));
    }
    metadata.default_sort_order_id = GetInt32(json, "default-sort-order-id");
  }
  if (metadata.sort_orders.empty()) metadata.sort_orders.emplace_back();
  const int32_t id = metadata.default_sort_order_id;
  if (id != 0 && std::ranges::count(metadata.sort_orders, id, &SortOrder::order_id) == 0) {
    throw Error(ErrorCode::kInvalidArgument, "'default-sort-order-id' is {}, which no order has",
                id);
  }
}

void ParseRefs(const Json& json, TableMetadata& metadata) {
  if (const Json* refs = FindMember(json, "refs")) {
    if (!refs->is_object()) throw Error(ErrorCode::kInvalidArgument, "'refs' must be an object");
    for (const auto& [name, ref] : refs->items()) metadata.refs[name] = ParseSnapshotRef(ref);
  }
  const int64_t current = FindInt64(json, "current-snapshot-id").value_or(kNoSnapshot);
  if (current != kNoSnapshot) {
    const auto main = metadata.refs.emplace(kMainBranch, SnapshotRef{.snapshot_id = current}).first;
    if (main->second.snapshot_id != current) {
      throw Error(ErrorCode::kInvalidArgument, "'current-snapshot-id' is {}, but 'main' is at {}",
                  current, main->second.snapshot_id);
    }
  }
  std::unordered_set<int64_t> ids;
  for (const auto& snapshot : metadata.snapshots) ids.insert(snapshot->snapshot_id);
  for (const auto& [name, ref] : metadata.refs) {
    if (ids.contains(ref.snapshot_id)) continue;
    throw Error(ErrorCode::kInvalidArgument, "'{}' is at snapshot {}, which 'snapshots' lacks",
                name, ref.snapshot_id);
  }
}

void ParseHistory(const Json& json, TableMetadata& metadata) {
  for (const Json& snapshot : FindArray(json, "snapshots")) {
    metadata.snapshots.emplace_back(ParseSnapshot(snapshot));
  }
  for (const Json& entry : FindArray(json, "snapshot-log")) {
    metadata.snapshot_log.push_back({.timestamp_ms = GetInt64(entry, "timestamp-ms"),
                                     .snapshot_id = GetInt64(entry, "snapshot-id")});
  }
  for (const Json& entry : FindArray(json, "metadata-log")) {
    metadata.metadata_log.push_back({.timestamp_ms = GetInt64(entry, "timestamp-ms"),
                                     .metadata_file = GetString(entry, "metadata-file")});
  }
  ParseRefs(json, metadata);
}

void ParseAttachments(const Json& json, TableMetadata& metadata) {
  for (const Json& file : FindArray(json, "statistics")) {
    metadata.statistics.push_back(ParseStatisticsFile(file));
  }
  for (const Json& file : FindArray(json, "partition-statistics")) {
    metadata.partition_statistics.push_back(ParsePartitionStatisticsFile(file));
  }
  for (const Json& key : FindArray(json, "encryption-keys")) {
    metadata.encryption_keys.push_back(ParseEncryptedKey(key));
  }
}

}  // namespace

void Write(const TableMetadata& metadata, JsonWriter& out) {
  out.Reserve(ExpectedSize(metadata));
  out.BeginObject().Member("format-version", metadata.format_version);
  if (!metadata.table_uuid.empty()) out.Member("table-uuid", metadata.table_uuid);
  out.Member("location", metadata.location).Member("last-updated-ms", metadata.last_updated_ms);
  if (metadata.format_version > 1) {
    out.Member("last-sequence-number", metadata.last_sequence_number);
  }
  if (metadata.format_version > 2) out.Member("next-row-id", metadata.next_row_id);
  WriteLayout(metadata, out);
  out.Member("properties", metadata.properties);
  WriteHistory(metadata, out);
  WriteUnlessEmpty("statistics", metadata.statistics, out);
  WriteUnlessEmpty("partition-statistics", metadata.partition_statistics, out);
  WriteUnlessEmpty("encryption-keys", metadata.encryption_keys, out);
  out.MembersOf(metadata.other_json).EndObject();
}

std::string ToJsonText(const TableMetadata& metadata) {
  JsonWriter out;
  Write(metadata, out);
  return out.Take();
}

TableMetadata ParseTableMetadata(std::string_view json) {
  const Json root = ParseJson(json);
  TableMetadata metadata{.format_version = GetInt32(root, "format-version")};
  if (metadata.format_version < 1 || metadata.format_version > kNewestFormatVersion) {
    throw Error(ErrorCode::kInvalidArgument, "'format-version' is {}, but Tarn reads 1 to {}",
                metadata.format_version, kNewestFormatVersion);
  }
  if (Has(root, "table-uuid", metadata)) metadata.table_uuid = GetString(root, "table-uuid");
  metadata.location = GetString(root, "location");
  metadata.last_updated_ms = GetInt64(root, "last-updated-ms");
  if (metadata.format_version > 1) {
    metadata.last_sequence_number = GetInt64(root, "last-sequence-number");
  }
  if (metadata.format_version > 2) metadata.next_row_id = GetInt64(root, "next-row-id");
  ParseSchemas(root, metadata);
  ParseSpecs(root, metadata);
  ParseSortOrders(root, metadata);
  metadata.properties = FindStringMap(root, "properties");
  ParseHistory(root, metadata);
  ParseAttachments(root, metadata);
  // clang-format off
  metadata.other_json = OtherMembers(root, {
      "format-version", "table-uuid", "location", "last-updated-ms", "last-sequence-number",
      "next-row-id", "last-column-id", "schema", "schemas", "current-schema-id", "partition-spec",
      "partition-specs", "default-spec-id", "last-partition-id", "sort-orders",
      "default-sort-order-id", "properties", "current-snapshot-id", "refs", "snapshots",
      "snapshot-log", "metadata-log", "statistics", "partition-statistics", "encryption-keys"});
  // clang-format on
  return metadata;
}

}  // namespace tarn::iceberg
