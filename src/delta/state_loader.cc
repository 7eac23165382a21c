#include "delta/state_loader.h"

#include <algorithm>
#include <list>
#include <map>
#include <mutex>

#include "base/parallel.h"
#include "base/url.h"
#include "delta/hadoop_rename.h"
#include "delta/log.h"

namespace tarn::delta {
namespace {

// The most recent state stays even if it alone is larger.
constexpr size_t kCacheBytes = 256 << 20;
// Beyond this many, a listing and a checkpoint are quicker than a probe for each.
constexpr size_t kMaxFollowedCommits = 50;
constexpr int64_t kNewest = -1;

// From a sample, so that it costs less than the commit that it follows.
size_t EstimateBytes(const std::vector<FilePtr>& files) {
  const size_t step = 1 + (files.size() / 64);
  size_t bytes = 0;
  for (size_t i = 0; i < files.size(); i += step) {
    const FileAction& file = *files[i];
    bytes += step * (2 * sizeof file + file.url.size() + file.path.size() + file.stats.size());
  }
  return bytes;
}

size_t EstimateBytes(const State& state) {
  return (16 << 10) + (8 * state.shape->definition.actions.metadata.size()) +
         EstimateBytes(state.files) + EstimateBytes(state.tombstones);
}

// One file or tombstone keeps its whole commit in memory, which is some kilobytes. So a state is
// read again from a checkpoint once the commits that it has followed could outweigh it.
int64_t MostCommitsHeld(const State& state) {
  return 256 + ((std::ssize(state.files) + std::ssize(state.tombstones)) / 16);
}

class StateCache {
 public:
  StatePtr Find(const std::string& table, int64_t version) {
    const std::scoped_lock lock(mutex_);
    const auto found = index_.find({table, version});
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->state;
  }

  void Put(const StatePtr& state, int64_t version) {
    const Key key(state->table, version);
    const size_t bytes = EstimateBytes(*state);
    std::list<Entry> dropped;  // freed once the lock is released
    const std::scoped_lock lock(mutex_);
    int64_t since = state->version;
    if (const auto found = index_.find(key); found != index_.end()) {
      since = std::min(since, found->second->since);
      Drop(found->second, dropped);
    }
    if (state->version - since > MostCommitsHeld(*state)) return;
    entries_.push_front({.key = key, .state = state, .bytes = bytes, .since = since});
    index_[key] = entries_.begin();
    bytes_ += bytes;
    while (bytes_ > kCacheBytes && entries_.size() > 1) Drop(std::prev(entries_.end()), dropped);
  }

  void Erase(const std::string& table) {
    std::list<Entry> dropped;
    const std::scoped_lock lock(mutex_);
    auto next = index_.lower_bound({table, kNewest});
    while (next != index_.end() && next->first.first == table) Drop((next++)->second, dropped);
  }

 private:
  using Key = std::pair<std::string, int64_t>;
  struct Entry {
    Key key;
    StatePtr state;
    size_t bytes = 0;
    int64_t since = 0;  // the version from which it has followed commits
  };

  void Drop(std::list<Entry>::iterator entry, std::list<Entry>& dropped) {
    bytes_ -= entry->bytes;
    index_.erase(entry->key);
    dropped.splice(dropped.end(), entries_, entry);
  }

  std::mutex mutex_;
  std::list<Entry> entries_;  // the most recently used first
  std::map<Key, std::list<Entry>::iterator> index_;
  size_t bytes_ = 0;
};

StateCache& Cache() {
  // Never destroyed, as its states hold Arrow's memory, whose pool may be gone by then.
  static auto* const kCache = new StateCache();
  return *kCache;
}

bool IsSameLog(ObjectStore& store, const State& state) {
  if (state.version < 0) return true;
  const auto witness = store.Stat(JoinUrl(LogFolder(state.table), state.witness.name));
  if (!witness || witness->size != state.witness.size) return false;
  if (witness->tag == state.witness.tag) return true;
  return state.witness_fingerprint != Fingerprint() &&
         LoadCommitStart(store, state.table, state.version, *witness).fingerprint ==
             state.witness_fingerprint;
}

StatePtr ReplayLog(ObjectStore& store, const std::string& table, const Log& log, int64_t version) {
  const Snapshot snapshot(store, table, log.SegmentFor(version));
  return Replay(table, snapshot.definition().actions, snapshot.LoadEverything(),
                LoadCommitStart(store, table, version, *log.FindWitness(version)));
}

Error NoSuchVersion(const Log& log, int64_t version) {
  return Error(ErrorCode::kNotFound, "the table has no version {}", version)
      .WithHint(fmt::format("its log holds versions {} to {}", log.OldestReachable(), *log.Head()));
}

}  // namespace

std::optional<std::vector<CommitPtr>> LoadNewerCommits(ObjectStore& store, const State& state,
                                                       size_t limit) {
  std::vector<ObjectInfo> objects;
  const int64_t first = state.version + 1;
  while (auto object = store.Stat(CommitUrl(state.table, first + std::ssize(objects)))) {
    if (objects.size() == limit) return std::nullopt;
    objects.push_back(std::move(*object));
  }
  if (!objects.empty() && MayBeRenamedOver(state.table)) {
    AwaitRenames(state.table, state.version + std::ssize(objects));
    for (ObjectInfo& object : objects)
      object = store.Stat(JoinUrl(LogFolder(state.table), object.name)).value_or(object);
  }
  // Only now: a log is cleaned oldest first, so this shows that no probe missed a cleaned commit.
  if (!IsSameLog(store, state)) return std::nullopt;
  std::vector<CommitPtr> commits(objects.size());
  ParallelFor(commits.size(), store.RequestsPerCore(state.table), [&](size_t i, size_t) {
    commits[i] = std::make_shared<const Commit>(LoadCommit(
        store, state.table, first + static_cast<int64_t>(i), objects[i], Wanted::kEverything));
  });
  return commits;
}

void RememberNewest(const StatePtr& state) { Cache().Put(state, kNewest); }

void ForgetStates(const std::string& table) { Cache().Erase(table); }

StatePtr LoadNewestState(ObjectStore& store, const std::string& table) {
  const StatePtr known = Cache().Find(table, kNewest);
  const auto newer = known ? LoadNewerCommits(store, *known, kMaxFollowedCommits) : std::nullopt;
  StatePtr state;
  if (newer) {
    state = newer->empty() ? known : Advanced(*known, *newer);
  } else {
    const Log log = ListRecentLog(store, table);
    state = ReplayLog(store, table, log, log.Head().value());
    // The next call checks the last commit again, but would trust the ones before it.
    if (AwaitRenames(table, state->version)) return state;
  }
  if (state != known) RememberNewest(state);
  return state;
}

StatePtr LoadState(ObjectStore& store, const std::string& table, int64_t version) {
  for (const int64_t key : {kNewest, version}) {
    StatePtr known = Cache().Find(table, key);
    if (known && known->version == version && IsSameLog(store, *known)) return known;
  }
  Log log = ListLogFrom(store, table, 0);
  if (!log.Head()) log = ListRecentLog(store, table);  // which says that there is no table
  if (log.FindWitness(version) == nullptr) throw NoSuchVersion(log, version);
  try {
    log.SegmentFor(version);
  } catch (const Error&) {
    throw NoSuchVersion(log, version);
  }
  StatePtr state = ReplayLog(store, table, log, version);
  Cache().Put(state, version);
  return state;
}

}  // namespace tarn::delta
