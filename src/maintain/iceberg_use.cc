// What a vacuum does that is particular to Iceberg.
#include <algorithm>

#include "base/error.h"
#include "base/url.h"
#include "maintain/expiry.h"
#include "maintain/file_use.h"
#include "maintain/reachable.h"
#include "table/iceberg_table.h"

namespace tarn::maintain {
namespace {

using iceberg::TableMetadata;
using Snapshots = std::vector<const iceberg::Snapshot*>;

// The version in "00042-uuid.metadata.json" or "v42.metadata.json".
std::optional<int64_t> MetadataNumber(std::string_view url) {
  std::string_view name = BaseName(url);
  if (name.find(".metadata.json") == std::string_view::npos) return std::nullopt;
  if (name.starts_with('v')) name.remove_prefix(1);
  return ParseInteger(name.substr(0, name.find_first_of("-.")));
}

class IcebergUse final : public FileUse {
 public:
  explicit IcebergUse(const Task& task)
      : FileUse(task),
        task_(task),
        table_(dynamic_cast<table::IcebergTable&>(task.table)),
        current_file_(task.around.metadata_location()),
        metadata_(table_.LoadMetadata()),
        walk_(task.around.store, task.location, std::bind_front(&IcebergUse::CheckPath, this),
              task.options.stop) {
    const ExpiryPolicy policy{task.options.retention_ms, task.options.min_snapshots};
    retention_ms = SnapshotRetentionMs(*metadata_, policy);
    CheckSoleOwner();
    if (task.options.history) expiry_ = PlanExpiry(*metadata_, policy, task.now_ms);
    needed.AddWithTargets(current_file_);
    Retain(*metadata_, expiry_);
    Release();
  }

  // Only what is due both then and now goes, so nothing goes that was not judged above.
  int64_t Begin() override {
    if (task_.options.dry_run || (expiry_.snapshots.empty() && expiry_.refs.empty())) {
      return std::ssize(expiry_.snapshots);
    }
    Expiry now;
    table_.CommitMetadata([&](const TableMetadata& current) {
      CheckSameTable(current);
      now = PlanExpiry(current, {task_.options.retention_ms, task_.options.min_snapshots},
                       task_.now_ms);
      std::erase_if(now.snapshots,
                    [&](auto& one) { return !expiry_.snapshots.contains(one.first); });
      return now.ToCommit(current);
    });
    return std::ssize(now.snapshots);
  }

  bool Refresh() override {
    const table::MetadataPtr current = table_.LoadMetadata();
    if (current == refreshed_) return false;
    CheckSameTable(*current);
    refreshed_ = current;
    Retain(*current, {});
    return true;
  }

 private:
  void CheckPath(std::string_view url) const {
    const auto holds = [&](const std::string& folder) { return IsWithin(url, folder); };
    if (holds(task_.location) || std::ranges::any_of(task_.around.other_folders, holds)) return;
    task_.around.check_path(url);
  }

  void CheckSameTable(const TableMetadata& current) const {
    if (current.table_uuid == metadata_->table_uuid) return;
    throw Error(ErrorCode::kConflict, "the table at {} has been replaced", task_.location);
  }

  void CheckSoleOwner() const {
    const auto refuse = [&](std::string_view sign, std::string hint) {
      throw Error(ErrorCode::kUnsupported, "another table may share the files at {}: {}",
                  task_.location, sign)
          .WithHint(std::move(hint));
    };
    if (!MayDeleteFiles(metadata_->properties)) {
      refuse("its property gc.enabled is not true", "unset that property, if none does");
    }
    if (task_.garbage.HasFolder("_delta_log") && !task_.around.owns_delta_log()) {
      refuse("the folder holds a Delta log", "vacuum the Delta table instead");
    }
    const std::optional<int64_t> current = MetadataNumber(current_file_);
    if (!task_.around.is_external || !task_.options.orphans || !current) return;
    for (const StoredFile& file : task_.garbage.files()) {
      if (file.modified_ms < task_.now_ms - kHourMs && MetadataNumber(file.url) > current) {
        refuse(fmt::format("{} is newer than its current metadata", file.url),
               "register that file if another catalog wrote it, or else delete it");
      }
    }
  }

  void Retain(const TableMetadata& table, const Expiry& expiry) {
    Snapshots retained;
    for (const auto& snapshot : table.snapshots) {
      if (!expiry.snapshots.contains(snapshot->snapshot_id)) retained.push_back(&*snapshot);
    }
    walk_.Walk(retained, [&](std::string_view path, Reach reach) {
      reach == Reach::kRemovedFile ? released.Add(path) : needed.AddWithTargets(path);
    });
    for (const auto* files : {&table.statistics, &table.partition_statistics}) {
      for (const iceberg::StatisticsFile& file : *files) {
        const bool goes = expiry.snapshots.contains(file.snapshot_id);
        goes ? released.Add(file.path) : needed.AddWithTargets(file.path);
      }
    }
    for (const auto& entry : table.metadata_log) needed.AddWithTargets(entry.metadata_file);
  }

  // A write reads the manifests of the snapshot that it started from when it commits, so those of
  // one that was superseded lately stay, to go later as orphans. This walk is a copy, since the
  // first must read whole any snapshot that escapes expiry after all.
  void Release() {
    ManifestWalk walk = walk_;
    for (const bool is_recent : {true, false}) {
      Snapshots expired;
      for (const auto& snapshot : metadata_->snapshots) {
        const auto found = expiry_.snapshots.find(snapshot->snapshot_id);
        if (found == expiry_.snapshots.end()) continue;
        if (is_recent == (found->second > task_.now_ms - kLongestWriteMs)) {
          expired.push_back(&*snapshot);
        }
      }
      const auto visit = [&](std::string_view path, Reach reach) {
        (is_recent && reach == Reach::kManifest ? needed : released).Add(path);
      };
      walk.Walk(expired, visit, /*skips_damage=*/true);
    }
  }

  const Task& task_;
  table::IcebergTable& table_;
  const std::string current_file_;  // that of `metadata_`, or an earlier one
  const table::MetadataPtr metadata_;
  table::MetadataPtr refreshed_;
  ManifestWalk walk_;
  Expiry expiry_;
};

}  // namespace

std::unique_ptr<FileUse> LoadIcebergUse(const FileUse::Task& task) {
  return std::make_unique<IcebergUse>(task);
}

}  // namespace tarn::maintain
