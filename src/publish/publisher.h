// Keeps one Delta table's Iceberg view current.
#pragma once
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "iceberg/table_metadata.h"
#include "storage/object_store.h"

namespace tarn::publish {

inline constexpr int64_t kDefaultCopyLimit = int64_t{10} << 30;

// Properties of the published table, and of each snapshot's summary, as UniForm names them.
inline constexpr std::string_view kDeltaVersionProperty = "delta-version";
inline constexpr std::string_view kDeltaTimestampProperty = "delta-timestamp";

struct Progress {
  std::string_view activity;  // such as "publishing files"
  int64_t done = 0;
  int64_t total = 0;  // an estimate
};

struct Options {
  // The Delta table's root, as a stored-form URL. If a link gives a local folder several paths,
  // the view keeps the one under which it was first published.
  std::string table;
  std::string output;  // replaces <table>/_iceberg, unless empty
  // Absent: the published version, or for a first publication the lowest that can hold the table.
  std::optional<int> format_version;
  int64_t copy_limit = kDefaultCopyLimit;
  // Also publish the earlier versions that Delta still retains.
  bool history = false;
  // The zone of timestamp partition values that name none. Empty: the table property
  // tarn.partitionTimeZone, or else UTC.
  std::string partition_time_zone;
  // Whoever writes a log can name any path in it. If this is set, a path outside the table is read
  // or published only where it returns true.
  std::function<bool(std::string_view url)> may_read_outside;
  // Called with the table's properties at each version that changes its definition.
  std::function<void(const StringMap& properties)> on_properties;
  // Called from any thread, one call at a time. It may throw, which abandons the work cleanly.
  std::function<void(const Progress&)> on_progress;
};

// A published state of the table. The Delta table's own "delta.*" and "tarn.*" properties are
// among the metadata's.
struct Publication {
  std::string metadata_location;
  iceberg::TableMetadata metadata;
  int64_t delta_version = 0;
  int64_t delta_timestamp_ms = 0;
  int64_t data_files = 0;
  int64_t delete_files = 0;
  int64_t copied_files = 0;  // the data files that are repaired copies
  int64_t copied_bytes = 0;
  // The other Delta tables in which some of its files lie, as a shallow clone's do.
  std::vector<std::string> sources;
  // What a reader of this table should know: those that still hold, and those of this run.
  std::vector<std::string> warnings;
};

// How far the Iceberg view is behind the Delta log.
struct Backlog {
  // When the oldest unpublished commit was made. Absent if the log no longer continues from the
  // published version, or nothing is published yet.
  std::optional<int64_t> since_ms;
};

// What a sync would publish, or the Error with which it would refuse. Reads as much as a sync
// does, and writes nothing. A repaired copy is taken to be as large as its source.
Publication Preview(ObjectStore& store, const Clock& clock, Options options);

// All progress is kept in storage, so any number of publishers, in any processes, may work on one
// table. One that lives on remembers the table's manifests, which makes its next Sync cheaper.
class Publisher {
 public:
  Publisher(ObjectStore& store, const Clock& clock, Options options);

  // Publishes every Delta commit made before the call, and returns the result: the same pointer as
  // last time if nothing changed. On failure the last good view stays readable, and commits before
  // the one at fault are published. Not to be called while another Sync or Tidy runs.
  //
  // `on_current` is called as soon as Last() is that result, before version-hint.text has moved.
  std::shared_ptr<const Publication> Sync(const std::function<void()>& on_current = {});

  // Expires snapshots that have aged, and deletes the copies of vacuumed files and Tarn's own
  // unreferenced files. Call it after Sync. Returns when it is next worth calling if no commit
  // comes, or nullopt for never. Not to be called while another Sync or Tidy runs.
  std::optional<int64_t> Tidy();

  // Makes Last() the newest publication in storage, and writes nothing. Not to be called while a
  // Sync or Tidy runs, nor is the next.
  void Recall();
  // Deletes the view with its repaired copies, unless the folder is not this table's.
  void Discard();

  // The newest publication that this publisher has written or read, even in a Sync that then
  // failed; null if none. Safe at any time, and reads nothing.
  std::shared_ptr<const Publication> Last() const;

  // Returns nullopt if Last() is the Delta log's head, in two requests. With `check_output`, one
  // more makes sure that its metadata file is still there. Safe at any time.
  std::optional<Backlog> FindBacklog(bool check_output) const;

 private:
  friend Publication Preview(ObjectStore& store, const Clock& clock, Options options);
  Publisher(ObjectStore& store, const Clock& clock, Options options, bool preview);

  class State;
  std::atomic<std::shared_ptr<State>> state_;
};

}  // namespace tarn::publish
