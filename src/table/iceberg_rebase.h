// Lets another engine's append go ahead although Tarn's maintenance committed first.
#pragma once
#include <cstdint>
#include <optional>

#include "table/iceberg_next_snapshot.h"

namespace tarn::table {

// If `commit`'s snapshots only append, and all that it has not seen is Tarn's own rewriting of
// files or manifests, returns a commit that appends the same files, under the same ids, to the
// table as it is now. Blocks, and writes those snapshots' manifests to `files.store`.
std::optional<iceberg::TableCommit> RebaseAppends(const IcebergFiles& files,
                                                  iceberg::TableCommit commit, int64_t now_ms);

}  // namespace tarn::table
