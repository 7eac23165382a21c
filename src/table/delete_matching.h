// Which delete files apply to which data files, by the rules of the specification's "Scan
// Planning".
#pragma once
#include <span>

#include "table/iceberg_plan.h"

namespace tarn::table {

bool IsVector(const iceberg::ManifestEntry& entry);

// Fills in each task's deletes. Throws kCorrupt.
void MatchDeletes(const Layout& layout, std::span<const ManifestPtr> delete_manifests,
                  std::span<ScanTask> tasks);

}  // namespace tarn::table
