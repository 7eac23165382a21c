// A file's column statistics as Iceberg needs them: true of every physical row.
#pragma once
#include <cstdint>
#include <vector>

#include "delta/stats.h"
#include "publish/footer.h"
#include "publish/layout.h"
#include "publish/verdict.h"

namespace tarn::publish {

// Completes the log's `stats` from the footer, and drops what cannot be trusted.
void SettleStats(const Layout& layout, const Verdict& verdict, const Footer& footer,
                 bool has_deletion_vector, delta::FileStats& stats);

// The least value of an integer leaf as it is stored, if every row group tells; the greatest
// int64_t if it holds only nulls.
std::optional<int64_t> StoredMinimum(const Footer& footer, const StoredField& stored);

// True if the footer shows that a partition column in the file has other values than `partition`.
// Delta returns the log's values, and PyIceberg and DuckDB would return the file's.
bool ContradictsPartition(const Layout& layout, const Verdict& verdict, const Footer& footer,
                          std::span<const Value> partition);

}  // namespace tarn::publish
