#include "maintain/optimize.h"

#include <unordered_set>

#include "base/error.h"
#include "base/ids.h"
#include "engine/scan.h"
#include "maintain/cluster_order.h"
#include "maintain/rewrite.h"

namespace tarn::maintain {
namespace {

constexpr int kMostAttempts = 3;
constexpr size_t kTagPartLength = 8;

const std::vector<int32_t>& KeysOf(const table::Layout& layout, const OptimizeOptions& options) {
  return options.keys.empty() ? layout.cluster_by : options.keys;
}

// It outlasts a rename.
std::string KeysTag(const table::Layout& layout, std::span<const int32_t> keys) {
  std::string names;
  for (const int32_t id : keys) {
    const Field* field = FindField(layout.columns, id);
    const bool by_name = layout.format == table::Format::kDelta && field != nullptr;
    names += (by_name ? field->physical_name : std::to_string(id)) + '\n';
  }
  return keys.empty() ? "" : Fingerprint::Of(names).Hex().substr(0, kTagPartLength);
}

table::Change RewriteHere(engine::Worker& worker, const table::Snapshot& snapshot,
                          const Batch& batch, std::span<const int32_t> keys, std::string tag) {
  const table::Layout& layout = snapshot.layout();
  engine::WriteOptions writing{.file_bytes = engine::TargetFileBytes(layout)};
  if (!keys.empty()) {
    writing.order_by =
        PrepareClusterOrder(worker, engine::PrepareScan(worker, snapshot, batch.files),
                            layout.columns, keys, batch.bytes / writing.file_bytes);
    writing.along_curve = keys.size() > 1;
    writing.cluster_tag = std::move(tag);
  }
  return RewriteFiles(worker, snapshot, batch.files, writing);
}

// With no worker, on Spark.
void Rewrite(engine::Worker* worker, table::Table& table, const table::Snapshot& snapshot,
             const Batch& batch, const OptimizeOptions& options, Optimized& done) {
  const std::vector<int32_t>& keys = KeysOf(snapshot.layout(), options);
  std::string tag = KeysTag(snapshot.layout(), keys);
  if (!keys.empty()) tag += ToHex(RandomBytes(kTagPartLength / 2));
  table::Change change = worker != nullptr
                             ? RewriteHere(*worker, snapshot, batch, keys, tag)
                             : RewriteOnSpark(*options.spark, snapshot, batch.files, keys, tag);
  change.user = options.user;
  change.parameters["auto"] = options.effort == Effort::kThrifty ? "true" : "false";
  engine::CommitFiles(worker != nullptr ? worker->store() : options.spark->store, table, snapshot,
                      change);
  if (const auto id = Lookup(change.parameters, kSparkParameter)) {
    done.spark_applications.emplace_back(*id);
  }
  done.files_removed += std::ssize(batch.files);
  done.bytes_removed += batch.bytes;
  done.files_added += std::ssize(change.added);
  for (const table::NewFile& file : change.added) done.bytes_added += file.size;
}

// The batch's files that are still in the table, with whatever has been deleted from them since.
Batch Reload(const table::Snapshot& snapshot, const Batch& batch) {
  std::unordered_set<std::string_view> urls;
  for (const table::DataFile& file : batch.files) urls.insert(file.url);
  Batch left;
  for (table::DataFile& file : snapshot.LoadFiles({})) {
    if (!urls.contains(file.url)) continue;
    left.bytes += file.size;
    left.files.push_back(std::move(file));
  }
  return left;
}

}  // namespace

std::vector<Batch> PlanOptimize(const table::Snapshot& snapshot, const OptimizeOptions& options) {
  const table::Layout& layout = snapshot.layout();
  return SelectBatches(snapshot.LoadFiles({.filter = options.filter}),
                       {.file_bytes = engine::TargetFileBytes(layout),
                        .spec_id = layout.default_spec_id,
                        .keys_tag = KeysTag(layout, KeysOf(layout, options)),
                        .effort = options.effort});
}

Optimized Optimize(const TakeWorker& take_worker, table::Table& table,
                   const table::Snapshot& snapshot, const OptimizeOptions& options) {
  table.CheckWritable(snapshot, table::Operation::kOptimize);
  Optimized done;
  std::vector<Batch> batches = PlanOptimize(snapshot, options);
  std::vector<Batch> for_spark;
  if (options.spark) for_spark = TakeForSpark(*options.spark, snapshot, batches);
  const auto rewrite = [&](Batch& batch, bool here) {
    table::SnapshotPtr newer;
    for (int attempt = 1; !batch.files.empty(); ++attempt) {
      try {
        Rewrite(here ? take_worker().get() : nullptr, table, newer ? *newer : snapshot, batch,
                options, done);
        break;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::kConflict) throw;
      }
      newer = table.Load();
      if (attempt == kMostAttempts || newer->layout().columns != snapshot.layout().columns) {
        done.files_yielded += std::ssize(batch.files);
        break;
      }
      batch = Reload(*newer, batch);
    }
  };
  for (Batch& batch : batches) rewrite(batch, /*here=*/true);
  for (Batch& batch : for_spark) rewrite(batch, /*here=*/false);
  return done;
}

}  // namespace tarn::maintain
