// Finds out whether a Delta table would take some changes, without making them.
#pragma once
#include <span>

#include "table/snapshot.h"

namespace tarn::table {

// Throws what setting each of these properties in turn would, whatever the table's files.
void TryDeltaProperties(const Snapshot& base, std::span<const StringMap> steps);

}  // namespace tarn::table
