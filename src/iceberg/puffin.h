// Puffin files of deletion vectors, and of statistics.
#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "iceberg/table_metadata.h"
#include "schema/row_positions.h"

namespace tarn::iceberg {

// Where a blob lies in its file.
struct BlobRange {
  int64_t offset = 0;
  int64_t length = 0;
};

struct EncodedPuffin {
  std::string bytes;
  BlobRange vector;
};

// A file with one vector, which deletes `rows` of `data_file`.
EncodedPuffin EncodePuffin(std::string_view data_file, const RowPositions& rows);

// Reads the vector at `range`. Throws kCorrupt unless the footer lists it there, for `data_file`.
RowPositions ParsePuffinVector(std::string_view bytes, BlobRange range, std::string_view data_file);

struct ColumnSketch {
  int32_t field_id = 0;
  int64_t distinct_count = 0;
  std::string bytes;  // a compact Theta sketch
};

struct EncodedStatistics {
  std::string bytes;
  StatisticsFile file;
};

// A snapshot's statistics file, to be stored at `path`.
EncodedStatistics EncodeStatistics(const Snapshot& snapshot, std::string path,
                                   std::span<const ColumnSketch> columns);

}  // namespace tarn::iceberg
