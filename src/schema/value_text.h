// Numbers, dates and times as text. The parsers return nullopt for text that is not such a value.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "schema/value.h"

namespace tarn {

inline constexpr int64_t kSecondUs = 1'000'000;
inline constexpr int64_t kDayUs = 86'400 * kSecondUs;

enum class Rounding : uint8_t { kExact, kDown, kUp };

// Reads "-12.5" or "1.25E+3" digit by digit, as a multiple of 10^-scale of up to 38 digits.
std::optional<Int128> ParseDecimal(std::string_view text, int scale, Rounding rounding);
// With exactly `scale` decimals, and no exponent.
std::string FormatDecimal(Int128 unscaled, int scale);

// Also reads NaN and the infinities. A float is rounded once, to single precision.
std::optional<double> ParseFloating(std::string_view text, TypeKind kind);

// Days since 1970 in the proleptic Gregorian calendar.
int64_t DaysFromCivil(int64_t year, int month, int day);

// Reads "2024-01-31", also with a signed or longer year.
std::optional<int64_t> ParseDate(std::string_view text);

struct TimestampText {
  int64_t local_us = 0;  // as if it were UTC; finer digits are dropped
  std::optional<int64_t> offset_us;
};
// Reads a date, then optionally a time after "T" or a space, then optionally "Z" or an offset.
std::optional<TimestampText> ParseTimestamp(std::string_view text);

std::string FormatDate(int64_t days);
// ISO 8601 with six decimals and no zone.
std::string FormatTimestamp(int64_t us);

constexpr int64_t FloorDivide(int64_t a, int64_t b) { return (a / b) - (a % b < 0 ? 1 : 0); }

constexpr Int128 PowerOfTen(int exponent) {
  Int128 power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

}  // namespace tarn
