// Puffin files of deletion vectors.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>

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

}  // namespace tarn::iceberg
