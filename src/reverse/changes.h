// What differs between two snapshots of an Iceberg table, found from the manifests that differ.
#pragma once
#include <string>
#include <vector>

#include "table/iceberg_next_snapshot.h"
#include "table/iceberg_plan.h"

namespace tarn::reverse {

struct Changes {
  // The live files that are new, or whose deletes may differ. Under `whole`, all of them.
  std::vector<table::ScanTask> files;
  bool whole = false;
  // Unless `whole`: the paths that the table now lists more often, and less often.
  std::vector<std::string> gained;
  std::vector<std::string> lost;
};

// Throws kUnsupported for more than the log, which is held in memory, may have.
void CheckFileCount(size_t count);

// From any snapshot, not only an ancestor, to the current one. It gives the whole table if `from`
// is null, or can no longer be read. Throws kUnsupported for a file that Delta cannot take. Blocks.
Changes FindChanges(const table::IcebergFiles& table, const table::Layout& layout,
                    const iceberg::Snapshot* from);

}  // namespace tarn::reverse
