// One interface over Delta and Iceberg tables. SQL and maintenance are written against it, once.
#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/history_entry.h"
#include "table/change.h"
#include "table/snapshot.h"

namespace tarn::table {

// With nothing set, the newest version.
struct AsOf {
  std::optional<int64_t> version;
  std::optional<int64_t> timestamp_ms;
  std::string ref;  // an Iceberg branch or tag

  bool operator==(const AsOf&) const = default;
};

struct Committed {
  SnapshotPtr snapshot;
  // What the user should know, such as which readers a protocol upgrade shuts out.
  std::vector<std::string> notices;
};

// Every call blocks. `base` is a snapshot that this table gave. A commit that loses a race is tried
// again on the newer version, and throws kConflict only if the two cannot both hold. After
// kOutcomeUnknown the new files may belong to the table, so they must be kept.
class Table {
 public:
  virtual ~Table() = default;

  // Throws kNotFound for a version that does not exist, or no longer does.
  virtual SnapshotPtr Load(const AsOf& as_of = {}) = 0;
  // Newest first.
  virtual std::vector<HistoryEntry> LoadHistory(int64_t limit) = 0;

  // An empty snapshot that is stored nowhere. Committing kCreate on it creates the table, or
  // replaces its definition and all of its rows.
  virtual SnapshotPtr Draft(const Definition& definition) = 0;

  // Throws, naming the table feature or setting, if Tarn may not commit this. Commit checks too,
  // but by then the files are written.
  virtual void CheckWritable(const Snapshot& base, Operation operation) = 0;
  virtual Committed Commit(const Snapshot& base, const Change& change) = 0;
  virtual Committed Alter(const Snapshot& base, std::span<const Edit> edits,
                          std::string_view user) = 0;
  virtual Committed Restore(const AsOf& as_of, std::string_view user) = 0;
};

using TablePtr = std::shared_ptr<Table>;

}  // namespace tarn::table
