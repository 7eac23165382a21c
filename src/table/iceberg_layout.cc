// What an Iceberg table's metadata says of its files, and of which snapshot a reader means.
#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/json.h"
#include "base/split.h"
#include "schema/value_text.h"
#include "table/iceberg_snapshot.h"
#include "table/manifest_cache.h"

namespace tarn::table {
namespace {

using iceberg::TableMetadata;

constexpr int32_t kRowIdFieldId = 2147483540;
constexpr int32_t kLastUpdatedFieldId = 2147483539;

// A default in the specification's JSON, as a literal of Spark's SQL.
std::string SparkLiteral(const Json& value, const Type& type) {
  if (!value.is_string()) return ToText(value);
  std::string quoted = "'";
  for (const char c : value.get_ref<const std::string&>()) {
    if (c == '\'' || c == '\\') quoted += '\\';
    quoted += c;
  }
  quoted += '\'';
  if (type.kind == TypeKind::kBinary || type.kind == TypeKind::kFixed) return "X" + quoted;
  if (type.kind == TypeKind::kDecimal) return fmt::format("CAST({} AS {})", quoted, TypeName(type));
  if (type.kind == TypeKind::kDate) return "DATE " + quoted;
  if (type.kind == TypeKind::kTimestampTz) return "TIMESTAMP " + quoted;
  return type.kind == TypeKind::kTimestamp ? "TIMESTAMP_NTZ " + quoted : quoted;
}

std::map<int32_t, ColumnRules> WriteDefaults(const Type& columns) {
  std::map<int32_t, ColumnRules> rules;
  VisitFields(columns, [&](const Field& field, const std::string&) {
    if (field.other_json.empty()) return;
    const Json members = ParseJson(field.other_json);
    if (const Json* value = FindMember(members, "write-default")) {
      rules[field.id].default_value = SparkLiteral(*value, field.type);
    }
  });
  return rules;
}

// Another engine may have dropped a key's column.
std::vector<int32_t> ClusterKeys(std::string_view list, const Type& columns) {
  std::vector<int32_t> ids;
  for (const std::string_view part : Split(list, ',')) {
    const auto id = ParseInteger<int32_t>(Trim(part));
    if (id && FindField(columns, *id) != nullptr) ids.push_back(*id);
  }
  return ids;
}

int64_t SnapshotAt(const TableMetadata& metadata, int64_t timestamp_ms) {
  for (const auto& entry : std::views::reverse(metadata.snapshot_log)) {
    if (entry.timestamp_ms <= timestamp_ms) return entry.snapshot_id;
  }
  const auto& log = metadata.snapshot_log;
  const auto text = [](int64_t ms) {
    return FormatTimestamp(std::clamp(ms, INT64_MIN / 1000, INT64_MAX / 1000) * 1000);
  };
  throw Error(ErrorCode::kNotFound, "the table has no snapshot as old as {}Z", text(timestamp_ms))
      .WithHint(log.empty() ? "" : fmt::format("its oldest is of {}Z", text(log[0].timestamp_ms)));
}

}  // namespace

Layout IcebergLayout(const TableMetadata& metadata, const iceberg::Schema& schema) {
  const auto property = [&](std::string_view key) {
    return std::string(Lookup(metadata.properties, key).value_or(""));
  };
  Layout layout{.format = Format::kIceberg,
                .location = StoredUrl(metadata.location),
                .columns = schema.columns,
                .name_mapping = property("schema.name-mapping.default"),
                .specs = metadata.partition_specs,
                .default_spec_id = metadata.default_spec_id,
                .cluster_by = ClusterKeys(property(kClusterByProperty), schema.columns),
                .properties = metadata.properties,
                .comment = property("comment"),
                .column_rules = WriteDefaults(schema.columns)};
  const std::string data_path = property("write.data.path");
  layout.data_folder = data_path.empty() ? layout.location + "/data" : StoredUrl(data_path);
  if (metadata.format_version >= 2 &&
      AsciiLower(property("write.delete.mode")) == "merge-on-read") {
    layout.row_deletes = RowDeletes::kMarkRows;
  }
  if (metadata.format_version >= 3) {
    const Type number{.kind = TypeKind::kLong};
    layout.row_lineage = RowLineage{
        .row_id = {.id = kRowIdFieldId, .name = "_row_id", .type = number},
        .last_updated = {
            .id = kLastUpdatedFieldId, .name = "_last_updated_sequence_number", .type = number}};
  }
  return layout;
}

const iceberg::Snapshot* FindIcebergSnapshot(const TableMetadata& metadata, const AsOf& as_of) {
  std::optional<int64_t> id = as_of.version;
  if (as_of.timestamp_ms) id = SnapshotAt(metadata, *as_of.timestamp_ms);
  if (!as_of.ref.empty() && as_of.ref != iceberg::kMainBranch) {
    const auto ref = metadata.refs.find(as_of.ref);
    if (ref == metadata.refs.end()) {
      throw Error(ErrorCode::kNotFound, "the table has no branch or tag '{}'", as_of.ref);
    }
    id = ref->second.snapshot_id;
  }
  if (!id) return metadata.CurrentSnapshot();
  if (const iceberg::Snapshot* snapshot = metadata.FindSnapshot(*id)) return snapshot;
  throw Error(ErrorCode::kNotFound, "the table has no snapshot {}", *id)
      .WithHint("DESCRIBE HISTORY lists those that have not expired");
}

const iceberg::Schema& SchemaOf(const TableMetadata& metadata, const iceberg::Snapshot* snapshot) {
  const bool names_one = snapshot != nullptr && snapshot->schema_id;
  const iceberg::Schema* schema = names_one ? metadata.FindSchema(*snapshot->schema_id) : nullptr;
  return schema != nullptr ? *schema : metadata.CurrentSchema();
}

}  // namespace tarn::table
