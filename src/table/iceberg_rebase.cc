#include "table/iceberg_rebase.h"

#include <algorithm>

#include "iceberg/manifest_packing.h"
#include "table/iceberg_conflicts.h"
#include "table/iceberg_history.h"

namespace tarn::table {
namespace {

namespace update = iceberg::update;
using iceberg::EntryStatus;
using iceberg::TableMetadata;

// Null unless there is just one.
template <typename T>
T* Only(TableUpdates& updates) {
  const auto holds = [](const auto& one) { return std::holds_alternative<T>(one); };
  if (std::ranges::count_if(updates, holds) != 1) return nullptr;
  return &std::get<T>(*std::ranges::find_if(updates, holds));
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
std::optional<Appended> LoadAppended(const IcebergFiles& files, const iceberg::Snapshot& append) {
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
  const iceberg::Snapshot* parent =
      files.table.FindSnapshot(append.parent_snapshot_id.value_or(-1));
  if (parent != nullptr && CountLive(files, append) != CountLive(files, *parent) + count) {
    return std::nullopt;
  }
  return appended;
}

}  // namespace

std::optional<iceberg::TableCommit> RebaseAppend(const IcebergFiles& files,
                                                 iceberg::TableCommit commit, int64_t now_ms) {
  auto* const added = Only<update::AddSnapshot>(commit.updates);
  const auto* const moved = Only<update::SetSnapshotRef>(commit.updates);
  if (added == nullptr || moved == nullptr) return std::nullopt;
  iceberg::Snapshot& append = added->snapshot;
  const auto branch = files.table.refs.find(moved->name);
  if (Lookup(append.summary, "operation") != "append" || !append.parent_snapshot_id ||
      !append.other_json.empty() || moved->ref.snapshot_id != append.snapshot_id ||
      branch == files.table.refs.end() || !files.table.FindSnapshot(branch->second.snapshot_id) ||
      !LostOnlyToMaintenance(files.table, append, branch->second.snapshot_id)) {
    return std::nullopt;
  }
  std::optional<Appended> appended = LoadAppended(files, append);
  if (!appended) return std::nullopt;

  const int64_t head_id = branch->second.snapshot_id;
  std::erase_if(commit.requirements, [&](const iceberg::TableRequirement& one) {
    const auto* at = std::get_if<iceberg::requirement::RefSnapshotId>(&one);
    return at != nullptr && at->ref == moved->name && at->snapshot_id == append.parent_snapshot_id;
  });
  commit.requirements.emplace_back(iceberg::requirement::RefSnapshotId{moved->name, head_id});

  NextSnapshot next(files, files.table.FindSnapshot(head_id), now_ms, append.snapshot_id);
  for (auto& [spec_id, batch] : appended->batches) {
    next.Add(iceberg::ManifestContent::kData, spec_id, std::move(batch));
  }
  std::erase_if(append.summary, [](const auto& member) {
    return member.first.starts_with("total-") || member.first.starts_with("manifests-");
  });
  const std::optional<int32_t> schema_id = append.schema_id;
  append = std::get<update::AddSnapshot>(next.Finish(append.summary, true).front()).snapshot;
  append.schema_id = schema_id;
  return commit;
}

}  // namespace tarn::table
