// The file actions of a Delta commit. Only the Delta table's own files include this.
#pragma once
#include <cstdint>
#include <string_view>

#include "delta/actions.h"
#include "table/change.h"
#include "table/delta_snapshot.h"

namespace tarn::table {

inline constexpr std::string_view kClusterTag = "tarn.cluster";
inline constexpr std::string_view kIcebergCompatTag = "ICEBERG_COMPAT_VERSION";

// The actions point into their inputs, which must outlive them. Each of these blocks.

// Also writes the deletion vectors, each merged with the one that it replaces.
delta::ActionBatch ChangeActions(const DeltaSnapshot& base, const Change& change, int64_t now_ms);

// Adds again each file that has no row ids, so that the commit gives it some.
delta::ActionBatch BackfillActions(const DeltaSnapshot& table, const delta::State& latest);

// Throws kNotFound if a file that `target` needs is gone.
delta::ActionBatch RestoreActions(const delta::State& current, const DeltaSnapshot& target);

}  // namespace tarn::table
