#include "table/iceberg_rebase.h"

#include <algorithm>
#include <set>
#include <span>

#include "iceberg/manifest_packing.h"
#include "table/iceberg_conflicts.h"
#include "table/iceberg_history.h"

namespace tarn::table {
namespace {

namespace update = iceberg::update;
using iceberg::EntryStatus;
using iceberg::TableMetadata;

template <typename T>
std::vector<T*> All(TableUpdates& updates) {
  std::vector<T*> found;
  for (iceberg::TableUpdate& one : updates) {
    if (T* wanted = std::get_if<T>(&one)) found.push_back(wanted);
  }
  return found;
}

// Whether these are appends, each on top of the one before, which move one branch to the last.
bool IsRunOfAppends(std::span<update::AddSnapshot* const> added,
                    std::span<update::SetSnapshotRef* const> moves) {
  if (added.empty() || moves.empty()) return false;
  std::optional<int64_t> last = added.front()->snapshot.parent_snapshot_id;
  std::set<int64_t> ids;
  for (const update::AddSnapshot* one : added) {
    const iceberg::Snapshot& append = one->snapshot;
    if (Lookup(append.summary, "operation") != "append" || !append.other_json.empty() || !last ||
        append.parent_snapshot_id != last) {
      return false;
    }
    last = append.snapshot_id;
    ids.insert(*last);
  }
  return moves.back()->ref.snapshot_id == last && std::ranges::all_of(moves, [&](const auto* move) {
           return move->name == moves.back()->name && ids.contains(move->ref.snapshot_id);
         });
}

// An append to another branch loses too, as all branches draw on one sequence of numbers.
bool LostOnlyToMaintenance(const TableMetadata& table, const iceberg::Snapshot& append,
                           int64_t head_id) {
  const auto same_rows = Lookup(table.FindSnapshot(head_id)->summary, kSameRowsKey);
  if (ParseInteger(same_rows.value_or("")) == append.parent_snapshot_id) return true;
  const auto since = CommitsBetween(table, append.parent_snapshot_id, head_id);
  if (!since || !std::ranges::all_of(*since, [](auto* one) { return IsMaintenance(*one); })) {
    return false;
  }
  return !since->empty() || std::ranges::any_of(table.snapshots, [&](const auto& one) {
    return one->sequence_number >= append.sequence_number && IsMaintenance(*one);
  });
}

int64_t CountLive(const IcebergFiles& files, const iceberg::Snapshot& snapshot) {
  int64_t count = 0;
  const ManifestListPtr list = files.LoadList(snapshot);
  for (const auto& file : *list) count += static_cast<int64_t>(iceberg::LiveEntryCount(file));
  return count;
}

// The files that a snapshot adds, by spec, and the manifests that hold their bytes.
struct Appended {
  std::map<int32_t, iceberg::EntryBatch> batches;
  std::vector<ManifestPtr> manifests;
};

// Nullopt if the snapshot does more than add data files.
std::optional<Appended> LoadAppended(const IcebergFiles& files, const iceberg::Snapshot& append,
                                     const iceberg::Snapshot* parent) {
  Appended appended;
  int64_t count = 0;
  const ManifestListPtr list = files.LoadList(append);
  for (const iceberg::ManifestFile& file : *list) {
    if (file.added_snapshot_id != append.snapshot_id) continue;
    for (iceberg::ManifestEntry entry :
         appended.manifests.emplace_back(files.Load(file))->entries()) {
      if (entry.snapshot_id != append.snapshot_id || entry.status == EntryStatus::kExisting)
        continue;
      if (entry.status == EntryStatus::kDeleted || entry.content != iceberg::FileContent::kData ||
          entry.sequence_number != append.sequence_number) {
        return std::nullopt;
      }
      entry.first_row_id.reset();
      appended.batches[file.partition_spec_id].entries.push_back(entry);
      ++count;
    }
  }
  if (parent != nullptr && CountLive(files, append) != CountLive(files, *parent) + count) {
    return std::nullopt;
  }
  return appended;
}

iceberg::Snapshot AppendAgain(const IcebergFiles& files, int64_t head_id, iceberg::Snapshot append,
                              Appended appended, int64_t now_ms) {
  NextSnapshot next(files, files.table.FindSnapshot(head_id), now_ms, append.snapshot_id);
  for (auto& [spec_id, batch] : appended.batches) {
    next.Add(iceberg::ManifestContent::kData, spec_id, std::move(batch));
  }
  std::erase_if(append.summary, [](const auto& member) {
    return member.first.starts_with("total-") || member.first.starts_with("manifests-");
  });
  iceberg::Snapshot again =
      std::get<update::AddSnapshot>(next.Finish(append.summary, true).front()).snapshot;
  again.schema_id = append.schema_id;
  return again;
}

}  // namespace

std::optional<iceberg::TableCommit> RebaseAppends(const IcebergFiles& files,
                                                  iceberg::TableCommit commit, int64_t now_ms) {
  const auto added = All<update::AddSnapshot>(commit.updates);
  const auto moves = All<update::SetSnapshotRef>(commit.updates);
  if (!IsRunOfAppends(added, moves)) return std::nullopt;
  const std::string& name = moves.back()->name;
  const auto branch = files.table.refs.find(name);
  if (branch == files.table.refs.end() || !files.table.FindSnapshot(branch->second.snapshot_id) ||
      !LostOnlyToMaintenance(files.table, added.front()->snapshot, branch->second.snapshot_id)) {
    return std::nullopt;
  }

  const std::optional<int64_t> seen_id = added.front()->snapshot.parent_snapshot_id;
  std::vector<Appended> appended;
  const iceberg::Snapshot* parent = files.table.FindSnapshot(seen_id.value_or(-1));
  for (const update::AddSnapshot* one : added) {
    std::optional<Appended> some = LoadAppended(files, one->snapshot, parent);
    if (!some) return std::nullopt;
    appended.push_back(*std::move(some));
    parent = &one->snapshot;
  }

  int64_t head_id = branch->second.snapshot_id;
  std::erase_if(commit.requirements, [&](const iceberg::TableRequirement& one) {
    const auto* at = std::get_if<iceberg::requirement::RefSnapshotId>(&one);
    return at != nullptr && at->ref == name && at->snapshot_id == seen_id;
  });
  commit.requirements.emplace_back(iceberg::requirement::RefSnapshotId{name, head_id});

  // Each append takes its sequence number and its row ids from the table as the last one left it.
  TableMetadata table = files.table;
  for (size_t i = 0; i < added.size(); ++i) {
    iceberg::Snapshot& append = added[i]->snapshot;
    append = AppendAgain({files.store, table, files.check_path}, head_id, append,
                         std::move(appended[i]), now_ms);
    head_id = append.snapshot_id;
    table.snapshots.emplace_back(append);
    table.last_sequence_number = append.sequence_number;
    table.next_row_id += append.added_rows.value_or(0);
    now_ms = append.timestamp_ms + 1;
  }
  return commit;
}

}  // namespace tarn::table
