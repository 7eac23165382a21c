#include "engine/pack.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/parallel.h"
#include "base/url.h"
#include "base/worker_pool.h"
#include "engine/aliases.h"
#include "engine/pack_job.h"
#include "engine/projection.h"
#include "engine/scan.h"
#include "engine/write_columns.h"
#include "engine/write_parquet.h"
#include "engine/write_steps.h"

namespace tarn::engine {
namespace {

using table::DataFile;

// Gives nullopt if files of this shape need their values converted.
std::optional<std::vector<int>> MapLeaves(const table::Layout& layout, const Shape& shape,
                                          bool lineage) {
  if (shape.schema.has_old_lists || shape.schema.has_old_maps) return std::nullopt;
  // An Iceberg file may leave a partition column out, and its value is then the partition's.
  const Projection projection(layout, shape, [&](const Field& column) {
    return IsPartitionColumn(layout, column) ? std::optional<std::string>("") : std::nullopt;
  });
  std::vector<Field> columns = layout.columns.fields;
  if (lineage) {
    columns.insert(columns.end(), {layout.row_lineage->row_id, layout.row_lineage->last_updated});
  }
  std::vector<int> leaves;
  for (const Field& column : columns) {
    if (IsPartitionColumn(layout, column)) {
      if (!layout.writes_partition_columns) continue;
      if (layout.format == table::Format::kDelta) return std::nullopt;  // only the log counts
    }
    if (!projection.FindLeaves(column, leaves)) return std::nullopt;
  }
  return leaves;
}

// Adds the files that can be packed to the job, by their URLs, and returns the rest.
std::vector<DataFile> ChooseSources(ObjectStore& store, const table::Layout& layout,
                                    std::span<const DataFile> files, int64_t largest,
                                    PackJob& job) {
  std::vector<StoredFile> stored;
  for (const DataFile& file : files) stored.push_back({.url = file.url, .size = file.size});
  LoadShapes(store, layout.location, stored);
  std::map<Fingerprint, std::optional<size_t>> mappings;
  std::vector<DataFile> left;
  for (size_t i = 0; i < files.size(); ++i) {
    const DataFile& file = files[i];
    const auto [mapping, is_new] = mappings.try_emplace(stored[i].shape->key);
    std::optional<std::vector<int>> leaves;
    // The scan reports a shape that cannot be read, with the file's name.
    if (is_new && !Attempt([&] { leaves = MapLeaves(layout, *stored[i].shape, job.lineage); }) &&
        leaves) {
      mapping->second = job.mappings.size();
      job.mappings.push_back(std::move(*leaves));
    }
    // A scan corrects a size that the table has wrong.
    if (!mapping->second || file.size <= 0 || file.size > largest ||
        !file.position_deletes_id.empty() || !file.equality_deletes.empty()) {
      left.push_back(file);
      continue;
    }
    job.sources.push_back({.path = file.url, .size = file.size, .mapping = *mapping->second});
    if (file.first_row_id) job.sources.back().lineage = {*file.first_row_id, file.sequence_number};
  }
  return left;
}

// Puts a local path in place of each source's URL.
void Localise(Worker& worker, std::vector<PackSource>& sources) {
  ObjectStore& store = worker.store();
  std::vector<std::string> urls;
  ParallelFor(sources.size(), store.RequestsPerCore(sources.front().path),
              [&](size_t i, size_t /*worker*/) {
                std::string& url = sources[i].path;
                if (url.starts_with("file://")) return;
                url = NormalizeUrl(CopyToScratch(store, url, worker.scratch_folder()));
              });
  for (const PackSource& source : sources) urls.push_back(source.path);
  std::vector<std::string> paths = worker.Reach(urls);
  for (size_t i = 0; i < sources.size(); ++i) sources[i].path = std::move(paths[i]);
}

}  // namespace

Packed PackFiles(Worker& worker, const table::Snapshot& snapshot, std::span<const DataFile> files,
                 const WriteOptions& options) {
  const auto none = [&] { return Packed{.left = {files.begin(), files.end()}}; };
  const table::Layout& layout = snapshot.layout();
  const Type stored = PlanColumns(layout, options).stored;
  if (!options.partition || !options.order_by.empty() || NeedsRetyping(layout.format, stored)) {
    return none();
  }
  const Room room = MeasureRoom(worker);
  PackJob job{.lineage = options.lineage,
              .file_bytes = options.file_bytes,
              .group_bytes = room.GroupBytes(options.file_bytes),
              .threads = room.threads};
  const int64_t largest = std::min(options.file_bytes, room.memory_bytes / room.threads / 4);
  Packed packed{.left = ChooseSources(worker.store(), layout, files, largest, job)};
  int64_t bytes = 0;
  for (const PackSource& source : job.sources) bytes += source.size;
  // Too little would only make one more small file.
  if (job.sources.empty() || (!packed.left.empty() && bytes < 2 * job.file_bytes)) return none();

  job.model = WriteEmptyFile(
      worker, layout, PrepareScan(worker, snapshot, {}, {.lineage = options.lineage}), options);
  Localise(worker, job.sources);
  for (const PackedFile& made : DecodePackedFiles(worker.Pack(Encode(job)))) {
    packed.files.push_back(
        DescribeFile(worker.store(), NormalizeUrl(made.path), stored, made.unbounded_leaves));
    packed.files.back().partition = *options.partition;
  }
  if (packed.files.empty()) return none();
  packed.files = StoreFiles(worker.store(), layout, stored, packed.files, options);
  return packed;
}

}  // namespace tarn::engine
