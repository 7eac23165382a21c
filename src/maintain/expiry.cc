#include "maintain/expiry.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "base/error.h"

namespace tarn::maintain {
namespace {

using iceberg::TableMetadata;

constexpr int64_t kForever = std::numeric_limits<int64_t>::max();

int64_t Setting(const TableMetadata& table, std::string_view name, int64_t fallback) {
  const std::string key = fmt::format("history.expire.{}", name);
  const auto text = Lookup(table.properties, key);
  const int64_t number = text ? ParseInteger(Trim(*text)).value_or(-1) : fallback;
  if (number >= 0) return number;
  throw Error(ErrorCode::kInvalidArgument, "the property {} is not a whole number from 0 up", key)
      .WithHint("mend it with ALTER TABLE ... SET TBLPROPERTIES");
}

struct Node {
  const iceberg::Snapshot* snapshot = nullptr;
  int64_t ended_ms = 0;
  bool on_branch = false;
  bool retained = false;
};

class History {
 public:
  History(const TableMetadata& table, int64_t now_ms) : now_ms_(now_ms) {
    for (const auto& snapshot : table.snapshots) {
      nodes_[snapshot->snapshot_id] = {&*snapshot, snapshot->timestamp_ms};
    }
    for (const auto& snapshot : table.snapshots) {
      End(snapshot->parent_snapshot_id, snapshot->timestamp_ms);
    }
    const auto& log = table.snapshot_log;
    for (size_t i = 1; i < log.size(); ++i) End(log[i - 1].snapshot_id, log[i].timestamp_ms);
  }

  Node* Find(std::optional<int64_t> id) {
    const auto found = id ? nodes_.find(*id) : nodes_.end();
    return found == nodes_.end() ? nullptr : &found->second;
  }

  // A writer's clock may be ahead, which must not keep a snapshot from a retention of zero.
  bool IsYoung(int64_t time_ms, int64_t max_age_ms) const {
    return max_age_ms > 0 && now_ms_ - time_ms < max_age_ms;
  }

  void RetainBranch(int64_t head, int64_t max_age_ms, int64_t min_snapshots) {
    int64_t count = 0;
    for (Node* node = Find(head); node != nullptr && count < std::ssize(nodes_);
         node = Find(node->snapshot->parent_snapshot_id)) {
      node->on_branch = true;
      node->retained |= count++ < min_snapshots || IsYoung(node->ended_ms, max_age_ms);
    }
  }

  // One on no branch was staged, rolled back or replaced, and has the table's own retention.
  std::map<int64_t, int64_t> Expired(int64_t max_age_ms) const {
    std::map<int64_t, int64_t> expired;
    for (const auto& [id, node] : nodes_) {
      if (node.retained || (!node.on_branch && IsYoung(node.ended_ms, max_age_ms))) continue;
      expired[id] = node.ended_ms;
    }
    return expired;
  }

 private:
  void End(std::optional<int64_t> id, int64_t time_ms) {
    if (Node* node = Find(id)) node->ended_ms = std::max(node->ended_ms, time_ms);
  }

  int64_t now_ms_;
  std::unordered_map<int64_t, Node> nodes_;
};

}  // namespace

int64_t LeastRetentionMs(const StringMap& properties) {
  const bool allows =
      AsciiLower(Lookup(properties, kShortRetentionProperty).value_or("")) == "true";
  return allows ? 0 : kSafeRetentionMs;
}

bool MayDeleteFiles(const StringMap& properties) {
  return AsciiLower(Lookup(properties, "gc.enabled").value_or("true")) == "true";
}

int64_t SnapshotRetentionMs(const TableMetadata& table, const ExpiryPolicy& policy) {
  return std::max(LeastRetentionMs(table.properties),
                  policy.max_age_ms ? *policy.max_age_ms
                                    : Setting(table, "max-snapshot-age-ms", kSafeRetentionMs));
}

Expiry PlanExpiry(const TableMetadata& table, const ExpiryPolicy& policy, int64_t now_ms) {
  const int64_t least_ms = LeastRetentionMs(table.properties);
  const int64_t max_age_ms = SnapshotRetentionMs(table, policy);
  const int64_t max_ref_age_ms = Setting(table, "max-ref-age-ms", kForever);
  const int64_t min_snapshots =
      policy.min_snapshots.value_or(Setting(table, "min-snapshots-to-keep", 1));
  History history(table, now_ms);
  Expiry expiry;
  for (const auto& [name, ref] : table.refs) {
    Node* head = history.Find(ref.snapshot_id);
    if (head == nullptr) {
      throw Error(ErrorCode::kCorrupt, "the {} '{}' names a snapshot that the table lacks",
                  ref.type, name);
    }
    const int64_t life_ms = std::max(least_ms, ref.max_ref_age_ms.value_or(max_ref_age_ms));
    if (name != iceberg::kMainBranch && !history.IsYoung(head->snapshot->timestamp_ms, life_ms)) {
      expiry.refs.push_back(name);
      continue;
    }
    head->retained = true;
    if (ref.type != "branch") continue;
    history.RetainBranch(ref.snapshot_id,
                         std::max(least_ms, ref.max_snapshot_age_ms.value_or(max_age_ms)),
                         ref.min_snapshots_to_keep ? *ref.min_snapshots_to_keep : min_snapshots);
  }
  expiry.snapshots = history.Expired(max_age_ms);
  return expiry;
}

iceberg::TableCommit Expiry::ToCommit(const TableMetadata& table) const {
  iceberg::TableCommit commit{.requirements = {iceberg::requirement::TableUuid{table.table_uuid}}};
  for (const std::string& name : refs) {
    commit.requirements.emplace_back(
        iceberg::requirement::RefSnapshotId{name, table.refs.at(name).snapshot_id});
    commit.updates.emplace_back(iceberg::update::RemoveSnapshotRef{name});
  }
  iceberg::update::RemoveSnapshots removal;
  for (const auto& [id, ended_ms] : snapshots) removal.snapshot_ids.push_back(id);
  if (!snapshots.empty()) commit.updates.emplace_back(std::move(removal));
  return commit;
}

}  // namespace tarn::maintain
