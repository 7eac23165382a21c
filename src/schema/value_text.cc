#include "schema/value_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <utility>

#include "base/characters.h"
#include "base/text.h"

namespace tarn {
namespace {

constexpr int64_t kDaysIn400Years = 146'097;
constexpr int64_t kDaysFromYearZeroMarchTo1970 = 719'468;

bool Take(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

// Takes an optional sign, and returns true if it was a minus.
bool TakeSign(std::string_view& text) { return !Take(text, '+') && Take(text, '-'); }

std::string_view TakeDigits(std::string_view& text) {
  const auto digits = text.substr(0, std::ranges::find_if_not(text, IsDigit) - text.begin());
  text.remove_prefix(digits.size());
  return digits;
}

// Takes one to `most` digits. Returns -1 if there are none.
int TakeNumber(std::string_view& text, size_t most) {
  int number = 0;
  size_t length = 0;
  for (; length < std::min(most, text.size()) && IsDigit(text[length]); ++length) {
    number = (number * 10) + (text[length] - '0');
  }
  text.remove_prefix(length);
  return length == 0 ? -1 : number;
}

int DaysInMonth(int year, int month) {
  constexpr std::array kDays = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  const bool leap_day = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
  return kDays[month - 1] + (leap_day ? 1 : 0);
}

std::optional<int64_t> TakeDate(std::string_view& text) {
  const bool negative = TakeSign(text);
  const size_t before = text.size();
  const int year = TakeNumber(text, 7);
  if (before - text.size() < 4 || !Take(text, '-')) return std::nullopt;
  const int month = TakeNumber(text, 2);
  if (month < 1 || month > 12 || !Take(text, '-')) return std::nullopt;
  const int day = TakeNumber(text, 2);
  if (day < 1 || day > DaysInMonth(year, month)) return std::nullopt;
  return DaysFromCivil(negative ? -year : year, month, day);
}

// Takes "HH", "HH:MM" or "HH:MM:SS". An offset may leave out its colons.
std::optional<int64_t> TakeClock(std::string_view& text) {
  int64_t seconds = TakeNumber(text, 2);
  if (seconds < 0 || seconds > 23) return std::nullopt;
  for (int part = 0; part < 2; ++part) {
    const bool present = Take(text, ':') || (!text.empty() && IsDigit(text[0]));
    const int number = present ? TakeNumber(text, 2) : 0;
    if (number < 0 || number > 59) return std::nullopt;
    seconds = (seconds * 60) + number;
  }
  return seconds * kSecondUs;
}

int64_t TakeFraction(std::string_view& text) {
  if (!Take(text, '.')) return 0;
  const std::string_view digits = TakeDigits(text);
  int64_t us = 0;
  for (size_t i = 0; i < 6; ++i) us = (us * 10) + (i < digits.size() ? digits[i] - '0' : 0);
  return us;
}

template <typename T>
std::optional<double> ParseAs(std::string_view text) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end ? std::optional<double>(value) : std::nullopt;
}

}  // namespace

[[gnu::flatten]] std::optional<Int128> ParseDecimal(std::string_view text, int scale,
                                                    Rounding rounding) {
  const bool negative = TakeSign(text);
  const std::string_view whole = TakeDigits(text);
  const std::string_view fraction = Take(text, '.') ? TakeDigits(text) : "";
  int exponent = 0;
  if (Take(text, 'e') || Take(text, 'E')) {
    const bool downward = TakeSign(text);
    exponent = TakeNumber(text, 3);
    if (exponent < 0) return std::nullopt;
    if (downward) exponent = -exponent;
  }
  if (!text.empty() || (whole.empty() && fraction.empty())) return std::nullopt;

  constexpr Int128 kFullPrecision = PowerOfTen(kMaxDecimalPrecision - 1);
  const int64_t digit_count = std::ssize(whole) + std::ssize(fraction);
  const int64_t kept = std::ssize(whole) + exponent + scale;
  Int128 value = 0;
  bool inexact = false;
  for (int64_t i = 0; i < std::max(kept, digit_count); ++i) {
    char digit = '0';
    if (i < digit_count) digit = i < std::ssize(whole) ? whole[i] : fraction[i - whole.size()];
    if (i >= kept) {
      inexact |= digit != '0';
    } else if (value >= kFullPrecision) {
      return std::nullopt;
    } else {
      value = (value * 10) + (digit - '0');
    }
  }
  if (inexact && rounding == Rounding::kExact) return std::nullopt;
  if (inexact && negative == (rounding == Rounding::kDown)) ++value;
  return negative ? -value : value;
}

std::string FormatDecimal(Int128 unscaled, int scale) {
  std::string text = fmt::format("{}", unscaled);
  const size_t sign = unscaled < 0 ? 1 : 0;
  const auto places = static_cast<size_t>(scale);
  if (text.size() - sign <= places) text.insert(sign, places + 1 + sign - text.size(), '0');
  return scale > 0 ? text.insert(text.size() - places, ".") : text;
}

std::optional<double> ParseFloating(std::string_view text, TypeKind kind) {
  if (!text.starts_with("+-")) Take(text, '+');
  return kind == TypeKind::kFloat ? ParseAs<float>(text) : ParseAs<double>(text);
}

// std::chrono's years stop at 32767, short of what both formats allow. Years here start in March,
// which puts the leap day last.
int64_t DaysFromCivil(int64_t year, int month, int day) {
  if (month <= 2) --year;
  const int64_t era = FloorDivide(year, 400);
  const int64_t year_of_era = year - (era * 400);
  const int day_of_year = (((153 * ((month + 9) % 12)) + 2) / 5) + day - 1;
  return (era * kDaysIn400Years) + (year_of_era * 365) + (year_of_era / 4) - (year_of_era / 100) +
         day_of_year - kDaysFromYearZeroMarchTo1970;
}

std::optional<int64_t> ParseDate(std::string_view text) {
  const auto days = TakeDate(text);
  return days && text.empty() && std::in_range<int32_t>(*days) ? days : std::nullopt;
}

[[gnu::flatten]] std::optional<TimestampText> ParseTimestamp(std::string_view text) {
  const auto days = TakeDate(text);
  constexpr int64_t kMostDays = (std::numeric_limits<int64_t>::max() / kDayUs) - 3;
  if (!days || std::abs(*days) > kMostDays) return std::nullopt;
  TimestampText result{.local_us = *days * kDayUs};
  if (Take(text, 'T') || Take(text, ' ')) {
    const auto clock = TakeClock(text);
    if (!clock) return std::nullopt;
    result.local_us += *clock + TakeFraction(text);
  }
  if (Take(text, 'Z')) {
    result.offset_us = 0;
  } else if (text.starts_with('+') || text.starts_with('-')) {
    const bool west = TakeSign(text);
    const auto offset = TakeClock(text);
    if (!offset) return std::nullopt;
    result.offset_us = west ? -*offset : *offset;
  }
  return text.empty() ? std::optional(result) : std::nullopt;
}

std::string FormatDate(int64_t days) {
  int64_t year = 1970 + FloorDivide(days * 400, kDaysIn400Years) + 1;
  while (DaysFromCivil(year, 1, 1) > days) --year;
  int month = std::min(12, static_cast<int>((days - DaysFromCivil(year, 1, 1)) / 28) + 1);
  while (DaysFromCivil(year, month, 1) > days) --month;
  return fmt::format("{}{:04}-{:02}-{:02}", year < 0 ? "-" : "", std::abs(year), month,
                     days - DaysFromCivil(year, month, 1) + 1);
}

std::string FormatTimestamp(int64_t us) {
  const int64_t time = ((us % kDayUs) + kDayUs) % kDayUs;
  const int64_t seconds = time / kSecondUs;
  return fmt::format("{}T{:02}:{:02}:{:02}.{:06}", FormatDate(FloorDivide(us, kDayUs)),
                     seconds / 3600, seconds / 60 % 60, seconds % 60, time % kSecondUs);
}

}  // namespace tarn
