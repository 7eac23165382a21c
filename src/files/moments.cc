#include "files/moments.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <string>

#include "base/characters.h"
#include "base/error.h"
#include "base/text.h"
#include "schema/value_text.h"

namespace tarn::files {
namespace {

constexpr auto kMonths =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july",
                                     "august", "september", "october", "november", "december"});

bool IsLetter(char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; }

// Takes a text's parts from its front. A part that is not there leaves a negative number.
class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  bool Take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  bool Spelled(DateOrder order) {
    if (!Date(order)) return false;
    if (rest_.empty()) return true;
    if (!Take("T") && !Take(", ") && !Take(" ")) return false;
    has_time_ = true;
    hour_ = Number(1, 2);
    minute_ = Take(":") ? Number(2, 2) : -1;
    if (Take(":")) {
      second_ = Number(2, 2);
      if ((Take(".") || Take(",")) && !Fraction()) return false;
    }
    Take(" ");
    if (!rest_.empty() && ((rest_[0] | 32) == 'a' || (rest_[0] | 32) == 'p') && !HalfDay()) {
      return false;
    }
    Take(" ");
    return rest_.empty() || Zone();
  }

  // One run of a pattern's letter.
  bool Field(char letter, size_t count) {
    const size_t most = std::max<size_t>(count, 2);
    has_time_ |= letter == 'H' || letter == 'h';
    switch (letter) {
      case 'y':
        year_ = count == 2 ? Number(2, 2) : Number(4, 4);
        if (count == 2 && year_ >= 0) year_ += 2000;
        return true;
      case 'M':
        return (month_ = count > 2 ? MonthName() : Number(count, most)) >= 0;
      case 'd':
        return (day_ = Number(count, most)) >= 0;
      case 'H':
      case 'h':
        return (hour_ = Number(count, most)) >= 0;
      case 'm':
        return (minute_ = Number(count, most)) >= 0;
      case 's':
        return (second_ = Number(count, most)) >= 0;
      case 'S':
        return Fraction();
      case 'a':
        return HalfDay();
      case 'E':
        return !Word().empty();
      default:
        return Zone();
    }
  }

  std::optional<Moment> Finish() const {
    const auto within = [](int value, int most) { return value >= 0 && value <= most; };
    if (!rest_.empty() || year_ < 1 || !within(month_, 12) || !within(day_, 31) ||
        !(std::chrono::year(year_) / month_ / day_).ok() || !within(hour_, 23) ||
        !within(minute_, 59) || !within(second_, 59)) {
      return std::nullopt;
    }
    const int64_t seconds = (((hour_ * 60) + minute_ - offset_minutes_) * 60) + second_;
    return Moment{(DaysFromCivil(year_, month_, day_) * kDayUs) + (seconds * kSecondUs) + us_,
                  has_time_, has_zone_, is_cut_};
  }

 private:
  int Number(size_t least, size_t most) {
    int number = 0;
    for (digits_ = 0; digits_ < std::min({most, rest_.size(), size_t{9}}); ++digits_) {
      if (!IsDigit(rest_[digits_])) break;
      number = (number * 10) + (rest_[digits_] - '0');
    }
    rest_.remove_prefix(digits_);
    return digits_ < least ? -1 : number;
  }

  std::string Word() {
    const size_t size = std::ranges::find_if_not(rest_, IsLetter) - rest_.begin();
    std::string word = AsciiLower(rest_.substr(0, size));
    rest_.remove_prefix(size);
    return word;
  }

  int MonthName() {
    const std::string word = Word();
    for (size_t i = 0; i < kMonths.size() && word.size() >= 3; ++i) {
      if (kMonths[i].starts_with(word)) return static_cast<int>(i) + 1;
    }
    return -1;
  }

  bool SeesLetter() const { return !rest_.empty() && IsLetter(rest_[0]); }
  bool Gap() { return Take("-") || Take("/") || Take(", ") || Take(". ") || Take(" "); }

  bool Date(DateOrder order) {
    if (SeesLetter()) {
      month_ = MonthName();
      return month_ > 0 && Gap() && (day_ = Number(1, 2)) > 0 && Gap() &&
             (year_ = Number(4, 4)) > 0;
    }
    const int first = Number(1, 4);
    const size_t first_digits = digits_;
    const std::string_view mark = rest_.substr(0, 1);
    if (first < 0 || (!Gap() && !Take("."))) return false;
    if (SeesLetter()) {
      day_ = first;
      month_ = MonthName();
      return first_digits <= 2 && Gap() && (year_ = Number(4, 4)) > 0;
    }
    const size_t least = first_digits == 4 && mark == "." ? 2 : 1;  // 2024.1.2 is a version
    const int second = Number(least, 2);
    if (mark == " " || mark == "," || !Take(mark)) return false;
    if (first_digits == 4) {
      year_ = first;
      month_ = second;
      return (day_ = Number(least, 2)) > 0;
    }
    if (mark == ".") order = DateOrder::kDayFirst;  // as everywhere that dots are used
    if (first_digits > 2 || (year_ = Number(4, 4)) < 0) return false;
    if (order == DateOrder::kUnknown) {
      if (first <= 12 && second <= 12 && first != second) return false;
      order = first > 12 ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
    }
    day_ = order == DateOrder::kDayFirst ? first : second;
    month_ = order == DateOrder::kDayFirst ? second : first;
    return true;
  }

  bool Fraction() {
    const int number = Number(1, 6);
    us_ = number * static_cast<int64_t>(PowerOfTen(6 - static_cast<int>(digits_)));
    for (int digit = 0; digit >= 0; digit = Number(1, 1)) is_cut_ |= digit > 0;
    return number >= 0;
  }

  bool HalfDay() {
    const std::string word = Word();
    if (hour_ < 1 || hour_ > 12 || (word != "am" && word != "pm")) return false;
    hour_ = (hour_ % 12) + (word == "pm" ? 12 : 0);
    return true;
  }

  bool Zone() {
    has_zone_ = true;
    if (Take("Z") || Take("UTC") || Take("GMT")) return true;
    const bool west = Take("-");
    if (!west && !Take("+")) return false;
    const int hours = Number(2, 2);
    const int minutes = Take(":") || !rest_.empty() ? Number(2, 2) : 0;
    offset_minutes_ = (west ? -1 : 1) * ((hours * 60) + minutes);
    return hours >= 0 && hours <= 18 && minutes >= 0 && minutes <= 59;
  }

  std::string_view rest_;
  size_t digits_ = 0;  // of the last number
  int year_ = 1970;
  int month_ = 1;
  int day_ = 1;
  int hour_ = 0;
  int minute_ = 0;
  int second_ = 0;
  int64_t us_ = 0;
  int offset_minutes_ = 0;
  bool has_time_ = false;
  bool has_zone_ = false;
  bool is_cut_ = false;
};

