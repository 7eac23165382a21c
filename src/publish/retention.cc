#include "publish/retention.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace tarn::publish {
namespace {

constexpr int64_t kLongestMs = 36'500 * kDayMs;

// VACUUM counts from the time in a remove action, which is somewhat before its commit.
int64_t SafeAgeMs(int64_t retention_ms) {
  retention_ms = std::clamp<int64_t>(retention_ms, 0, kLongestMs);
  return retention_ms - std::min(kHourMs, retention_ms / 8);
}

int64_t ParseSnapshotCount(std::string_view text) {
  const auto count = ParseInteger(Trim(text));
  if (count >= 1 && count <= kMostSnapshots) return *count;
  throw Error(ErrorCode::kInvalidArgument, "'{}' is not a number from 1 to {}", text,
              kMostSnapshots);
}

// A snapshot's files are safe until the retention has passed since the next one. Those that
// --history found were still there, however old, so they count from then.
int64_t ExpiryMs(const View& view, size_t position, const Retention& retention) {
  const int64_t replaced_ms = view.metadata.snapshots[position + 1]->timestamp_ms;
  return std::max(replaced_ms, view.history_ms.value_or(0)) + SafeAgeMs(retention.removed_files_ms);
}

void DropOldest(size_t count, iceberg::TableMetadata& metadata) {
  if (count == 0) return;
  const auto dropped = static_cast<ptrdiff_t>(count);
  metadata.snapshots.erase(metadata.snapshots.begin(), metadata.snapshots.begin() + dropped);
  std::erase_if(metadata.snapshot_log, [&](const iceberg::SnapshotLogEntry& entry) {
    return entry.timestamp_ms < metadata.snapshots[0]->timestamp_ms;
  });
  if (metadata.schemas.size() == 1) return;
  std::set<int32_t> used = {metadata.current_schema_id};
  for (const auto& snapshot : metadata.snapshots) used.insert(snapshot->schema_id.value_or(0));
  std::erase_if(metadata.schemas,
                [&](const auto& schema) { return !used.contains(schema->schema_id); });
}

}  // namespace

Retention ReadRetention(const StringMap& properties) {
  Retention retention;
  const auto read = [&](std::string_view key, int64_t (*parse)(std::string_view), int64_t& value) {
    try {
      if (const auto text = Lookup(properties, key)) value = std::min(parse(*text), kLongestMs);
    } catch (const Error& error) {
      retention.problem = fmt::format("the table property {} is ignored: {}", key, error.what());
    }
  };
  read("tarn.maxSnapshots", ParseSnapshotCount, retention.max_snapshots);
  read("tarn.gracePeriod", ParseDurationMs, retention.grace_ms);
  read("delta.deletedFileRetentionDuration", ParseDurationMs, retention.removed_files_ms);
  return retention;
}

int64_t SnapshotRoom(const View& view, int64_t now_ms) {
  const Retention retention = ReadRetention(view.metadata.properties);
  const bool history_lives =
      view.history_ms && now_ms < *view.history_ms + SafeAgeMs(retention.removed_files_ms);
  return std::max(retention.max_snapshots, history_lives ? view.history_snapshots : 0);
}

bool ExpireSnapshots(View& view, int64_t now_ms) {
  const Retention retention = ReadRetention(view.metadata.properties);
  const size_t total = view.metadata.snapshots.size();
  const size_t room = SnapshotRoom(view, now_ms);
  size_t count = total - std::min(total, room);
  while (count + 1 < total && ExpiryMs(view, count, retention) <= now_ms) ++count;
  DropOldest(count, view.metadata);
  return count > 0;
}

std::optional<int64_t> NextExpiryMs(const View& view) {
  if (view.metadata.snapshots.size() < 2) return std::nullopt;
  return ExpiryMs(view, 0, ReadRetention(view.metadata.properties));
}

void ExpireBeforeVacuum(View& view, int64_t retention_ms) {
  const auto& snapshots = view.metadata.snapshots;
  const int64_t cutoff_ms = snapshots.back()->timestamp_ms - SafeAgeMs(retention_ms);
  size_t last_removal = 0;
  for (size_t i = 0; i < snapshots.size() && snapshots[i]->timestamp_ms <= cutoff_ms; ++i) {
    if (Lookup(snapshots[i]->summary, "operation") != "append") last_removal = i;
  }
  DropOldest(last_removal, view.metadata);
}

void ExpireBeforeGap(View& view) {
  ExpireBeforeVacuum(view, 0);
  auto& log = view.metadata.snapshot_log;
  log.erase(log.begin(), log.end() - 1);
}

}  // namespace tarn::publish
