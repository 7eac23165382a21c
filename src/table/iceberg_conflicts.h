// Whether a change still holds after the commits that other writers made while it was prepared.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>

#include "iceberg/table_metadata.h"
#include "table/change.h"

namespace tarn::table {

// Throws kConflict, saying that another commit has done `what`.
[[noreturn]] void ThrowConflict(const iceberg::TableMetadata& table, std::string_view what);

// Opens one of the current table's snapshots, with the current columns. Nullopt is the empty table.
using OpenVersion = std::function<SnapshotPtr(std::optional<int64_t> snapshot_id)>;

// `base` is a snapshot of `before`. Throws kConflict unless `change` can go on top of `current`.
// Blocks.
void CheckConflicts(const iceberg::TableMetadata& before, const Snapshot& base,
                    const Change& change, const iceberg::TableMetadata& current,
                    const OpenVersion& open);

}  // namespace tarn::table
