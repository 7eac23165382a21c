// What the first rows of a CSV file seem to hold, before any column has a type.
#pragma once
#include <cstddef>
#include <cstdint>
#include <span>

#include "files/csv_text.h"

namespace tarn::files {

// A year is told from other numbers because it may name a column. A boolean counts as a number.
enum class Look : uint8_t { kEmpty, kText, kYear, kNumber, kDate };

Look LookAt(const Row& row, size_t column);

// A row that is not blank.
struct Line : Row {
  size_t end = 0;     // in the file
  size_t extent = 0;  // up to its last cell that holds something
  bool after_blank = false;
};

// True if a blank row comes before the first line, in a file that has none between its other rows.
bool IsSetApart(std::span<const Line> lines);

// How many cells of a column have each look.
struct Tally {
  Tally(std::span<const Line> lines, size_t column);

  int values() const { return numbers + dates; }
  bool IsMostlyValues() const { return values() > 4 * texts; }

  int empty = 0;
  int texts = 0;
  int years = 0;
  int numbers = 0;  // with the years
  int dates = 0;
};

}  // namespace tarn::files
