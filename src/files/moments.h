// Dates and times, as people write them.
#pragma once
#include <cstdint>
#include <optional>
#include <string_view>

namespace tarn::files {

// How to read 01/02/2024. With no order, only a date that has one meaning is read.
enum class DateOrder : uint8_t { kUnknown, kDayFirst, kMonthFirst };
inline constexpr int kDateOrders = 3;

struct Moment {
  int64_t us = 0;  // in UTC, which is also the zone of a time that names none
  bool has_time = false;
  bool has_zone = false;
  bool is_cut = false;  // the text is finer than microseconds
};

// The year has four digits.
std::optional<Moment> ParseMoment(std::string_view text, DateOrder order);

// By a pattern of Java's, such as dd/MM/yy HH:mm.
std::optional<Moment> ParseMoment(std::string_view text, std::string_view pattern);
// Throws kInvalidArgument for a letter that the call above does not know.
void CheckPattern(std::string_view pattern);

}  // namespace tarn::files
