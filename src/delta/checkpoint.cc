#include "delta/checkpoint.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <map>

#include "delta/arrow_json.h"
#include "delta/log.h"
#include "storage/parquet_file.h"

namespace tarn::delta {
namespace {

// A batch of adds is about this large, so that it stays in the processor's cache.
constexpr int64_t kBatchBytes = 512 << 10;
constexpr int64_t kSparseBatchRows = 8192;

// Returns null if the member is absent.
template <typename ArrayType>
const ArrayType* FindMember(const arrow::StructArray* parent, const std::string& name) {
  const arrow::Array* member = parent ? parent->GetFieldByName(name).get() : nullptr;
  if (member == nullptr || member->null_count() == member->length()) return nullptr;
  const auto* typed = dynamic_cast<const ArrayType*>(member);
  if (typed == nullptr)
    throw Error(ErrorCode::kCorrupt, "its column '{}' has the wrong type", name);
  return typed;
}

bool Has(const arrow::Array* array, int64_t row) { return array != nullptr && array->IsValid(row); }

template <typename ArrayType>
auto FindValue(const ArrayType* array, int64_t row) {
  return Has(array, row) ? std::optional(array->GetView(row)) : std::nullopt;
}

template <typename ArrayType>
auto GetValue(const ArrayType* array, int64_t row, std::string_view name) {
  if (!Has(array, row)) throw Error(ErrorCode::kCorrupt, "an add action lacks its '{}'", name);
  return array->GetView(row);
}

// The `add` column of one batch.
class AddColumns {
 public:
  explicit AddColumns(const arrow::StructArray* add)
      : path_(FindMember<arrow::BinaryArray>(add, "path")),
        size_(FindMember<arrow::Int64Array>(add, "size")),
        stats_(FindMember<arrow::BinaryArray>(add, "stats")),
        stats_parsed_(FindMember<arrow::StructArray>(add, "stats_parsed")),
        base_row_id_(FindMember<arrow::Int64Array>(add, "baseRowId")),
        partitions_(FindMember<arrow::MapArray>(add, "partitionValues")),
        vector_(FindMember<arrow::StructArray>(add, "deletionVector")),
        vector_type_(FindMember<arrow::BinaryArray>(vector_, "storageType")),
        vector_path_(FindMember<arrow::BinaryArray>(vector_, "pathOrInlineDv")),
        vector_offset_(FindMember<arrow::Int32Array>(vector_, "offset")),
        vector_size_(FindMember<arrow::Int32Array>(vector_, "sizeInBytes")),
        vector_cardinality_(FindMember<arrow::Int64Array>(vector_, "cardinality")) {
    if (partitions_ == nullptr) return;
    const auto* pairs = static_cast<const arrow::StructArray*>(partitions_->values().get());
    partition_columns_ = FindMember<arrow::BinaryArray>(pairs, pairs->type()->field(0)->name());
    partition_texts_ = FindMember<arrow::BinaryArray>(pairs, pairs->type()->field(1)->name());
  }

  FileAction Read(int64_t row, ActionBatch& batch) {
    FileAction file = batch.NewFileAction(GetValue(path_, row, "path"));
    file.size = GetValue(size_, row, "size");
    file.base_row_id = FindValue(base_row_id_, row);
    file.stats = FindValue(stats_, row).value_or("");
    if (file.stats.empty() && Has(stats_parsed_, row)) {
      JsonWriter json;
      file.stats = batch.Keep(WriteAsJson(*stats_parsed_, row, json).Take());
    }
    if (Has(partitions_, row)) file.partition_values = batch.Keep(ReadPartition(row));
    // Some writers leave the struct present and its members null or empty.
    if (const auto type = FindValue(vector_type_, row).value_or(""); !type.empty()) {
      file.deletion_vector =
          DeletionVector{.storage_type = type.size() == 1 ? type[0] : '?',
                         .path_or_inline = GetValue(vector_path_, row, "pathOrInlineDv"),
                         .offset = FindValue(vector_offset_, row),
                         .size_in_bytes = GetValue(vector_size_, row, "sizeInBytes"),
                         .cardinality = GetValue(vector_cardinality_, row, "cardinality")};
    }
    return file;
  }

 private:
  std::span<const PartitionValue> ReadPartition(int64_t row) {
    values_.clear();
    for (int64_t i = partitions_->value_offset(row); i < partitions_->value_offset(row + 1); ++i) {
      values_.push_back({.column = GetValue(partition_columns_, i, "partition column"),
                         .text = FindValue(partition_texts_, i).value_or("")});
    }
    return values_;
  }

