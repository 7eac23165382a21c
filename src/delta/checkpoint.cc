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

// A map of strings.
class PairColumns {
 public:
  PairColumns(const arrow::StructArray* parent, const std::string& name)
      : map_(FindMember<arrow::MapArray>(parent, name)) {
    if (map_ == nullptr) return;
    const auto* pairs = static_cast<const arrow::StructArray*>(map_->values().get());
    keys_ = FindMember<arrow::BinaryArray>(pairs, pairs->type()->field(0)->name());
    texts_ = FindMember<arrow::BinaryArray>(pairs, pairs->type()->field(1)->name());
  }

  std::span<const PartitionValue> Read(int64_t row, ActionBatch& batch) {
    if (!Has(map_, row)) return {};
    values_.clear();
    for (int64_t i = map_->value_offset(row); i < map_->value_offset(row + 1); ++i) {
      values_.push_back({.column = GetValue(keys_, i, "partition column"),
                         .text = FindValue(texts_, i).value_or("")});
    }
    return batch.Keep(values_);
  }

 private:
  const arrow::MapArray* map_;
  const arrow::BinaryArray* keys_ = nullptr;
  const arrow::BinaryArray* texts_ = nullptr;
  std::vector<PartitionValue> values_;
};

// The `add` or `remove` column of one batch, with whichever members were read.
class FileColumns {
 public:
  FileColumns(const arrow::StructArray* action, bool is_add)
      : is_add_(is_add),
        path_(FindMember<arrow::BinaryArray>(action, "path")),
        size_(FindMember<arrow::Int64Array>(action, "size")),
        time_(FindMember<arrow::Int64Array>(action,
                                            is_add ? "modificationTime" : "deletionTimestamp")),
        stats_(FindMember<arrow::BinaryArray>(action, "stats")),
        stats_parsed_(FindMember<arrow::StructArray>(action, "stats_parsed")),
        base_row_id_(FindMember<arrow::Int64Array>(action, "baseRowId")),
        row_commit_version_(FindMember<arrow::Int64Array>(action, "defaultRowCommitVersion")),
        clustering_provider_(FindMember<arrow::BinaryArray>(action, "clusteringProvider")),
        partitions_(action, "partitionValues"),
        tags_(action, "tags"),
        vector_(FindMember<arrow::StructArray>(action, "deletionVector")),
        vector_type_(FindMember<arrow::BinaryArray>(vector_, "storageType")),
        vector_path_(FindMember<arrow::BinaryArray>(vector_, "pathOrInlineDv")),
        vector_offset_(FindMember<arrow::Int32Array>(vector_, "offset")),
        vector_size_(FindMember<arrow::Int32Array>(vector_, "sizeInBytes")),
        vector_cardinality_(FindMember<arrow::Int64Array>(vector_, "cardinality")) {}

  FileAction Read(int64_t row, ActionBatch& batch) {
    const std::string_view path = GetValue(path_, row, "path");
    FileAction file = batch.NewFileAction(path);
    file.path = path;
    file.size = is_add_ ? GetValue(size_, row, "size") : FindValue(size_, row).value_or(0);
    file.time_ms = FindValue(time_, row).value_or(0);
    file.base_row_id = FindValue(base_row_id_, row);
    file.default_row_commit_version = FindValue(row_commit_version_, row);
    file.clustering_provider = FindValue(clustering_provider_, row).value_or("");
    file.stats = FindValue(stats_, row).value_or("");
    if (file.stats.empty() && Has(stats_parsed_, row)) {
      JsonWriter json;
      file.stats = batch.Keep(WriteAsJson(*stats_parsed_, row, json).Take());
    }
    file.partition_values = partitions_.Read(row, batch);
    file.tags = tags_.Read(row, batch);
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
  bool is_add_;
  const arrow::BinaryArray* path_;
  const arrow::Int64Array* size_;
  const arrow::Int64Array* time_;
  const arrow::BinaryArray* stats_;
  const arrow::StructArray* stats_parsed_;
  const arrow::Int64Array* base_row_id_;
  const arrow::Int64Array* row_commit_version_;
  const arrow::BinaryArray* clustering_provider_;
  PairColumns partitions_;
  PairColumns tags_;
  const arrow::StructArray* vector_;
  const arrow::BinaryArray* vector_type_;
  const arrow::BinaryArray* vector_path_;
  const arrow::Int32Array* vector_offset_;
  const arrow::Int32Array* vector_size_;
  const arrow::Int64Array* vector_cardinality_;
};

// `rows` has one column: `add` or `remove`.
ActionBatch ReadFiles(std::string_view table, const std::shared_ptr<arrow::RecordBatch>& rows) {
  const std::string& name = rows->column_name(0);
  const auto* action = dynamic_cast<const arrow::StructArray*>(rows->column(0).get());
  if (action == nullptr)
    throw Error(ErrorCode::kCorrupt, "its column '{}' has the wrong type", name);
  FileColumns columns(action, name == "add");
  ActionBatch batch(table);
  batch.KeepAlive(rows);
  std::vector<FileAction>& files = name == "add" ? batch.adds : batch.removes;
  files.reserve(action->length() - action->null_count());
  for (int64_t row = 0; row < action->length(); ++row) {
    if (action->IsValid(row)) files.push_back(columns.Read(row, batch));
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

  std::vector<int> FileLeaves(int row_group, const std::string& action, Wanted wanted) const {
    const auto paths = CountValues(row_group, action + ".path");
    if (paths == 0) return {};
    std::vector<const char*> members = {"path", "size", "partitionValues", "deletionVector",
                                        "baseRowId"};
    if (action == "add") {
      members.push_back("stats");
      if (!paths || paths != CountValues(row_group, "add.stats")) members.push_back("stats_parsed");
    }
    if (wanted == Wanted::kEverything) {
      for (const char* member : {"modificationTime", "deletionTimestamp", "tags",
                                 "defaultRowCommitVersion", "clusteringProvider"}) {
        members.push_back(member);
      }
    }
    std::vector<int> chosen;
    for (const char* member : members) {
      const std::string path = action + "." + member;
      if (CountValues(row_group, path) != 0)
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
  const bool single = name == "metaData" || name == "protocol";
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
        const std::vector<int> leaves = state->FileLeaves(row_group, "add", Wanted::kLiveFiles);
        if (leaves.empty()) return std::nullopt;
        reader = std::make_shared<ParquetReader>(state->reader.Clone());
        reader->Scan({row_group}, leaves, state->BatchRows(row_group));
      }
      const auto rows = reader->Next();
      return rows ? std::optional(ReadFiles(state->table, rows)) : std::nullopt;
    } catch (const Error& error) {
      throw InLogFile(error, state->url);
    }
  };
}

std::vector<ActionBatch> CheckpointFile::LoadFileActions(int row_group) const try {
  std::vector<ActionBatch> batches;
  for (const char* action : {"add", "remove"}) {
    const std::vector<int> leaves = state_->FileLeaves(row_group, action, Wanted::kEverything);
    if (leaves.empty()) continue;
    ParquetReader reader = state_->reader.Clone();
    reader.Scan({row_group}, leaves, state_->BatchRows(row_group));
    while (const auto rows = reader.Next()) batches.push_back(ReadFiles(state_->table, rows));
  }
  return batches;
} catch (const Error& error) {
  throw InLogFile(error, state_->url);
}

}  // namespace tarn::delta
