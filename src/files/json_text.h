// JSON as files hold it: a record to a line, an array of records, or records that span lines.
//
// Numbers keep their text, a fault costs one record and not the file, and NaN and Infinity are
// read, as Python writes them. No library offers all three.
#pragma once
#include <cstddef>
#include <string_view>

#include "files/record.h"

namespace tarn::files {

inline constexpr int kMaxJsonNesting = 400;

// True unless the file that starts so has a record to a line.
bool SpansLines(std::string_view head);

// How many of the first bytes are whole records.
size_t CutJson(std::string_view text, bool spans_lines);

// Takes a record from `text`, which holds whole ones. Returns false if there is none.
bool TakeJson(std::string_view& text, bool spans_lines, Record& record, Arena& arena);

}  // namespace tarn::files
