// Sanitised copies as Tarn's own SQL reads them.
#pragma once
#include <vector>

#include "derived/copy.h"
#include "table/snapshot.h"

namespace tarn::derived {

// The layout of unpartitioned copies that lie in `data_folder`.
table::Layout CopyLayout(Type columns, const std::string& data_folder);

// For writing an unpartitioned layout's files: they are partitioned by the number of their source
// file, engine::kFileColumn, which is stored nowhere.
table::Layout PartitionedBySource(table::Layout layout);

table::SnapshotPtr SnapshotOfCopies(std::optional<int64_t> version, table::Layout layout,
                                    std::vector<CopyPtr> copies);

}  // namespace tarn::derived
