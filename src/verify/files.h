// Compares the live files of a Delta version with those of an Iceberg snapshot.
#pragma once
#include "delta/snapshot.h"
#include "iceberg/table_metadata.h"
#include "storage/object_store.h"
#include "verify/columns.h"
#include "verify/differences.h"
#include "verify/verify.h"

namespace tarn::verify {

// Both sides stream. What stays in memory is a few numbers for each file, and the entries of
// repaired copies. Sets the report's counts.
void CompareFiles(ObjectStore& store, const Options& options, const delta::Snapshot& table,
                  const iceberg::TableMetadata& metadata, const Columns& columns,
                  Differences& differences, Report& report);

}  // namespace tarn::verify
