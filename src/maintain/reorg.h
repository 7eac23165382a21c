// REORG: finds the files that hold what a table no longer shows, and rewrites them.
#pragma once
#include <vector>

#include "engine/engine.h"
#include "table/change.h"

namespace tarn::maintain {

// Of the files that may hold a row which passes `filter`, those with deleted rows or with a column
// that was dropped. Blocks.
std::vector<table::DataFile> FindPurgeable(ObjectStore& store, const table::Snapshot& snapshot,
                                           const Predicate& filter);

// As RewriteFiles, but a partition at a time, so that nothing needs sorting.
table::Change RewriteByPartition(engine::Worker& worker, const table::Snapshot& snapshot,
                                 std::vector<table::DataFile> files);

}  // namespace tarn::maintain
