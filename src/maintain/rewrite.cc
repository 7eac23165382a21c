#include "maintain/rewrite.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "engine/pack.h"
#include "engine/scan.h"

namespace tarn::maintain {
namespace {

bool ShareOnePartition(const table::Layout& layout, std::span<const table::DataFile> files) {
  return std::ranges::all_of(files, [&](const table::DataFile& file) {
    const std::vector<Value>& first = files.front().partition;
    // Not ==, by which 0.0 is -0.0.
    const auto same = [](const Value& a, const Value& b) {
      return !ValueLess(a, b) && !ValueLess(b, a);
    };
    return file.spec_id == layout.default_spec_id &&
           std::ranges::equal(file.partition, first, same);
  });
}

template <typename File>
std::string TotalBytes(const std::vector<File>& files) {
  int64_t bytes = 0;
  for (const File& file : files) bytes += file.size;
  return std::to_string(bytes);
}

}  // namespace

table::Change RewriteFiles(engine::Worker& worker, const table::Snapshot& snapshot,
                           std::span<const table::DataFile> files, engine::WriteOptions options) {
  table::Change change{.operation = table::Operation::kOptimize,
                       .removed = {files.begin(), files.end()}};
  if (files.empty()) return change;
  const table::Layout& layout = snapshot.layout();
  options.lineage = layout.row_lineage.has_value();
  options.change_data = false;
  options.partition.reset();
  if (ShareOnePartition(layout, files)) options.partition = files.front().partition;
  engine::Packed packed = engine::PackFiles(worker, snapshot, files, options);
  change.added = std::move(packed.files);
  try {
    if (!packed.left.empty()) {
      const std::string rows = engine::PrepareScan(
          worker, snapshot, packed.left, {.lineage = options.lineage, .seals_variants = true});
      std::ranges::move(engine::WriteFiles(worker, layout, rows, options),
                        std::back_inserter(change.added));
    }
  } catch (const Error&) {
    engine::DiscardFiles(worker.store(), change.added);
    throw;
  }
  NoteRewriteMetrics(change);
  return change;
}

void NoteRewriteMetrics(table::Change& change) {
  change.metrics = {{"numAddedFiles", std::to_string(change.added.size())},
                    {"numAddedBytes", TotalBytes(change.added)},
                    {"numRemovedFiles", std::to_string(change.removed.size())},
                    {"numRemovedBytes", TotalBytes(change.removed)}};
}

}  // namespace tarn::maintain
