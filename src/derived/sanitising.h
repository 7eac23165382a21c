// The work of sanitising one table for one effective policy.
#pragma once
#include <atomic>
#include <memory>
#include <span>
#include <stop_token>

#include "derived/bound_policy.h"
#include "derived/policy_folder.h"

namespace tarn::derived {

// Thrown when the effective policy is no longer the one that was begun with.
class PolicyChanged : public PolicyError {
 public:
  PolicyChanged()
      : PolicyError({ErrorCode::kUnavailable, "the policy changed while it was being applied"}) {}
};

// A value. Its calls block, and what they throw may hold raw values unless it is a PolicyError.
struct Sanitising {
  EffectivePolicies& policies;
  catalog::RelationName table;
  catalog::Policy policy;
  catalog::Principal reader;
  std::string key;  // of the effective policy
  std::shared_ptr<PolicyFolder> folder;
  std::atomic<int64_t>& files_sanitised;
  std::stop_token stop;

  table::SnapshotPtr Snapshot(const table::Snapshot& source) const;

  // `source` is the table as it would be served if it had no policy.
  catalog::ViewPtr View(const catalog::ViewPtr& source,
                        std::span<const int64_t> snapshot_ids) const;
  // Lists the ancestors of the current snapshot, newest first, for as long as that takes no
  // copying.
  void ListHistory(const catalog::ViewPtr& source, int most_snapshots) const;
};

// One id, or none for a table that has no snapshot.
std::vector<int64_t> CurrentSnapshotIds(const catalog::TableView& view);

// Differs whenever Sanitising::View would, under one effective policy.
std::string ViewKey(const catalog::TableView& source, std::span<const int64_t> snapshot_ids);

}  // namespace tarn::derived
