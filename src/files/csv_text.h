// CSV's rows and cells.
#pragma once
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "files/record.h"

namespace tarn::files {

// A character that is NUL is not used.
struct Dialect {
  std::string separator;  // empty for a file of one column
  char quote = '"';
  char escape = '"';               // a doubled quote is always one quote
  bool may_use_backslash = false;  // as the escape of a cell that is otherwise malformed
  char comment = '\0';
  bool spans_lines = true;
  bool padded = false;  // spaces may follow each separator
};

struct Cell {
  std::string_view text;
  bool quoted = false;
};

struct Row {
  std::vector<Cell> cells;  // none for a comment
  std::string_view text;
  // A quote opens a cell and does not close it. That cell is read as if it had no quotes, so the
  // lines after it stay rows of their own.
  bool malformed = false;

  bool IsBlank() const;
};

// Takes a row from `text`. Returns false if there is none, or unless `at_end`, if it may go on.
bool TakeRow(std::string_view& text, bool at_end, const Dialect& dialect, Row& row, Arena& arena);

// How many of the first bytes are whole rows.
size_t CutCsv(std::string_view text, const Dialect& dialect);

}  // namespace tarn::files
