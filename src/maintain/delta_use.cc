// What a vacuum does that is particular to Delta.
#include <algorithm>

#include "base/error.h"
#include "base/url.h"
#include "delta/log.h"
#include "maintain/expiry.h"
#include "maintain/file_use.h"
#include "table/delta_table.h"

namespace tarn::maintain {
namespace {

using table::Operation;

// A load may follow the log one commit at a time, and so stop short at a gap.
table::SnapshotPtr LoadWhole(const FileUse::Task& task) {
  const std::optional<int64_t> listed =
      delta::ListRecentLog(task.around.store, task.location).Head();
  table::SnapshotPtr head = task.table.Load();
  if (head->version() >= listed) return head;
  throw Error(ErrorCode::kCorrupt, "the log of {} has version {}, but lacks version {}",
              task.location, *listed, head->version().value_or(-1) + 1);
}

class DeltaUse final : public FileUse {
 public:
  explicit DeltaUse(const Task& task) : FileUse(task), task_(task), head_(LoadWhole(task)) {
    // The bare log judges the protocol alone, and not whether Tarn may commit.
    table::OpenDeltaTable(task.around.store, task.around.clock, task.location, {})
        ->CheckWritable(*head_, Operation::kVacuumStart);
    retention_ms = task.options.retention_ms ? *task.options.retention_ms : DefaultMs();
    const table::DeltaFileUse use = Read();
    for (const auto& [url, removed_ms] : use.removed_ms) {
      task.options.history ? released.Add(url) : needed.Add(url);
    }
    // Change data has no tombstones, and a checkpoint may have dropped some of the others'.
    if (task.options.history && retention_ms < kLongestWriteMs) {
      const table::DeltaFileUse recent =
          table::LoadDeltaFileUse(*head_, task.now_ms - kLongestWriteMs);
      for (const std::string& url : recent.needed) {
        if (!use.needed.contains(url)) released.Add(url);
      }
    }
    // Other tools keep an Iceberg view of the table here.
    const std::string views = JoinUrl(task.location, "metadata");
    for (const StoredFile& file : task.garbage.files()) {
      if (IsWithin(file.url, views)) needed.Add(file.url);
    }
  }

  int64_t Begin() override {
    const VacuumOptions& options = task_.options;
    noted_ = task_.around.writes_notes && options.history && !options.dry_run &&
             !(options.quiet && task_.garbage.files().empty());
    if (!noted_) return 0;
    const bool checks = LeastRetentionMs(head_->layout().properties) > 0;
    StringMap parameters = {{"defaultRetentionMillis", std::to_string(DefaultMs())},
                            {"retentionCheckEnabled", checks ? "true" : "false"}};
    if (options.retention_ms) parameters["specifiedRetentionMillis"] = std::to_string(retention_ms);
    const table::SnapshotPtr noted =
        Note(Operation::kVacuumStart, std::move(parameters),
             {{"numFilesToDelete", std::to_string(task_.garbage.files().size())}});
    if (noted->version() == *head_->version() + 1) head_ = noted;
    return 0;
  }

  // Only a RESTORE, or a hand-made commit, brings an old file back, but any commit may be one.
  bool Refresh() override {
    const table::SnapshotPtr head = task_.table.Load();
    if (head->version() == head_->version()) return false;
    head_ = head;
    Read();
    return true;
  }

  void End(std::span<const StoredFile> deleted) override {
    if (!noted_) return;
    Note(Operation::kVacuumEnd, {{"status", "COMPLETED"}},
         {{"numDeletedFiles", std::to_string(deleted.size())}});
  }

 private:
  int64_t DefaultMs() const { return DeltaRetentionMs(head_->layout().properties); }

  table::DeltaFileUse Read() {
    table::DeltaFileUse use = table::LoadDeltaFileUse(*head_, task_.now_ms - retention_ms);
    for (const std::string& url : use.needed) needed.AddWithTargets(url);
    return use;
  }

  table::SnapshotPtr Note(Operation operation, StringMap parameters, StringMap metrics) {
    const table::Change note{.operation = operation,
                             .user = task_.options.user,
                             .parameters = std::move(parameters),
                             .metrics = std::move(metrics)};
    return task_.table.Commit(*task_.table.Load(), note).snapshot;
  }

  const Task& task_;
  table::SnapshotPtr head_;
  bool noted_ = false;
};

}  // namespace

int64_t DeltaRetentionMs(const StringMap& properties) try {
  const auto text = Lookup(properties, "delta.deletedFileRetentionDuration");
  return std::max(LeastRetentionMs(properties), text ? ParseDurationMs(*text) : kSafeRetentionMs);
} catch (const Error& error) {
  throw error.In("the property delta.deletedFileRetentionDuration");
}

std::unique_ptr<FileUse> LoadDeltaUse(const FileUse::Task& task) {
  return std::make_unique<DeltaUse>(task);
}

}  // namespace tarn::maintain
