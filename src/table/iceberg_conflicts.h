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

// The snapshots from `head` back to just after `base`. Nullopt if they do not lead back to it: the
// table was replaced or rolled back, or some have expired.
using Commits = std::vector<const iceberg::Snapshot*>;
std::optional<Commits> CommitsBetween(const iceberg::TableMetadata& table,
                                      std::optional<int64_t> base, std::optional<int64_t> head);

// Opens one of the current table's snapshots, with the current columns. Nullopt is the empty table.
using OpenVersion = std::function<SnapshotPtr(std::optional<int64_t> snapshot_id)>;

// `base` is a snapshot of `before`. Throws kConflict unless `change` can go on top of `current`.
// Blocks.
void CheckConflicts(const iceberg::TableMetadata& before, const Snapshot& base,
                    const Change& change, const iceberg::TableMetadata& current,
                    const OpenVersion& open);

}  // namespace tarn::table
