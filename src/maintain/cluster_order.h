// The order in which clustering writes rows.
#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "engine/engine.h"
#include "schema/type.h"

namespace tarn::maintain {

inline constexpr size_t kMostClusterKeys = 4;

// The grid of several keys has 2^this cells a side.
int GridBits(int dimensions, int64_t file_count);

// Returns an expression to sort the rows of `scan` by, so that each of `file_count` runs of them
// spans little of every key. Several keys are ranked in a sample, which makes skew harmless, and
// joined along a Hilbert curve. Blocks.
std::string PrepareClusterOrder(engine::Worker& worker, std::string_view scan, const Type& columns,
                                std::span<const int32_t> keys, int64_t file_count);

}  // namespace tarn::maintain
