// Compares the rows of one data file.
#pragma once
#include <cstdint>
#include <string>

#include "iceberg/manifest.h"
#include "storage/object_store.h"
#include "verify/columns.h"
#include "verify/differences.h"

namespace tarn::verify {

// Checks that Iceberg's readers get from the entry's file the rows that Delta's get from `source`,
// which is the same file or its original, and that the entry's statistics hide none of them.
// Returns how many rows it read. Throws kNotFound and kCorrupt.
int64_t CompareRows(ObjectStore& store, const Columns& columns, const std::string& source,
                    const iceberg::ManifestEntry& entry, Differences& differences);

// The size that a file really has. Throws kNotFound.
int64_t SizeOf(ObjectStore& store, std::string_view url);

}  // namespace tarn::verify
