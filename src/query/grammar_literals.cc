// Numbers, strings, dates and intervals, with the types that Spark gives them.
#include <algorithm>
#include <array>
#include <cctype>

#include "base/characters.h"
#include "query/grammar.h"
#include "query/term.h"
#include "schema/value_text.h"

namespace tarn::query {
namespace {

using enum TypeKind;

size_t SkipDigits(std::string_view text, size_t at) {
  while (at < text.size() && IsDigit(text[at])) ++at;
  return at;
}

struct NumberText {
  std::string_view mantissa;
  std::string_view exponent;  // with its letter
  std::string suffix;         // in lower case

  size_t size() const { return mantissa.size() + exponent.size() + suffix.size(); }
};

// The lexer cuts "1.5e-3" into five tokens, so numbers are read from the text.
std::optional<NumberText> ScanNumber(std::string_view text) {
  const auto at = [&](size_t i) { return i < text.size() ? text[i] : '\0'; };
  if (!IsDigit(at(0)) && !(at(0) == '.' && IsDigit(at(1)))) return std::nullopt;
  size_t mantissa = SkipDigits(text, 0);
  if (at(mantissa) == '.') mantissa = SkipDigits(text, mantissa + 1);
  size_t end = mantissa;
  const size_t digits = end + (at(end + 1) == '+' || at(end + 1) == '-' ? 2 : 1);
  if ((at(end) == 'e' || at(end) == 'E') && IsDigit(at(digits))) end = SkipDigits(text, digits);
  NumberText number{text.substr(0, mantissa), text.substr(mantissa, end - mantissa)};
  for (; std::isalnum(static_cast<uint8_t>(at(end))) != 0 || at(end) == '_'; ++end) {
    number.suffix += static_cast<char>(std::tolower(at(end)));
  }
  const bool is_number = IsOneOf({Token::Kind::kWord, number.suffix}, "l|s|y|d|f|bd");
  return is_number || number.suffix.empty() ? std::optional(number) : std::nullopt;
}

struct IntervalUnit {
  std::string_view words;
  int64_t months;
  int64_t us;
  char mark;  // before it, in a literal such as '1 02:03' DAY TO MINUTE
};

constexpr auto kIntervalUnits = std::to_array<IntervalUnit>({
    {"YEAR|YEARS", 12},
    {"MONTH|MONTHS", 1, 0, '-'},
    {"WEEK|WEEKS", 0, 7 * kDayUs},
    {"DAY|DAYS", 0, kDayUs},
    {"HOUR|HOURS", 0, 3600 * kSecondUs, ' '},
    {"MINUTE|MINUTES", 0, 60 * kSecondUs, ':'},
    {"SECOND|SECONDS", 0, kSecondUs, ':'},
    {"MILLISECOND|MILLISECONDS", 0, 1000},
    {"MICROSECOND|MICROSECONDS", 0, 1},
});

const IntervalUnit* UnitOf(const Token& token) {
  const auto* const found = std::ranges::find_if(
      kIntervalUnits, [&](const IntervalUnit& unit) { return IsOneOf(token, unit.words); });
  return found == kIntervalUnits.end() ? nullptr : found;
}

class IntervalSum {
 public:
  explicit IntervalSum(Cursor& in) : in_(in) {}

  void Add(std::string_view amount, const IntervalUnit* unit, int sign = 1) {
    if (unit == nullptr) in_.Reject("an interval is numbers and units, such as 1 DAY 2 HOURS");
    const bool seconds = unit->us == kSecondUs;
    const auto count = ParseDecimal(Trim(amount), seconds ? 6 : 0, Rounding::kExact);
    if (!count || *count > INT64_MAX || *count < -INT64_MAX) in_.Reject("this is no interval");
    months_ += sign * *count * unit->months;
    us_ += sign * *count * (seconds ? 1 : unit->us);
    if (std::max(months_, -months_) > INT32_MAX || std::max(us_, -us_) > INT64_MAX) {
      in_.Reject("this interval is too long");
    }
    has_months_ = has_months_ || unit->months != 0;
    has_us_ = has_us_ || unit->us != 0;
    has_time_ = has_time_ || unit->us % kDayUs != 0;
  }

  // '1 day -2 hours'
  void AddWords(std::string_view text) {
    const auto word = [&] {
      const std::string_view first = (text = Trim(text)).substr(0, text.find(' '));
      text.remove_prefix(first.size());
      return first;
    };
    do {
      const std::string_view amount = word();
      Add(amount, UnitOf({Token::Kind::kWord, std::string(word())}));
    } while (!Trim(text).empty());
  }

  // '1 02:03' DAY TO MINUTE
  void AddFields(std::string_view text, const IntervalUnit* first, const IntervalUnit* last) {
    if (last == nullptr || last <= first) in_.Reject("an interval goes TO a smaller unit");
    const int sign = text.starts_with('-') ? -1 : 1;
    if (sign < 0) text.remove_prefix(1);
    for (const IntervalUnit* unit = first; unit != last; ++unit) {
      const size_t mark = text.find(unit[1].mark);
      if (mark == std::string_view::npos) in_.Reject("this is no interval");
      Add(text.substr(0, mark), unit, sign);
      text.remove_prefix(mark + 1);
    }
    Add(text, last, sign);
  }

