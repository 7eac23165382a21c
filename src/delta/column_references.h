// The columns that a piece of Spark's SQL in a table's metadata names.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "delta/shape.h"

namespace tarn::delta {

// Every dotted name outside strings that is not a function's. Keywords are among them.
std::vector<ColumnPath> ColumnReferences(std::string_view sql);

// True if `path` is `column` or lies beneath it, in any letter case.
bool IsAtOrBeneath(const ColumnPath& path, const ColumnPath& column);

// Dotted, with backticks where a name needs them.
std::string FormatPath(const ColumnPath& path);

}  // namespace tarn::delta
