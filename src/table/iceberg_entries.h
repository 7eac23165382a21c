// The manifest entries of new data files.
#pragma once
#include <span>

#include "table/change.h"
#include "table/iceberg_next_snapshot.h"

namespace tarn::table {

// They have the statistics that the table's write.metadata.metrics properties allow.
iceberg::EntryBatch NewFileEntries(const IcebergFiles& files, const Layout& layout,
                                   std::span<const NewFile> added);

}  // namespace tarn::table