  const arrow::BinaryArray* path_;
  const arrow::Int64Array* size_;
  const arrow::BinaryArray* stats_;
  const arrow::StructArray* stats_parsed_;
  const arrow::Int64Array* base_row_id_;
  const arrow::MapArray* partitions_;
  const arrow::BinaryArray* partition_columns_ = nullptr;
  const arrow::BinaryArray* partition_texts_ = nullptr;
  const arrow::StructArray* vector_;
  const arrow::BinaryArray* vector_type_;
  const arrow::BinaryArray* vector_path_;
  const arrow::Int32Array* vector_offset_;
  const arrow::Int32Array* vector_size_;
  const arrow::Int64Array* vector_cardinality_;
  std::vector<PartitionValue> values_;
};

ActionBatch ReadAdds(std::string_view table, const std::shared_ptr<arrow::RecordBatch>& rows) {
  const auto* add = dynamic_cast<const arrow::StructArray*>(rows->column(0).get());
  if (add == nullptr) throw Error(ErrorCode::kCorrupt, "its column 'add' has the wrong type");
  AddColumns columns(add);
  ActionBatch batch(table);
  batch.KeepAlive(rows);
  batch.adds.reserve(add->length());
  for (int64_t row = 0; row < add->length(); ++row) {
    if (add->IsValid(row)) batch.adds.push_back(columns.Read(row, batch));
  }
  return batch;
}

}  // namespace

struct CheckpointFile::State {
  std::string table;
  std::string url;
  ParquetReader reader;
  // The leaf columns beneath each action, and beneath each of its members, such as "add.path".
  std::map<std::string, std::vector<int>, std::less<>> leaves;

  std::vector<int> Leaves(std::string_view path) const {
    const auto found = leaves.find(path);
    return found == leaves.end() ? std::vector<int>() : found->second;
  }

  // How many values a row group holds beneath `path`, if the footer says.
  std::optional<int64_t> CountValues(int row_group, std::string_view path) const {
    int64_t count = 0;
    const auto group = reader.metadata().RowGroup(row_group);
    for (const int leaf : Leaves(path)) {
      const auto chunk = group->ColumnChunk(leaf);
      const auto stats = chunk->encoded_statistics();
      if (!stats || !stats->has_null_count) return std::nullopt;
      count += chunk->num_values() - stats->null_count;
    }
    return count;
  }

  std::vector<int> AddLeaves(int row_group) const {
    const auto paths = CountValues(row_group, "add.path");
    if (paths == 0) return {};
    const bool all_have_json = paths && paths == CountValues(row_group, "add.stats");
    std::vector<int> chosen;
    for (const std::string_view path :
         {"add.path", "add.size", "add.partitionValues", "add.stats", "add.deletionVector",
          "add.baseRowId", "add.stats_parsed"}) {
      if (CountValues(row_group, path) == 0 || (path == "add.stats_parsed" && all_have_json))
        continue;
      std::ranges::copy(Leaves(path), std::back_inserter(chosen));
    }
    std::ranges::sort(chosen);
    return chosen;
  }

  int64_t BatchRows(int row_group) const {
    const auto group = reader.metadata().RowGroup(row_group);
    const int64_t row_bytes = 1 + std::max<int64_t>(0, group->total_byte_size() /
                                                           std::max<int64_t>(1, group->num_rows()));
    return std::clamp<int64_t>(kBatchBytes / row_bytes, 256, 2048);
  }
};

CheckpointFile::CheckpointFile(ObjectStore& store, std::string_view table, std::string url,
                               int64_t size) try {
  auto state = std::make_shared<State>(std::string(table), url, ParquetReader(store, url, size));
  const parquet::SchemaDescriptor& schema = *state->reader.metadata().schema();
  for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
    const std::vector<std::string> path = schema.Column(leaf)->path()->ToDotVector();
    state->leaves[path[0]].push_back(leaf);
    if (path.size() > 1) state->leaves[path[0] + "." + path[1]].push_back(leaf);
  }
  state_ = std::move(state);
} catch (const Error& error) {
  if (error.code() != ErrorCode::kNotFound) throw InLogFile(error, url);
  throw Error(ErrorCode::kCorrupt, "checkpoint file {} is missing", url)
      .WithHint("restore it from a backup");
}

CheckpointFile::~CheckpointFile() = default;

int64_t CheckpointFile::RowCount() const { return state_->reader.metadata().num_rows(); }

int CheckpointFile::RowGroupCount() const { return state_->reader.metadata().num_row_groups(); }

std::string CheckpointFile::LoadLines(std::string_view name) const try {
  const bool single = name != "sidecar";
  std::string lines;
  for (int row_group = 0; row_group < RowGroupCount(); ++row_group) {
    if (state_->CountValues(row_group, name) == 0) continue;
    ParquetReader reader = state_->reader.Clone();
    reader.Scan({row_group}, state_->Leaves(name), kSparseBatchRows);
    while (const auto rows = reader.Next()) {
      const arrow::Array& column = *rows->column(0);
      if (column.null_count() == column.length()) continue;
      for (int64_t row = 0; row < column.length(); ++row) {
        if (column.IsNull(row)) continue;
        JsonWriter json;
        lines += WriteAsJson(column, row, json.BeginObject().Key(name)).EndObject().Take() + "\n";
        if (single) return lines;
      }
    }
  }
  return lines;
} catch (const Error& error) {
  throw InLogFile(error, state_->url);
}

CheckpointFile::Cursor CheckpointFile::ScanAdds(int row_group) const {
  return [state = state_, row_group,
          reader = std::shared_ptr<ParquetReader>()]() mutable -> std::optional<ActionBatch> {
    try {
      if (!reader) {
        const std::vector<int> leaves = state->AddLeaves(row_group);
        if (leaves.empty()) return std::nullopt;
        reader = std::make_shared<ParquetReader>(state->reader.Clone());
        reader->Scan({row_group}, leaves, state->BatchRows(row_group));
      }
      const auto rows = reader->Next();
      return rows ? std::optional(ReadAdds(state->table, rows)) : std::nullopt;
    } catch (const Error& error) {
      throw InLogFile(error, state->url);
    }
  };
}

}  // namespace tarn::delta
