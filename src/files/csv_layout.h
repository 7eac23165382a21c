// Finds how a CSV file is laid out, from its first rows.
#pragma once
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "files/csv_remarks.h"
#include "files/csv_text.h"
#include "files/options.h"
#include "schema/type.h"

namespace tarn::files {

struct CsvLayout {
  Dialect dialect;
  std::vector<std::string> header;  // its cells, if it has one
  std::vector<std::string> names;   // all different; none if the columns have only their places
  size_t first_byte = 0;            // of the rows
  Remarks remarks;
};

// `head` starts the file, and is all of it if `is_whole`. `schema` is the option's, or has no
// fields. Throws kInvalidArgument if the first row may be names or values.
CsvLayout FindLayout(std::string_view head, bool is_whole, const Options& options,
                     const Type& schema);

// As in _c0.
std::string NameOfPlace(size_t index);

}  // namespace tarn::files
