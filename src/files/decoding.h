// From a file's bytes to UTF-8.
#pragma once
#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "files/options.h"

namespace tarn::files {

// Fills all of `into`, unless the bytes end first. Returns how many it gave.
using Read = std::function<size_t(std::span<char> into)>;

// Undoes gzip, zstd or bzip2, and then the encoding that a byte order mark or the option names.
// The result throws kInvalidArgument where the bytes break those.
Read Decode(Read bytes, const std::string& encoding);

// Reads each line that is not UTF-8 as Windows-1252, if no encoding was named and Windows' other
// Latin code pages agree. Otherwise CSV throws kInvalidArgument, and JSON gets \xNN for each byte,
// which makes it malformed.
void RepairUtf8(std::string& text, const Options& options);

}  // namespace tarn::files
