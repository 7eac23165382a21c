// Which of a Parquet file's columns each format's readers take for each of the table's.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "schema/type.h"
#include "verify/columns.h"

namespace tarn {
class ParquetReader;
}

namespace tarn::verify {

enum class Format : uint8_t { kDelta, kIceberg };

// A column of the table, and where one file has it.
struct ColumnSource {
  const Field* field = nullptr;
  std::string path;
  // Its place among the members of its parent in the file. Absent, it reads as null.
  std::optional<int> position;
  bool is_int96 = false;
  std::vector<ColumnSource> members;
};

// One for each top-level column. Throws kCorrupt if the file stores a column as a type from which
// that format's readers do not get the table's.
std::vector<ColumnSource> FindSources(const ParquetReader& file, const Columns& columns,
                                      Format format);

}  // namespace tarn::verify
