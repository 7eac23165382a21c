// The quick way to compact: for files that already hold exactly what their successors must.
#pragma once
#include <span>
#include <vector>

#include "engine/write.h"

namespace tarn::engine {

struct Packed {
  std::vector<table::NewFile> files;  // as WriteFiles gives them
  std::vector<table::DataFile> left;  // those whose rows are not in `files`
};

// Joins those of `files` that have no deletes and need no conversion. It leaves them all unless
// `options` name their partition and ask for no order. Blocks.
Packed PackFiles(Worker& worker, const table::Snapshot& snapshot,
                 std::span<const table::DataFile> files, const WriteOptions& options);

}  // namespace tarn::engine
