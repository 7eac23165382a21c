// Short ways to write types and values in tests.
#pragma once
#include <string_view>

#include "schema/value_text.h"

namespace tarn {

inline Type TypeOf(std::string_view name) { return ParsePrimitiveType(name).value(); }

inline Value Long(int64_t number) { return number; }
inline Value Unscaled(Int128 number) { return number; }
inline Value Text(std::string_view text) { return std::string(text); }
// The microseconds of a time in UTC.
inline Value Time(std::string_view text) { return ParseTimestamp(text).value().local_us; }

}  // namespace tarn
