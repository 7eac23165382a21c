#include "table/delta_files.h"

#include <parquet/metadata.h>

#include <unordered_set>
#include <utility>

#include "base/parallel.h"
#include "delta/deletion_vector.h"
#include "delta/stats_writer.h"
#include "storage/parquet_file.h"

namespace tarn::table {
namespace {

using delta::ActionBatch;
using delta::FileAction;

// Spark's own clustering leaves another provider's files alone.
constexpr std::string_view kClusteringProvider = "tarn";

size_t Threads(const DeltaSnapshot& table) {
  return CoreCount() * table.store().RequestsPerCore(table.layout().location);
}

FileAction WithDataChange(FileAction file, bool data_change) {
  file.data_change = data_change;
  return file;
}

int64_t LoadRecordCount(ObjectStore& store, const FileAction& file) {
  if (const auto count = delta::RecordCount(file.stats)) return *count;
  return ParquetReader(store, std::string(file.url), file.size).metadata().num_rows();
}

// Row ids cannot be assigned to a file whose statistics do not count its rows.
void CountRecords(const DeltaSnapshot& table, ActionBatch& batch) {
  std::vector<FileAction*> uncounted;
  for (FileAction& add : batch.adds) {
    if (delta::RecordCount(add.stats)) continue;
    table.CheckPaths(add);
    uncounted.push_back(&add);
  }
  std::vector<int64_t> counts(uncounted.size());
  ParallelFor(counts.size(), Threads(table),
              [&](size_t i, size_t) { counts[i] = LoadRecordCount(table.store(), *uncounted[i]); });
  for (size_t i = 0; i < counts.size(); ++i)
    uncounted[i]->stats = batch.Keep(delta::Restated(uncounted[i]->stats, counts[i], false));
}

FileAction NewAction(const DeltaSnapshot& base, const NewFile& file, ActionBatch& batch) {
  const delta::Definition& definition = base.shape()->definition;
  const std::string path = delta::LogPath(base.layout().location, file.url);
  FileAction action = batch.NewFileAction(path);
  action.path = batch.Keep(path);
  action.size = file.size;
  std::vector<delta::PartitionValue> partition;
  for (const size_t position : definition.partition_columns) {
    const Field& column = definition.columns.fields[position];
    const Value& value = file.partition.at(partition.size());
    partition.push_back({.column = column.physical_name,
                         .text = batch.Keep(delta::FormatPartitionValue(column, value))});
  }
  action.partition_values = batch.Keep(partition);
  return action;
}

void AddNewFiles(const DeltaSnapshot& base, const Change& change, bool data_change, int64_t now_ms,
                 ActionBatch& batch) {
  const delta::Shape& shape = *base.shape();
  const delta::StatsWriter stats(shape, base.layout().columns);
  const std::string_view compat = batch.Keep(std::to_string(shape.IcebergCompatVersion()));
  for (const NewFile& file : change.added) {
    FileAction add = WithDataChange(NewAction(base, file, batch), data_change);
    add.time_ms = now_ms;
    add.stats = batch.Keep(stats.Write(file.record_count, file.stats));
    std::vector<delta::Tag> tags;
    if (compat != "0") tags.push_back({kIcebergCompatTag, compat});
    if (!file.cluster_tag.empty()) {
      tags.push_back({kClusterTag, file.cluster_tag});
      add.clustering_provider = kClusteringProvider;
    }
    add.tags = batch.Keep(tags);
    batch.adds.push_back(add);
  }
  for (const NewFile& file : change.change_data)
    batch.change_data.push_back(WithDataChange(NewAction(base, file, batch), false));
}

void MarkRows(const DeltaSnapshot& base, std::span<const MarkedRows> marked, ActionBatch& batch) {
  std::vector<RowPositions> deleted(marked.size());
  std::vector<int64_t> counts(marked.size());
  ParallelFor(marked.size(), Threads(base), [&](size_t i, size_t) {
    deleted[i] = base.LoadDeletedRows(marked[i].file);
    marked[i].rows.ForEachRun([&](std::span<const int64_t> run) {
      for (const int64_t position : run) deleted[i].Add(position);
    });
    counts[i] = LoadRecordCount(base.store(), DeltaSnapshot::AddOf(marked[i].file));
  });
  delta::VectorFile vectors;
  for (size_t i = 0; i < marked.size(); ++i) {
    if (marked[i].rows.Count() == 0) continue;
    FileAction file = WithDataChange(DeltaSnapshot::AddOf(marked[i].file), true);
    if (deleted[i].Last() >= counts[i]) {
      throw Error(ErrorCode::kCorrupt, "{} has more rows than the {} that the log gives it",
                  file.url, counts[i])
          .WithHint("rewrite the table with CREATE OR REPLACE TABLE ... AS SELECT");
    }
    batch.removes.push_back(file);
    if (deleted[i].Count() == counts[i]) continue;
    if (vectors.IsFull()) std::exchange(vectors, {}).Write(base.store(), base.layout().location);
    file.deletion_vector = vectors.Add(deleted[i], batch);
    file.stats = batch.Keep(delta::Restated(file.stats, counts[i], true));
    batch.adds.push_back(file);
  }
  vectors.Write(base.store(), base.layout().location);
}

// The files of `from` that `others` lacks, or has with another deletion vector.
std::vector<FileAction> Difference(const delta::State& from, const delta::State& others) {
  std::unordered_set<Fingerprint> keys;
  for (const delta::FilePtr& file : others.files) keys.insert(file->LogicalKey());
  std::vector<FileAction> files;
  for (const delta::FilePtr& file : from.files) {
    if (!keys.contains(file->LogicalKey())) files.push_back(WithDataChange(*file, true));
  }
  return files;
}

}  // namespace

ActionBatch ChangeActions(const DeltaSnapshot& base, const Change& change, int64_t now_ms) {
  const bool data_change =
      change.operation != Operation::kOptimize && change.operation != Operation::kReorg;
  ActionBatch batch(base.layout().location);
  AddNewFiles(base, change, data_change, now_ms, batch);
  for (const DataFile& file : change.removed)
    batch.removes.push_back(WithDataChange(DeltaSnapshot::AddOf(file), data_change));
  try {
    MarkRows(base, change.marked, batch);
  } catch (const Error& error) {
    // Nothing names a vector's file yet, so whether it was written does not matter.
    if (error.code() != ErrorCode::kOutcomeUnknown) throw;
    throw Error(ErrorCode::kStorage, "{}", error.message()).WithHint("run the statement again");
  }
  return batch;
}

ActionBatch BackfillActions(const DeltaSnapshot& table, const delta::State& latest) {
  ActionBatch batch(table.layout().location);
  for (const delta::FilePtr& file : latest.files) {
    if (!file->base_row_id || !file->default_row_commit_version)
      batch.adds.push_back(WithDataChange(*file, false));
  }
  CountRecords(table, batch);
  return batch;
}

ActionBatch RestoreActions(const delta::State& current, const DeltaSnapshot& target) {
  ActionBatch batch(current.table);
  batch.adds = Difference(*target.state(), current);
  batch.removes = Difference(current, *target.state());
  for (const FileAction& add : batch.adds) target.CheckPaths(add);
  ParallelFor(batch.adds.size(), Threads(target), [&](size_t i, size_t) {
    delta::VisitUrls(current.table, batch.adds[i], [&](std::string_view url) {
      if (target.store().Stat(url)) return;
      throw Error(ErrorCode::kNotFound, "cannot restore version {}: its file {} has been vacuumed",
                  target.state()->version, url)
          .WithHint("restore a later version");
    });
  });
  if (current.shape->protocol.Has("rowTracking")) CountRecords(target, batch);
  return batch;
}

}  // namespace tarn::table
