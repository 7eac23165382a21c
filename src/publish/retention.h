// Which of a view's snapshots to keep. No I/O.
#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"
#include "publish/view.h"

namespace tarn::publish {

inline constexpr int64_t kMostSnapshots = 10'000;

struct Retention {
  int64_t max_snapshots = 200;
  // How long Delta keeps a removed file from VACUUM.
  int64_t removed_files_ms = 7 * kDayMs;
  // How long a file that the view no longer references stays, for readers that are running.
  int64_t grace_ms = kHourMs;
  std::string problem;  // a property that could not be read, and so has its default
};

Retention ReadRetention(const StringMap& properties);

// How many snapshots the view may hold: more than usual while those that --history found live.
int64_t SnapshotRoom(const View& view, int64_t now_ms);

// Drops the snapshots that are too many or too old, and returns whether there were any.
bool ExpireSnapshots(View& view, int64_t now_ms);

// When the oldest snapshot will be too old; nullopt if it is the current one.
std::optional<int64_t> NextExpiryMs(const View& view);

// Drops the snapshots whose files a VACUUM that starts at the current snapshot may delete.
void ExpireBeforeVacuum(View& view, int64_t retention_ms);

// For a current snapshot that follows versions with none. One of those may have been a VACUUM, and
// a reader that asks for their time must not get an earlier version's rows.
void ExpireBeforeGap(View& view);

}  // namespace tarn::publish
