// A change to a table's files, as the entries that an Iceberg snapshot adds and removes.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "table/change.h"
#include "table/iceberg_next_snapshot.h"

namespace tarn::table {

inline bool KeepsRows(Operation operation) {
  return operation == Operation::kOptimize || operation == Operation::kReorg;
}

// Whether the new files take the base's sequence number, so that later equality deletes still apply
// to their rows. Not if any row changes its spec, as it would come under other partitions' deletes.
bool KeepsNumber(const Snapshot& base, const Change& change);

// Does once what need not be done again when a commit is retried. `change` must outlive it.
class IcebergChange {
 public:
  // `files` and `base` are of the version that the change started from. Writes the delete files.
  IcebergChange(const IcebergFiles& files, const Snapshot& base, const Change& change);

  // Returns the updates that make the change on top of `parent`, which is null to start afresh. New
  // data files are of the spec `spec_id`. Blocks.
  TableUpdates Apply(const IcebergFiles& files, const iceberg::Snapshot* parent, int32_t spec_id,
                     int64_t now_ms) const;

 private:
  void WriteDeletes(const IcebergFiles& files, const Snapshot& base);
  void NoteRemoval(const DataFile& file);
  void RemoveData(NextSnapshot& next) const;
  void RemoveDeletes(const IcebergFiles& files, const iceberg::Snapshot& parent, int32_t spec_id,
                     NextSnapshot& next) const;

  const Change& change_;
  iceberg::EntryBatch added_;
  std::optional<int64_t> sequence_number_;          // the base's, if KeepsNumber
  std::map<int32_t, iceberg::EntryBatch> deletes_;  // by spec
  // Paths are as the manifests spell them. A table may list one more than once.
  std::unordered_map<std::string_view, int64_t> removed_;
  std::unordered_set<std::string_view> marked_;
};

}  // namespace tarn::table