// Calls `field` for each run of one letter and `literal` for the rest, while they return true.
bool Walk(std::string_view pattern, const auto& field, const auto& literal) {
  bool quoted = false;
  while (!pattern.empty()) {
    const char c = pattern[0];
    size_t count = 1;
    if (c == '\'') {
      quoted = !quoted;
    } else if (quoted || (!IsLetter(c) && c != '[')) {
      if (!literal(pattern.substr(0, 1))) return false;
    } else {
      count = std::min(pattern.find_first_not_of(c), pattern.size());
      if (!field(c, count)) return false;
    }
    pattern.remove_prefix(count);
  }
  return true;
}

}  // namespace

std::optional<Moment> ParseMoment(std::string_view text, DateOrder order) {
  Reader reader(text);
  return reader.Spelled(order) ? reader.Finish() : std::nullopt;
}

std::optional<Moment> ParseMoment(std::string_view text, std::string_view pattern) {
  Reader reader(text);
  const bool fits = Walk(
      pattern, [&](char letter, size_t count) { return reader.Field(letter, count); },
      [&](std::string_view literal) { return reader.Take(literal); });
  return fits && !pattern.empty() ? reader.Finish() : std::nullopt;
}

void CheckPattern(std::string_view pattern) {
  const auto check = [](char letter, size_t /*count*/) {
    if (std::string_view("yMdHhmsSaEXxZ").find(letter) != std::string_view::npos) return true;
    throw Error(ErrorCode::kInvalidArgument, "a pattern cannot hold {}", letter)
        .WithHint("use y, M, d, E, H, h, a, m, s, S, X and Z, and put other letters in quotes");
  };
  Walk(pattern, check, [](std::string_view) { return true; });
}

}  // namespace tarn::files
