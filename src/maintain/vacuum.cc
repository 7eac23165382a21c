#include "maintain/vacuum.h"

#include <algorithm>

#include "base/error.h"
#include "base/url.h"
#include "maintain/expiry.h"
#include "maintain/file_use.h"
#include "table/deletion_lock.h"

namespace tarn::maintain {
namespace {

void CheckRetention(const table::Layout& layout, const VacuumOptions& options) {
  if (!options.retention_ms || *options.retention_ms >= LeastRetentionMs(layout.properties)) return;
  throw Error(ErrorCode::kInvalidArgument,
              "a retention under 7 days (168 hours) may delete files that running queries and time "
              "travel need")
      .WithHint(fmt::format("if none does, first run ALTER TABLE ... SET TBLPROPERTIES ('{}' = "
                            "'true')",
                            kShortRetentionProperty));
}

void BeforeDeleting(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    throw error.In("nothing was deleted");
  }
}

}  // namespace

Vacuumed Vacuum(table::Table& table, const Surroundings& around, const VacuumOptions& options) {
  const table::Layout layout = table.Load()->layout();
  CheckRetention(layout, options);
  const table::DeletionLock lock(layout.location);
  const int64_t now_ms = around.clock.NowMs();
  Garbage garbage(around.store, layout.location, around.other_folders, options.stop);
  const FileUse::Task task{table, around, options, garbage, layout.location, now_ms};
  Vacuumed result{.location = layout.location};
  std::unique_ptr<FileUse> use;
  BeforeDeleting([&] {
    use = layout.format == table::Format::kDelta ? LoadDeltaUse(task) : LoadIcebergUse(task);
    const int64_t old_ms = now_ms - std::max(use->retention_ms, kLongestWriteMs);
    garbage.Narrow(use->released, options.orphans ? std::optional(old_ms) : std::nullopt);
    garbage.Spare(use->needed);
    result.expired_snapshots = use->Begin();
    const size_t due = garbage.files().size();
    if (due > 0 && around.spare_shared) around.spare_shared(garbage);
    result.held_files = static_cast<int64_t>(due - garbage.files().size());
  });
  if (options.dry_run) {
    result.files = garbage.files();
  } else {
    result.files = garbage.Delete([&] {
      if (use->Refresh()) garbage.Spare(use->needed);
    });
    use->End(result.files);
  }
  std::ranges::sort(result.files, {}, &StoredFile::url);
  for (const StoredFile& file : result.files) result.bytes += file.size;
  return result;
}

}  // namespace tarn::maintain
