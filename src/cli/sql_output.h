// A statement's result as text.
#pragma once
#include <string>

#include "sql/result.h"

namespace tarn::cli {

// For people. Control characters are shown as escapes, so that no value can drive the terminal.
std::string AsTable(const sql::Result& result);
// RFC 4180, with a header. NULL is empty, and an empty string is "".
std::string AsCsv(const sql::Result& result);
// An array of objects.
std::string AsJson(const sql::Result& result);

}  // namespace tarn::cli
