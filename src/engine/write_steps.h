// The steps of WriteFiles that PackFiles takes too.
#pragma once
#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/write.h"

namespace tarn::engine {

// What a worker has to write with.
struct Room {
  int64_t memory_bytes = 0;
  int64_t threads = 1;

  // The most that a row group may take in memory. Each thread holds a few, which cannot spill, and
  // a file ends only where one does.
  int64_t GroupBytes(int64_t file_bytes) const {
    return std::min(file_bytes / 3, memory_bytes / threads / 8);
  }
};

Room MeasureRoom(Worker& worker);

// Leaves in scratch space a file with the schema that WriteFiles would give, and returns its path.
std::string WriteEmptyFile(Worker& worker, const table::Layout& layout, std::string_view select,
                           const WriteOptions& options);

// Moves files with the `stored` columns from scratch space to the table's folder, durably.
std::vector<table::NewFile> StoreFiles(ObjectStore& store, const table::Layout& layout,
                                       const Type& stored,
                                       const std::vector<table::NewFile>& scratch,
                                       const WriteOptions& options);

}  // namespace tarn::engine
