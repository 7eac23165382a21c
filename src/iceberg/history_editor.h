// Applies a commit's updates to a table's snapshots, branches and tags, and to the statistics and
// keys that come and go with snapshots. Java sends one update for each snapshot that it expires, so
// no update may cost a pass over the history.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "iceberg/update.h"

namespace tarn::iceberg {

// Stands in for a list while it is edited by key. A list that is never opened costs nothing.
template <typename T, typename Key, Key T::* kKey>
class ListByKey {
 public:
  explicit ListByKey(std::vector<T>& list) : list_(list) {}

  std::map<Key, T>& Open() {
    for (T& item : list_) by_key_.emplace(Key(item.*kKey), std::move(item));
    list_.clear();
    return by_key_;
  }

  void Close() {
    for (auto& [key, item] : by_key_) list_.push_back(std::move(item));
  }

 private:
  std::vector<T>& list_;
  std::map<Key, T> by_key_;
};

class HistoryEditor {
 public:
  explicit HistoryEditor(TableMetadata& table);

  // Each returns true if it changed the table.
  bool Apply(const update::AddSnapshot& update);
  bool Apply(const update::RemoveSnapshots& update);
  bool Apply(const update::SetSnapshotRef& update);
  bool Apply(const update::RemoveSnapshotRef& update);
  bool Apply(const update::SetStatistics& update);
  bool Apply(const update::RemoveStatistics& update);
  bool Apply(const update::SetPartitionStatistics& update);
  bool Apply(const update::RemovePartitionStatistics& update);
  bool Apply(const update::AddEncryptionKey& update);
  bool Apply(const update::RemoveEncryptionKey& update);

  // Completes the table, whose `last_updated_ms` must be the time of this commit.
  void Finish();

 private:
  using Statistics = ListByKey<StatisticsFile, int64_t, &StatisticsFile::snapshot_id>;

  std::optional<int64_t> MainSnapshotId() const;
  // True also of a snapshot that this commit removes.
  bool IsListed(int64_t snapshot_id);
  void AdvanceSequenceNumber(const Snapshot& snapshot);
  void AdvanceRowId(const Snapshot& snapshot);
  void CheckAdded() const;
  void EraseRemoved();
  void LogMain(int64_t snapshot_id);

  TableMetadata& table_;
  const std::optional<int64_t> old_main_;
  const size_t old_count_;
  std::unordered_map<int64_t, size_t> added_;  // with their places in the table's snapshots
  std::unordered_set<int64_t> removed_;
  std::unordered_set<int64_t> old_ids_;  // filled once searches have cost as much
  int searches_ = 0;
  Statistics statistics_;
  Statistics partition_statistics_;
  ListByKey<EncryptedKey, std::string, &EncryptedKey::key_id> keys_;
};

}  // namespace tarn::iceberg
