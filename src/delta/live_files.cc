// Log replay: Snapshot::ScanLiveFiles.
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>

#include "base/parallel.h"
#include "delta/closed_log.h"
#include "delta/reconciler.h"
#include "delta/snapshot.h"

namespace tarn::delta {
namespace {

// Small commits are replayed in groups of about this many bytes.
constexpr int64_t kGroupBytes = 512 << 10;
// Each open row group holds a page of every column.
constexpr size_t kMaxOpenRowGroups = 8;

// Where each group of chunks starts, and then where the last one ends.
std::vector<size_t> GroupBoundaries(const std::vector<JsonChunks::Chunk>& chunks) {
  std::vector<size_t> boundaries = {0};
  int64_t bytes = 0;
  for (size_t i = 0; i < chunks.size(); ++i) {
    bytes += chunks[i].length;
    if (bytes < kGroupBytes && i + 1 < chunks.size()) continue;
    boundaries.push_back(i + 1);
    bytes = 0;
  }
  return boundaries;
}

// Groups are parsed and consumed side by side. Only reconciling takes turns.
void ReplayJson(const JsonChunks& json, size_t requests, Reconciler& reconciler,
                const Snapshot::Consumer& consume) {
  const std::vector<size_t> boundaries = GroupBoundaries(json.chunks());
  std::vector<std::promise<void>> reconciled(boundaries.size() - 1);
  std::vector<std::future<void>> turns;
  turns.reserve(reconciled.size());
  for (auto& promise : reconciled) turns.push_back(promise.get_future());

  ParallelFor(reconciled.size(), CoreCount(), [&](size_t group, size_t) {
    const size_t first = boundaries[group];
    std::vector<std::optional<ActionBatch>> batches(boundaries[group + 1] - first);
    std::vector<FileAction> live;
    try {
      ParallelFor(batches.size(), requests,
                  [&](size_t i, size_t) { batches[i] = json.Load(first + i, Wanted::kLiveFiles); });
      if (group > 0) turns[group - 1].get();
      for (size_t i = 0; i < batches.size(); ++i) {
        reconciler.Apply(*batches[i], json.chunks()[first + i].version,
                         [&](const FileAction& add) { live.push_back(add); });
      }
    } catch (...) {
      reconciled[group].set_exception(std::current_exception());
      throw;
    }
    reconciled[group].set_value();
    consume(live);
  });
}

// Hands row groups' cursors to threads. A cursor goes back as soon as it has given a batch, so even
// a checkpoint of one row group keeps every core busy.
class CursorPool {
 public:
  explicit CursorPool(std::deque<CheckpointFile::Cursor> cursors) : unopened_(std::move(cursors)) {}

  // Returns nullopt once every cursor has ended, or after Close.
  std::optional<ActionBatch> Next() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return closed_ || busy_ == 0 || !idle_.empty() || CanOpen(); });
      auto& source = idle_.empty() ? unopened_ : idle_;
      if (closed_ || source.empty()) return std::nullopt;
      CheckpointFile::Cursor cursor = std::move(source.front());
      source.pop_front();
      ++busy_;
      lock.unlock();
      std::optional<ActionBatch> batch = cursor();
      lock.lock();
      --busy_;
      if (batch) idle_.push_back(std::move(cursor));
      changed_.notify_all();
      if (batch) return batch;
    }
  }

  void Close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  bool CanOpen() const { return !unopened_.empty() && busy_ < kMaxOpenRowGroups; }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<CheckpointFile::Cursor> unopened_;
  std::deque<CheckpointFile::Cursor> idle_;
  size_t busy_ = 0;
  bool closed_ = false;
};

}  // namespace

void Snapshot::ScanLiveFiles(const Consumer& consume) const {
  CheckNotClosed(definition_);
  Reconciler reconciler;
  ReplayJson(json_, store_.RequestsPerCore(table_), reconciler, consume);

  std::deque<CheckpointFile::Cursor> cursors;
  for (const auto& file : checkpoint_) {
    for (int group = 0; group < file->RowGroupCount(); ++group)
      cursors.push_back(file->ScanAdds(group));
  }
  const size_t threads = cursors.empty() ? 0 : CoreCount();
  CursorPool pool(std::move(cursors));
  ParallelFor(threads, threads, [&](size_t, size_t) {
    try {
      while (auto batch = pool.Next()) {
        std::erase_if(batch->adds, [&](const FileAction& add) { return reconciler.Hides(add); });
        consume(batch->adds);
      }
    } catch (...) {
      pool.Close();
      throw;
    }
  });
}

}  // namespace tarn::delta
