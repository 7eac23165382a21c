// Bounds for strings that are cut short.
#pragma once
#include <cstddef>
#include <string_view>

#include "schema/value.h"

namespace tarn {

bool IsUtf8(std::string_view text);

// The longest prefix of UTF-8 `text` that has whole characters and at most `units` UTF-16 code
// units, which is how Java counts.
std::string_view Utf16Prefix(std::string_view text, size_t units);

// A short UTF-8 string greater than every string that starts with UTF-8 `prefix`; null if none is.
Value StringAbove(std::string_view prefix);

// The same for bytes.
Value BytesAbove(std::string_view prefix);

}  // namespace tarn
