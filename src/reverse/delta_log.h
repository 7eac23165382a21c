// The _delta_log in an Iceberg table's folder. All progress is kept in it, so any number of
// processes may publish one table. Everything here blocks.
#pragma once
#include <functional>
#include <string>

#include "base/clock.h"
#include "base/error.h"
#include "delta/state.h"
#include "table/iceberg_table.h"

namespace tarn::reverse {

// Null if the folder has no Delta log.
delta::StatePtr FindLog(ObjectStore& store, const std::string& location);

// True if the log is open, and shows this version of the table.
bool IsCurrent(const delta::State& log, const iceberg::TableMetadata& table);

// The snapshot that the log shows, or -1 if that had none.
int64_t ConvertedSnapshotId(const delta::State& log);

struct Publication {
  ObjectStore& store;
  const Clock& clock;
  std::string location;
  // The table as it is at the time of the call, never from a cache. Null if it is not published.
  std::function<table::MetadataPtr()> load;
  table::PathCheck check_path;
  std::function<void()> check_running;  // called often, and throws to end the work
};

// Commits what the log lacks, and returns its state: null if the table is not published and has no
// log. The log of a table that is no longer published, or that Delta cannot express, is closed to
// readers; in the second case this then throws the cause.
delta::StatePtr Publish(const Publication& publication);

// Whether the same table would fail again, as it would not after a failure of storage.
bool Lasts(const Error& error);

// Throws kUnsupported for what can be told, without reading a data file, to have no equal in Delta.
// The files of `from`, which may be null, have passed before.
void CheckPublishable(ObjectStore& store, const iceberg::TableMetadata& table,
                      const iceberg::Snapshot* from, const table::PathCheck& check_path);

}  // namespace tarn::reverse
