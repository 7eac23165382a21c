// Log replay: Snapshot::ScanLiveFiles.
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "base/parallel.h"
#include "delta/snapshot.h"

namespace tarn::delta {
namespace {

// Small commits are replayed in groups of about this many bytes.
constexpr int64_t kGroupBytes = 512 << 10;
// Each open row group holds a page of every column.
constexpr size_t kMaxOpenRowGroups = 8;

// Decides which adds are live. It must see the log from the newest version to the oldest.
class Reconciler {
 public:
  // Appends the batch's live adds to `live`.
  void Apply(const ActionBatch& batch, int64_t version, std::vector<FileAction>& live) {
    for (const FileAction& add : batch.adds) {
      // The newest add of a path hides every older one, even if it was then removed.
      if (added_.insert(add.key).second && !RemovedAfter(add, version)) live.push_back(add);
    }
    for (const FileAction& remove : batch.removes) removed_.emplace(LogicalKey(remove), version);
  }

  // For an add of the checkpoint, which is older than all that was applied.
  bool Hides(const FileAction& add) const {
    return added_.contains(add.key) || RemovedAfter(add, -1);
  }

 private:
  static Fingerprint LogicalKey(const FileAction& file) {
    return {.high = file.key.high ^ file.VectorId(), .low = file.key.low};
  }

  // Order within a commit means nothing, so a remove never cancels an add of its own version.
  bool RemovedAfter(const FileAction& add, int64_t version) const {
    if (removed_.empty()) return false;
    const auto found = removed_.find(LogicalKey(add));
    return found != removed_.end() && found->second > version;
  }

  std::unordered_set<Fingerprint> added_;
  std::unordered_map<Fingerprint, int64_t> removed_;
};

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
                  [&](size_t i, size_t) { batches[i] = json.Load(first + i); });
      if (group > 0) turns[group - 1].get();
      for (size_t i = 0; i < batches.size(); ++i) {
        reconciler.Apply(*batches[i], json.chunks()[first + i].version, live);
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
