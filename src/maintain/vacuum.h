// Deletes the files that a table no longer needs. docs/vacuum.md has the rules.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/clock.h"
#include "maintain/garbage.h"
#include "table/table.h"

namespace tarn::maintain {

// No write is taken to last longer, whatever the retention. Iceberg Java has the same floor.
inline constexpr int64_t kLongestWriteMs = kDayMs;

struct VacuumOptions {
  std::optional<int64_t> retention_ms;   // the table's own, if absent
  std::optional<int64_t> min_snapshots;  // on each Iceberg branch
  bool history = true;                   // what only versions older than the retention need
  bool orphans = true;                   // what no version names
  bool dry_run = false;
  bool quiet = false;  // a Delta table's history gets no note unless there is something to delete
  std::string user;
  std::stop_token stop;
};

struct Vacuumed {
  std::string location;
  std::vector<StoredFile> files;  // deleted, or in a dry run due to be
  int64_t bytes = 0;
  int64_t expired_snapshots = 0;
  int64_t held_files = 0;  // due, but needed by a clone or a published view
};

// What only a catalog knows of a table.
struct Surroundings {
  ObjectStore& store;
  const Clock& clock;
  std::vector<std::string> other_folders;  // where its files may lie, besides its location
  table::PathCheck check_path;
  // Whether VACUUM START and END may be committed to a Delta table.
  bool writes_notes = true;
  // Whether another catalog may be committing to an Iceberg table.
  bool is_external = false;
  // Whether the Delta log in an Iceberg table's folder is the one that it is published with.
  std::function<bool()> owns_delta_log = [] { return false; };
  std::function<std::string()> metadata_location;  // of an Iceberg table
  // Spares what others need, or throws if it cannot tell. It is called after VACUUM START, and only
  // if there is something to delete.
  std::function<void(Garbage& garbage)> spare_shared;
};

// Blocks. Deletes nothing unless it has read all that the table needs. Throws kInvalidArgument for
// a retention that is shorter than the table allows.
Vacuumed Vacuum(table::Table& table, const Surroundings& around, const VacuumOptions& options);

}  // namespace tarn::maintain
