// Decides which adds of a log are live.
#pragma once
#include <cstdint>
#include <unordered_map>
#include <unordered_set>

#include "delta/actions.h"

namespace tarn::delta {

// It must see the log from the newest version to the oldest.
class Reconciler {
 public:
  // Calls `keep` with each of the batch's live adds.
  template <typename Keep>
  void Apply(const ActionBatch& batch, int64_t version, const Keep& keep) {
    for (const FileAction& add : batch.adds) {
      // The newest add of a path hides every older one, even if it was then removed.
      if (added_.insert(add.key).second && !RemovedAfter(add, version)) keep(add);
    }
    for (const FileAction& remove : batch.removes) removed_.emplace(remove.LogicalKey(), version);
  }

  // For an add that is older than all that was applied, as a checkpoint's are.
  bool Hides(const FileAction& add) const {
    return added_.contains(add.key) || RemovedAfter(add, -1);
  }

 private:
  // Order within a commit means nothing, so a remove never cancels an add of its own version.
  bool RemovedAfter(const FileAction& add, int64_t version) const {
    if (removed_.empty()) return false;
    const auto found = removed_.find(add.LogicalKey());
    return found != removed_.end() && found->second > version;
  }

  std::unordered_set<Fingerprint> added_;
  std::unordered_map<Fingerprint, int64_t> removed_;
};

}  // namespace tarn::delta
