// A Delta table, read and written through its log.
#pragma once
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/clock.h"
#include "storage/object_store.h"
#include "table/table.h"

namespace tarn::table {

struct DeltaOptions {
  PathCheck check_path;
  // Called before anything is written, with the layout as it is and as it would be. Throws to
  // refuse. `before` is null for a new table.
  std::function<void(const Layout* before, const Layout& after)> check_commit;
};

// Reads nothing, and the table need not exist yet. `store` and `clock` must outlive it.
TablePtr OpenDeltaTable(ObjectStore& store, const Clock& clock, std::string location,
                        DeltaOptions options);

// The functions below take the snapshots and files of such a table, and no others.

struct DeltaDetail {
  std::string table_id;
  std::optional<int64_t> created_ms;
  int64_t modified_ms = 0;
  int reader_version = 0;
  int writer_version = 0;
  std::vector<std::string> features;  // also those that the versions imply
};
DeltaDetail DescribeDelta(const Snapshot& snapshot);

// The IcebergCompat version under which the file was written, or 0.
int IcebergCompatVersion(const DataFile& file);

// The files of data, deletion vectors and change data that the log names, by URL. No PathCheck is
// made, and they may lie outside the table.
struct DeltaFileUse {
  // By the snapshot, or by any version that was the newest at `since_ms` or later.
  std::unordered_set<std::string> needed;
  // The others that have a tombstone, with the time of their removal.
  std::unordered_map<std::string, int64_t> removed_ms;
};
// Throws if any of the log that this takes cannot be read. Blocks.
DeltaFileUse LoadDeltaFileUse(const Snapshot& snapshot, int64_t since_ms);

}  // namespace tarn::table