  Expr Literal() {
    if (has_months_ && has_us_) in_.Reject("an interval has years and months, or smaller units");
    return LiteralOf(std::to_string(static_cast<int64_t>(months_ + us_)),
                     IntervalType(has_months_ ? kMonths
                                  : has_time_ ? kSeconds
                                              : kDays));
  }

 private:
  Cursor& in_;
  Int128 months_ = 0;
  Int128 us_ = 0;
  bool has_months_ = false;
  bool has_us_ = false;
  bool has_time_ = false;
};

}  // namespace

Expr LiteralOf(std::string text, Type type) {
  return {.text = std::move(text), .type = {std::move(type)}};
}

bool Grammar::SeesNumber() const { return ScanNumber(in_.Rest()).has_value(); }

Expr Grammar::Number(std::string_view sign) {
  const NumberText number = ScanNumber(in_.Rest()).value_or(NumberText());
  const size_t end = in_.Peek().offset + number.size();
  while (in_.Peek().offset < end) in_.Take();
  const std::string text = fmt::format("{}{}{}", sign, number.mantissa, number.exponent);
  const std::string& suffix = number.suffix;
  if (suffix == "d" || suffix == "f" || (suffix.empty() && !number.exponent.empty())) {
    return LiteralOf(text, {suffix == "f" ? kFloat : kDouble});
  }
  if (const auto whole = ParseInteger(text); whole && suffix != "bd") {
    const bool wide = suffix == "l" || !ParseInteger<int32_t>(text);
    if ((suffix == "y" && !ParseInteger<int8_t>(text)) ||
        (suffix == "s" && !ParseInteger<int16_t>(text))) {
      in_.Reject("this number is too large for its type");
    }
    return LiteralOf(std::to_string(*whole), {wide ? kLong : kInt});
  }
  const size_t point = std::min(number.mantissa.find('.'), number.mantissa.size());
  const size_t first = std::min(number.mantissa.find_first_not_of('0'), point);
  const size_t scale = number.mantissa.size() - std::min(point + 1, number.mantissa.size());
  const size_t precision = std::max<size_t>(point - first + scale, 1);
  if (precision > kMaxDecimalPrecision) in_.Reject("a decimal has at most 38 digits");
  if ((!suffix.empty() && suffix != "bd") || !number.exponent.empty()) {
    in_.Reject("this number does not fit its suffix");
  }
  return LiteralOf(text, {kDecimal, static_cast<int32_t>(precision), static_cast<int32_t>(scale)});
}

// The word INTERVAL has been taken.
Expr Grammar::Interval() {
  IntervalSum sum(in_);
  for (bool first = true;; first = false) {
    const size_t mark = in_.Mark();
    const int sign = in_.AcceptUnlisted("-") ? -1 : 1;
    const bool quoted = in_.Peek().kind == Token::Kind::kString;
    const std::string amount = quoted ? in_.Take().text : SeesNumber() ? Number("").text : "";
    const IntervalUnit* unit = amount.empty() ? nullptr : UnitOf(in_.Peek());
    if (unit == nullptr) {
      first ? sum.AddWords(amount) : in_.Rewind(mark);
      return sum.Literal();
    }
    in_.Take();
    if (first && sign > 0 && in_.AcceptUnlisted("TO")) {
      sum.AddFields(Trim(amount), unit, UnitOf(in_.Take()));
      return sum.Literal();
    }
    sum.Add(amount, unit, sign);
  }
}

std::optional<Expr> Grammar::Literal() {
  if (SeesNumber()) return Number("");
  if (in_.Peek().kind == Token::Kind::kString) return LiteralOf(in_.String(), {kString});
  if (in_.AcceptUnlisted("NULL")) return Expr();
  if (in_.SeesUnlisted("TRUE|FALSE")) return LiteralOf(AsciiLower(in_.Take().text), {kBoolean});
  const bool quoted = in_.Peek(1).kind == Token::Kind::kString;
  if (quoted && in_.SeesUnlisted("DATE|TIMESTAMP|TIMESTAMP_NTZ|TIMESTAMP_LTZ")) {
    DataType type = ParseDataType(in_);
    return CastOf(LiteralOf(in_.String(), {kString}), std::move(type));
  }
  if (quoted && in_.AcceptUnlisted("X")) {
    const std::string digits = in_.String();
    if (digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
      in_.Reject("this is not hexadecimal");
    }
    return CallOf("unhex", ExprList(LiteralOf(digits, {kString})));
  }
  const size_t mark = in_.Mark();
  if (!in_.AcceptUnlisted("INTERVAL")) return std::nullopt;
  const bool signed_unit = in_.SeesUnlisted("-") && UnitOf(in_.Peek(2)) != nullptr;
  if (quoted || signed_unit || SeesNumber()) return Interval();
  in_.Rewind(mark);  // a column of that name
  return std::nullopt;
}

}  // namespace tarn::query
