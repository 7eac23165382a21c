// Manifests, which list a snapshot's files, and manifest lists, which list its manifests.
#pragma once
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/table_metadata.h"
#include "schema/value.h"

namespace tarn::iceberg {

enum class EntryStatus : uint8_t { kExisting = 0, kAdded = 1, kDeleted = 2 };
enum class FileContent : uint8_t { kData = 0, kPositionDeletes = 1, kEqualityDeletes = 2 };
enum class ManifestContent : uint8_t { kData = 0, kDeletes = 1 };

// A file's statistics, each an Avro array as a manifest holds it; empty means absent. They stay
// encoded because most entries only ever move from one manifest to another.
struct EncodedMetrics {
  std::string_view value_counts;
  std::string_view null_value_counts;
  std::string_view lower_bounds;
  std::string_view upper_bounds;
};

// The fields that other engines write and publishing does not. They are kept apart so that an entry
// without them stays small. The first four are Avro arrays, as in EncodedMetrics.
struct EntryExtras {
  std::string_view column_sizes;
  std::string_view nan_value_counts;
  std::string_view split_offsets;
  std::string_view equality_ids;
  std::optional<std::string_view> key_metadata;
  std::optional<int32_t> sort_order_id;

  bool operator==(const EntryExtras&) const = default;
};

inline constexpr EntryExtras kNoExtras;

// One file of a manifest. It owns none of its bytes: see EntryBatch.
struct ManifestEntry {
  EntryStatus status = EntryStatus::kAdded;
  FileContent content = FileContent::kData;
  int64_t snapshot_id = 0;
  int64_t sequence_number = 0;
  int64_t file_sequence_number = 0;
  std::string_view file_path;
  std::string_view file_format;  // such as "PARQUET" or "PUFFIN"
  std::string_view partition;    // as EncodePartition writes it
  int64_t record_count = 0;
  int64_t file_size_in_bytes = 0;
  EncodedMetrics metrics;
  std::optional<int64_t> first_row_id;
  std::string_view referenced_data_file;
  std::optional<int64_t> content_offset;
  std::optional<int64_t> content_size_in_bytes;
  const EntryExtras* extras = &kNoExtras;  // never null
};

// Entries together with the bytes that they point into. Moving it keeps them valid.
class EntryBatch {
 public:
  std::vector<ManifestEntry> entries;

  // Copies `bytes` into the batch, and returns the copy.
  std::string_view Keep(std::string_view bytes);
  // Copies `extras`, but not the bytes that it points into.
  const EntryExtras* KeepExtras(const EntryExtras& extras);
  // Takes over a large buffer without copying it.
  std::string_view Adopt(std::string bytes);
  // Takes over all of another batch's entries and bytes.
  void Absorb(EntryBatch other);
  // Roughly how much memory the batch holds.
  size_t ByteSize() const;

 private:
  std::vector<std::unique_ptr<std::string>> buffers_;
  std::vector<std::vector<EntryExtras>> extras_;
  size_t buffer_bytes_ = 0;
};

// A column with statistics: a primitive that is in no list or map.
struct MetricsColumn {
  int32_t id = 0;
  const Type* type = nullptr;
};

// Encodes `stats[i]` for `columns[i]` into `batch`. A column with a null count also gets
// `record_count` as its value count.
EncodedMetrics EncodeMetrics(std::span<const MetricsColumn> columns,
                             std::span<const ColumnStats> stats, int64_t record_count,
                             EntryBatch& batch);
// The inverse. Columns that are not asked for are passed over. Throws kCorrupt.
std::vector<ColumnStats> DecodeMetrics(std::span<const MetricsColumn> columns,
                                       const EncodedMetrics& metrics);
// One of the arrays of counts, by column. Throws kCorrupt.
std::vector<std::optional<int64_t>> DecodeCounts(std::span<const MetricsColumn> columns,
                                                 std::string_view counts);
// Split offsets or equality ids. Throws kCorrupt.
std::vector<int64_t> DecodeNumbers(std::string_view array);

// The types of a spec's partition tuple. Throws kUnsupported for an unknown transform.
std::vector<Type> PartitionTypes(const PartitionSpec& spec, const Schema& schema);
// The current schema, with any column of `spec` that has since been dropped put back. It serves
// PartitionTypes and ManifestEncoder for an older spec.
Schema SchemaForSpec(const TableMetadata& metadata, const PartitionSpec& spec);
// Appends the tuple as Avro. Equal tuples give equal bytes, also across a type promotion.
void EncodePartition(std::span<const Type> types, std::span<const Value> values, std::string& out);
// Throws kCorrupt.
std::vector<Value> DecodePartition(std::span<const Type> types, std::string_view bytes);

struct FieldSummary {
  bool contains_null = false;
  std::optional<bool> contains_nan;
  std::optional<std::string> lower_bound;
  std::optional<std::string> upper_bound;

  bool operator==(const FieldSummary&) const = default;
};

// One row of a manifest list.
struct ManifestFile {
  std::string path;
  int64_t length = 0;
  int32_t partition_spec_id = 0;
  ManifestContent content = ManifestContent::kData;
  int64_t sequence_number = 0;
  int64_t min_sequence_number = 0;
  int64_t added_snapshot_id = 0;
  int32_t added_files_count = 0;
  int32_t existing_files_count = 0;
  int32_t deleted_files_count = 0;
  int64_t added_rows_count = 0;
  int64_t existing_rows_count = 0;
  int64_t deleted_rows_count = 0;
  std::vector<FieldSummary> partitions;
  std::optional<int64_t> first_row_id;

  bool operator==(const ManifestFile&) const = default;
};

struct EncodedManifest {
  std::string bytes;
  ManifestFile file;  // complete but for `path` and `first_row_id`
};

// Writes the manifests that one snapshot adds for one spec. Safe to share between threads.
class ManifestEncoder {
 public:
  ManifestEncoder(int format_version, const Schema& schema, const PartitionSpec& spec,
                  int64_t snapshot_id, int64_t sequence_number);
  ~ManifestEncoder();

  // Ids and sequence numbers are written as the entries have them; none is left to inheritance.
  EncodedManifest Encode(ManifestContent content, std::span<const ManifestEntry> entries) const;

 private:
  struct State;
  std::unique_ptr<const State> state_;
};

// Reads a manifest by its own Avro schema, resolving fields by id, and fills in what its entries
// inherit from `file`. Throws kCorrupt.
EntryBatch ParseManifest(std::string_view bytes, const ManifestFile& file);

std::string EncodeManifestList(int format_version, const Snapshot& snapshot,
                               std::span<const ManifestFile* const> manifests);
// Throws kCorrupt.
std::vector<ManifestFile> ParseManifestList(std::string_view bytes);

}  // namespace tarn::iceberg
