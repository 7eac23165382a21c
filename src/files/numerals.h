// Numbers, as people write them.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "schema/value.h"

namespace tarn::files {

enum class DecimalMark : uint8_t {
  kPlain,     // 1234.5, and no point or comma between groups
  kDoubtful,  // the same, but 1.234 could be either of the next two, and is not read
  kPoint,     // 1,234.5
  kComma,     // 1.234,5
};
inline constexpr int kDecimalMarks = 4;

struct Numeral {
  std::string_view plain;  // as from_chars reads it
  int whole_digits = 0;
  int scale = 0;
  bool has_exponent = false;
  bool may_be_code = false;  // as 007, +41, (1) and 18- may

  bool IsWhole() const { return scale == 0 && !has_exponent; }
};

// The result may point into `buffer`.
std::optional<Numeral> ParseNumeral(std::string_view text, DecimalMark mark, std::string& buffer);
// NaN and the infinities.
std::optional<double> ParseNonFinite(std::string_view text);

// These give nullopt where the type would change the number.
std::optional<int64_t> ToLong(const Numeral& numeral);
std::optional<Int128> ToDecimal(const Numeral& numeral, int precision, int scale);
// The double, printed to as many digits, is the number again.
std::optional<double> ToDouble(const Numeral& numeral);

}  // namespace tarn::files
