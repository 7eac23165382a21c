// Moves rows from some files to new ones, changing none: the heart of OPTIMIZE and REORG.
#pragma once
#include <span>

#include "engine/write.h"

namespace tarn::maintain {

// Writes the live rows of `files` in the snapshot's present layout, so without deleted rows and
// dropped columns, and with their lineage. Of `options`, only file_bytes and order_by count.
// Returns a kOptimize change that swaps the files, with its metrics, for engine::CommitFiles. If it
// throws it leaves no file. Blocks.
table::Change RewriteFiles(engine::Worker& worker, const table::Snapshot& snapshot,
                           std::span<const table::DataFile> files,
                           engine::WriteOptions options = {});

// Sets the metrics from the files that are added and removed.
void NoteRewriteMetrics(table::Change& change);

}  // namespace tarn::maintain
