// Single values of primitive columns: partition values and bounds.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "schema/type.h"

namespace tarn {

__extension__ using Int128 = __int128;

// The column's type says which alternative is held:
//   monostate  null
//   int64_t    boolean (0 or 1), int, long, date (days), time and timestamps (micro- or
//   nanoseconds) double     float, double Int128     decimal, unscaled string     string, binary,
//   fixed, uuid
using Value = std::variant<std::monostate, int64_t, double, Int128, std::string>;

inline bool IsNull(const Value& value) { return value.index() == 0; }
bool IsNan(const Value& value);

// Orders values of one type as Iceberg does: null first, -0.0 before 0.0, NaN last, and strings by
// unsigned bytes.
bool ValueLess(const Value& a, const Value& b);

// Iceberg's binary single-value form (its specification's Appendix D). `value` must not be null.
void AppendBinaryValue(const Type& type, const Value& value, std::string& out);

// Reads that form, also as written before a promotion. Throws kCorrupt on a wrong length.
Value ParseBinaryValue(const Type& type, std::string_view bytes);

// Reads 1 to 16 bytes of big-endian two's complement. Throws kCorrupt on another length.
Int128 ParseTwosComplement(std::string_view bytes);

// What is known of one column in one file. Whatever is absent is unknown.
struct ColumnStats {
  std::optional<int64_t> null_count;
  Value lower;  // at most every value but null and NaN
  Value upper;
};

}  // namespace tarn
