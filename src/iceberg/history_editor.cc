#include "iceberg/history_editor.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "iceberg/rules.h"

namespace tarn::iceberg {
namespace {

constexpr int kSearchesBeforeIndexing = 16;

}  // namespace

HistoryEditor::HistoryEditor(TableMetadata& table)
    : table_(table),
      old_main_(MainSnapshotId()),
      old_count_(table.snapshots.size()),
      statistics_(table.statistics),
      partition_statistics_(table.partition_statistics),
      keys_(table.encryption_keys) {}

std::optional<int64_t> HistoryEditor::MainSnapshotId() const {
  const auto main = table_.refs.find(kMainBranch);
  return main == table_.refs.end() ? std::nullopt : std::optional(main->second.snapshot_id);
}

bool HistoryEditor::IsListed(int64_t snapshot_id) {
  if (added_.contains(snapshot_id)) return true;
  if (++searches_ < kSearchesBeforeIndexing) return table_.FindSnapshot(snapshot_id) != nullptr;
  if (searches_ == kSearchesBeforeIndexing) {
    for (size_t i = 0; i < old_count_; ++i) old_ids_.insert(table_.snapshots[i]->snapshot_id);
  }
  return old_ids_.contains(snapshot_id);
}

void HistoryEditor::AdvanceSequenceNumber(const Snapshot& snapshot) {
  const int64_t number = snapshot.sequence_number;
  if (table_.format_version == 1) {
    Require(number == 0, "Sequence number must be 0 in v1: {}", number);
    return;
  }
  // A snapshot without a parent holds only its own files, so an old number misorders nothing. Java
  // sends one when it retries the replacement of a table.
  if (number <= (snapshot.parent_snapshot_id ? table_.last_sequence_number : 0)) {
    throw Error(ErrorCode::kConflict,
                "Validation failed, please retry: Cannot add snapshot with sequence number {} "
                "older than last sequence number {}",
                number, table_.last_sequence_number);
  }
  table_.last_sequence_number = std::max(table_.last_sequence_number, number);
}

void HistoryEditor::AdvanceRowId(const Snapshot& snapshot) {
  if (table_.format_version < 3) return;
  Require(snapshot.first_row_id.has_value(), "Cannot add a snapshot: first-row-id is null");
  const int64_t first = *snapshot.first_row_id;
  if (first < table_.next_row_id) {
    throw Error(ErrorCode::kConflict,
                "Validation failed, please retry: Cannot add a snapshot, first-row-id is behind "
                "table next-row-id: {} < {}",
                first, table_.next_row_id);
  }
  Require(*snapshot.added_rows <= std::numeric_limits<int64_t>::max() - first,
          "'first-row-id' and 'added-rows' pass the highest row id");
  table_.next_row_id = first + *snapshot.added_rows;
}

bool HistoryEditor::Apply(const update::AddSnapshot& update) {
  const Snapshot& snapshot = update.snapshot;
  const int64_t id = snapshot.snapshot_id;
  CheckSnapshot(snapshot);
  Require(!snapshot.manifest_list.empty(), "snapshot {} needs a 'manifest-list'", id);
  Require(snapshot.summary.contains("operation"), "snapshot {} needs a summary's 'operation'", id);
  Require(!IsListed(id), "Snapshot already exists for id: {}", id);
  AdvanceSequenceNumber(snapshot);
  AdvanceRowId(snapshot);
  added_[id] = table_.snapshots.size();
  table_.snapshots.emplace_back(snapshot);
  return true;
}

bool HistoryEditor::Apply(const update::RemoveSnapshots& update) {
  const size_t count = removed_.size();
  for (const int64_t id : update.snapshot_ids) {
    if (IsListed(id)) removed_.insert(id);
  }
  return removed_.size() != count;
}

bool HistoryEditor::Apply(const update::SetSnapshotRef& update) {
  const int64_t id = update.ref.snapshot_id;
  CheckRef(update.name, update.ref);
  Require(IsListed(id) && !removed_.contains(id), "Cannot set {} to unknown snapshot: {}",
          update.name, id);
  const auto [entry, is_new] = table_.refs.emplace(update.name, update.ref);
  if (is_new) return true;
  // Writers drop the members that they do not know, each time that they move a branch.
  SnapshotRef ref = update.ref;
  if (ref.other_json.empty()) ref.other_json = entry->second.other_json;
  return std::exchange(entry->second, ref) != ref;
}

bool HistoryEditor::Apply(const update::RemoveSnapshotRef& update) {
  return table_.refs.erase(update.name) != 0;
}

bool HistoryEditor::Apply(const update::SetStatistics& update) {
  return std::exchange(statistics_.Open()[update.file.snapshot_id], update.file) != update.file;
}

bool HistoryEditor::Apply(const update::RemoveStatistics& update) {
  return statistics_.Open().erase(update.snapshot_id) != 0;
}

bool HistoryEditor::Apply(const update::SetPartitionStatistics& update) {
  const StatisticsFile& file = update.file;
  return std::exchange(partition_statistics_.Open()[file.snapshot_id], file) != file;
}

bool HistoryEditor::Apply(const update::RemovePartitionStatistics& update) {
  return partition_statistics_.Open().erase(update.snapshot_id) != 0;
}

bool HistoryEditor::Apply(const update::AddEncryptionKey& update) {
  return keys_.Open().emplace(update.key.key_id, update.key).second;
}

bool HistoryEditor::Apply(const update::RemoveEncryptionKey& update) {
  return keys_.Open().erase(update.key_id) != 0;
}

// Engines follow parents until there is none, so a cycle would hang them.
void HistoryEditor::CheckAdded() const {
  for (size_t i = 0; i < table_.snapshots.size(); ++i) {
    const Snapshot& snapshot = *table_.snapshots[i];
    const auto parent = added_.find(snapshot.parent_snapshot_id.value_or(-1));
    Require(parent == added_.end() || parent->second < i,
            "snapshot {} must be added after its parent", snapshot.snapshot_id);
  }
}

void HistoryEditor::EraseRemoved() {
  // Java drops such a reference, and with it a tag made while another writer chose what to expire.
  for (const auto& [name, ref] : table_.refs) {
    if (!removed_.contains(ref.snapshot_id)) continue;
    throw Error(ErrorCode::kConflict, "Cannot remove snapshot {}: {} '{}' is at it",
                ref.snapshot_id, ref.type, name)
        .WithHint(fmt::format("reload the table, or remove the {} in the same commit", ref.type));
  }
  const auto is_removed = [&](const auto& item) { return removed_.contains(item.snapshot_id); };
  std::erase_if(table_.snapshots, [&](const auto& snapshot) { return is_removed(*snapshot); });
  std::erase_if(table_.statistics, is_removed);
  std::erase_if(table_.partition_statistics, is_removed);
  // All before a gap goes too, or time travel into the gap would find the wrong snapshot.
  auto& log = table_.snapshot_log;
  log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), is_removed).base());
}

// A new snapshot is logged at its own time, unless its writer's clock is so far off that Java would
// refuse the log. A return to an old snapshot happens now.
void HistoryEditor::LogMain(int64_t snapshot_id) {
  auto& log = table_.snapshot_log;
  int64_t time_ms = table_.last_updated_ms;
  if (added_.contains(snapshot_id)) {
    const int64_t own_ms = table_.FindSnapshot(snapshot_id)->timestamp_ms;
    const int64_t previous_ms = log.empty() ? 0 : log.back().timestamp_ms;
    if (own_ms >= previous_ms - kClockSkewMs && own_ms <= time_ms + kClockSkewMs) time_ms = own_ms;
  }
  log.push_back({.timestamp_ms = time_ms, .snapshot_id = snapshot_id});
}

void HistoryEditor::Finish() {
  statistics_.Close();
  partition_statistics_.Close();
  keys_.Close();
  if (!added_.empty()) CheckAdded();
  if (!removed_.empty()) EraseRemoved();
  // Only the last snapshot of a commit was ever current.
  if (const auto main = MainSnapshotId(); main && main != old_main_) LogMain(*main);
}

}  // namespace tarn::iceberg
