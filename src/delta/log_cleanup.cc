#include "delta/log_cleanup.h"

#include <algorithm>
#include <set>

#include "base/clock.h"
#include "base/url.h"
#include "delta/history.h"
#include "delta/log.h"
#include "schema/value_text.h"

namespace tarn::delta {
namespace {

constexpr int64_t kDefaultRetentionMs = 30 * kDayMs;
// A log that may be longer than this is not listed at every checkpoint.
constexpr int64_t kShortLog = 1000;
// So that one commit does not wait for a whole backlog.
constexpr size_t kMaxDeletions = 100'000;

int64_t Midnight(int64_t ms) { return FloorDivide(ms, kDayMs) * kDayMs; }

// Hadoop keeps a checksum of each local file in ".NAME.crc".
bool IsBefore(std::string_view name, int64_t version) {
  if (name.starts_with('.')) name.remove_prefix(1);
  const auto own = name.find('.') == 20 ? ParseInteger(name.substr(0, 20)) : std::nullopt;
  return own && (*own < version || (*own == version && name.ends_with(".compacted.json")));
}

void CleanSidecars(ObjectStore& store, const std::string& table, int64_t now_ms) {
  const std::string folder = JoinUrl(LogFolder(table), "_sidecars");
  const std::vector<ObjectInfo> sidecars = store.List(folder, "");
  if (sidecars.empty()) return;
  std::set<std::string> needed;
  // One at a time, as a version can have several checkpoints.
  for (const ObjectInfo& file : store.List(LogFolder(table), "")) {
    const Log alone({file});
    if (!alone.HasCheckpoint()) continue;
    const Snapshot snapshot(store, table, alone.SegmentFor(*alone.Head()));
    for (const Sidecar& sidecar : snapshot.sidecars()) needed.insert(sidecar.url);
  }
  for (const ObjectInfo& sidecar : sidecars) {
    const std::string url = JoinUrl(folder, sidecar.name);
    // A young one may belong to a checkpoint that is still being written.
    if (sidecar.name.ends_with(".parquet") && !needed.contains(url) &&
        sidecar.modified_ms < Midnight(now_ms) - kDayMs) {
      store.Delete(url);
    }
  }
}

}  // namespace

void CleanLog(ObjectStore& store, const State& newest, int64_t last_cleaned, int64_t now_ms) {
  const Shape& shape = *newest.shape;
  const std::string& table = newest.table;
  const auto enabled = Lookup(shape.definition.configuration, "delta.enableExpiredLogCleanup");
  if (enabled && AsciiLower(*enabled) != "true") return;
  const int64_t retention_ms = shape.RetentionMs("delta.logRetentionDuration", kDefaultRetentionMs);
  const int64_t cutoff_ms = Midnight(now_ms - retention_ms);
  if (newest.version > kShortLog) {
    const auto last = store.Stat(CommitUrl(table, last_cleaned));
    if (last && Midnight(last->modified_ms - retention_ms) == cutoff_ms) return;
  }
  const std::vector<ObjectInfo> files = store.List(LogFolder(table), "");
  const Log log(files);
  const std::optional<int64_t> cutoff_version = FindVersionAt(store, newest, log, cutoff_ms);
  const auto after = log.checkpoints().upper_bound(cutoff_version.value_or(-1));
  if (after == log.checkpoints().begin()) return;
  const int64_t kept = std::prev(after)->first;
  // Such a history may only go all at once.
  if (kept < shape.Integer("delta.requireCheckpointProtectionBeforeVersion", 0)) return;
  if (log.commits().begin()->first >= kept) return;
  // Throws if the checkpoint that is to stand for all the rest cannot be opened.
  const Snapshot survivor(store, table, log.SegmentFor(kept));

  // Oldest first, which LoadNewerCommits relies on.
  size_t deleted = 0;
  for (const ObjectInfo& file : files) {
    if (file.is_folder || !IsBefore(file.name, kept)) continue;
    if (++deleted > kMaxDeletions) return;
    store.Delete(JoinUrl(LogFolder(table), file.name));
  }
  CleanSidecars(store, table, now_ms);
}

}  // namespace tarn::delta
