// An Iceberg table's metadata.json, as plain values. Copying one is cheap: the parts that grow are
// immutable, shared, and keep their JSON text, so a commit costs little more than what it changes.
#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "schema/type.h"

namespace tarn::iceberg {

// Each `other_json` holds the members that Tarn does not read, as a JSON object or empty, so that
// they survive a commit.

struct Schema {
  int32_t schema_id = 0;
  Type columns{.kind = TypeKind::kStruct};
  std::vector<int32_t> identifier_field_ids;
  std::string other_json;

  bool operator==(const Schema&) const = default;
};

inline constexpr int32_t kFirstPartitionFieldId = 1000;

struct PartitionField {
  int32_t source_id = 0;
  int32_t field_id = 0;
  std::string name;
  std::string transform;
  std::string other_json;

  bool operator==(const PartitionField&) const = default;
};

struct PartitionSpec {
  int32_t spec_id = 0;
  std::vector<PartitionField> fields;
  std::string other_json;

  bool operator==(const PartitionSpec&) const = default;
};

struct SortField {
  int32_t source_id = 0;
  std::string transform;
  std::string direction;
  std::string null_order;
  std::string other_json;

  bool operator==(const SortField&) const = default;
};

struct SortOrder {
  int32_t order_id = 0;
  std::vector<SortField> fields;
  std::string other_json;

  bool operator==(const SortOrder&) const = default;
};

struct Snapshot {
  int64_t snapshot_id = 0;
  std::optional<int64_t> parent_snapshot_id;
  int64_t sequence_number = 0;
  int64_t timestamp_ms = 0;
  std::string manifest_list;
  StringMap summary;  // with "operation"
  std::optional<int32_t> schema_id;
  std::optional<int64_t> first_row_id;
  std::optional<int64_t> added_rows;
  std::string other_json;
};

struct SnapshotRef {
  int64_t snapshot_id = 0;
  std::string type = "branch";
  std::optional<int32_t> min_snapshots_to_keep;
  std::optional<int64_t> max_snapshot_age_ms;
  std::optional<int64_t> max_ref_age_ms;
  std::string other_json;

  bool operator==(const SnapshotRef&) const = default;
};

struct SnapshotLogEntry {
  int64_t timestamp_ms = 0;
  int64_t snapshot_id = 0;
};

struct MetadataLogEntry {
  int64_t timestamp_ms = 0;
  std::string metadata_file;
};

// A file of table statistics or of partition statistics. Its sizes and blobs are in `other_json`.
struct StatisticsFile {
  int64_t snapshot_id = 0;
  std::string path;
  std::string other_json;

  bool operator==(const StatisticsFile&) const = default;
};

struct EncryptedKey {
  std::string key_id;
  std::string other_json;
};

std::string ToJsonText(const Schema& schema);
std::string ToJsonText(const Snapshot& snapshot);
// The array of its fields alone, as a manifest's header has it.
std::string FieldsToJsonText(const PartitionSpec& spec);

// An immutable value with its JSON text, made once and shared by every version of the metadata.
template <typename T>
class Frozen {
 public:
  explicit Frozen(T value) {
    std::string json = ToJsonText(value);
    shared_ = std::make_shared<const std::pair<T, std::string>>(std::move(value), std::move(json));
  }

  const T& operator*() const { return shared_->first; }
  const T* operator->() const { return &shared_->first; }
  const std::string& json() const { return shared_->second; }

 private:
  std::shared_ptr<const std::pair<T, std::string>> shared_;
};

inline constexpr std::string_view kMainBranch = "main";
inline constexpr int kNewestFormatVersion = 3;

struct TableMetadata {
  int format_version = 2;
  std::string table_uuid;
  std::string location;
  int64_t last_sequence_number = 0;
  int64_t last_updated_ms = 0;
  int32_t last_column_id = 0;
  std::vector<Frozen<Schema>> schemas;
  int32_t current_schema_id = 0;
  std::vector<PartitionSpec> partition_specs;
  int32_t default_spec_id = 0;
  int32_t last_partition_id = kFirstPartitionFieldId - 1;
  std::vector<SortOrder> sort_orders;
  int32_t default_sort_order_id = 0;
  StringMap properties;
  std::vector<Frozen<Snapshot>> snapshots;
  // The current snapshot is the one that "main" names.
  std::map<std::string, SnapshotRef, std::less<>> refs;
  std::vector<SnapshotLogEntry> snapshot_log;
  std::vector<MetadataLogEntry> metadata_log;
  std::vector<StatisticsFile> statistics;
  std::vector<StatisticsFile> partition_statistics;
  std::vector<EncryptedKey> encryption_keys;
  int64_t next_row_id = 0;  // from format 3
  std::string other_json;

  // These return null if there is none.
  const Schema* FindSchema(int32_t schema_id) const;
  const PartitionSpec* FindSpec(int32_t spec_id) const;
  const Snapshot* FindSnapshot(int64_t snapshot_id) const;
  const Snapshot* CurrentSnapshot() const;

  // Parsing makes sure that these exist.
  const Schema& CurrentSchema() const;
  const PartitionSpec& DefaultSpec() const;
};

std::string ToJsonText(const TableMetadata& metadata);

// Throws kInvalidArgument, naming the member at fault.
TableMetadata ParseTableMetadata(std::string_view json);

}  // namespace tarn::iceberg
