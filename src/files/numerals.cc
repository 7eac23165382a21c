#include "files/numerals.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <utility>

#include "base/text.h"
#include "schema/value_text.h"

namespace tarn::files {
namespace {

constexpr size_t kLongestNumeral = 400;
constexpr int kDigitsOfAnyDouble = 15;
constexpr std::string_view kMinus = "\u2212";

int CountDigits(std::string_view text, size_t from) {
  size_t at = from;
  while (at < text.size() && text[at] >= '0' && text[at] <= '9') ++at;
  return static_cast<int>(at - from);
}

std::optional<Numeral> ParsePlain(std::string_view text) {
  Numeral numeral{.may_be_code = text.starts_with('+')};
  size_t at = numeral.may_be_code || text.starts_with('-') ? 1 : 0;
  numeral.plain = text.substr(numeral.may_be_code ? 1 : 0);
  numeral.whole_digits = CountDigits(text, at);
  numeral.may_be_code |= numeral.whole_digits > 1 && text[at] == '0';
  at += numeral.whole_digits;
  if (at < text.size() && text[at] == '.') {
    numeral.scale = CountDigits(text, at + 1);
    if (numeral.scale == 0) return std::nullopt;
    at += numeral.scale + 1;
  }
  if (numeral.whole_digits + numeral.scale == 0) return std::nullopt;
  if (at + 1 < text.size() && (text[at] | 32) == 'e') {
    numeral.has_exponent = true;
    at += text[at + 1] == '-' || text[at + 1] == '+' ? 2 : 1;
    const int digits = CountDigits(text, at);
    if (digits == 0) return std::nullopt;
    at += digits;
  }
  return at == text.size() ? std::optional(numeral) : std::nullopt;
}

// Takes out the marks between groups of three digits.
std::optional<Numeral> ParseGrouped(std::string_view text, bool comma, std::string& buffer) {
  const auto gaps = std::to_array<std::string_view>(
      {comma ? "." : ",", comma ? " " : "'", "\u00a0", "\u202f", "\u2019"});
  const size_t sign = text.starts_with('-') ? 1 : 0;
  const int leading = CountDigits(text, sign);
  buffer = text.substr(0, sign + leading);
  text.remove_prefix(buffer.size());
  const auto* gap = std::ranges::find_if(gaps, [&](auto each) { return text.starts_with(each); });
  const bool may_group = gap != gaps.end() && leading >= 1 && leading <= 3 && buffer[sign] != '0';
  while (may_group && text.starts_with(*gap) && CountDigits(text, gap->size()) == 3) {
    buffer += text.substr(gap->size(), 3);
    text.remove_prefix(gap->size() + 3);
  }
  if (text.starts_with(comma ? ',' : '.') && leading > 0) {
    buffer.append(".").append(text.substr(1));
  } else if (!text.empty()) {
    return std::nullopt;
  }
  return ParsePlain(buffer);
}

// What follows a typographic minus, or the digits of an accountant's (1.50) or 1.50-. Else empty.
std::string_view Negated(std::string_view text) {
  if (text.starts_with(kMinus)) return text.substr(kMinus.size());
  if (text.starts_with('(') && text.ends_with(')')) return text.substr(1, text.size() - 2);
  return text.ends_with('-') ? text.substr(0, text.size() - 1) : "";
}

// Without the zeros at either end.
std::string SignificantDigits(std::string_view plain) {
  std::string digits;
  for (const char c : plain.substr(0, plain.find_first_of("eE"))) {
    if ((c >= '1' && c <= '9') || (c == '0' && !digits.empty())) digits += c;
  }
  digits.erase(digits.find_last_not_of('0') + 1);
  return digits;
}

}  // namespace

std::optional<Numeral> ParseNumeral(std::string_view text, DecimalMark mark, std::string& buffer) {
  if (text.size() > kLongestNumeral) return std::nullopt;
  const std::optional<Numeral> plain = ParsePlain(text);
  if (const std::string_view digits = plain ? "" : Negated(text); CountDigits(digits, 0) > 0) {
    const std::string ascii = '-' + std::string(digits);
    auto numeral = ParseNumeral(ascii, mark, buffer);
    if (numeral) numeral = ParsePlain(buffer = std::string(numeral->plain));
    if (numeral && numeral->scale == 0 && !text.starts_with(kMinus)) numeral->may_be_code = true;
    return numeral;
  }
  // Groups that neither mark comes into mean the same in every spelling.
  if (!plain && mark != DecimalMark::kComma && text.find_first_of(".,") == text.npos) {
    return ParseGrouped(text, false, buffer);
  }
  if (mark == DecimalMark::kPlain || (plain && plain->scale == 0)) return plain;
  if (mark == DecimalMark::kDoubtful) {
    return plain && ParseGrouped(text, true, buffer) ? std::nullopt : plain;
  }
  if (plain && mark == DecimalMark::kPoint) return plain;
  return ParseGrouped(text, mark == DecimalMark::kComma, buffer);
}

std::optional<double> ParseNonFinite(std::string_view text) {
  if (text == "NaN" || text == "nan") return std::numeric_limits<double>::quiet_NaN();
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  if (text != "Infinity" && text != "Inf" && text != "inf") return std::nullopt;
  return (negative ? -1 : 1) * std::numeric_limits<double>::infinity();
}

std::optional<int64_t> ToLong(const Numeral& numeral) {
  if (numeral.IsWhole()) return ParseInteger(numeral.plain);
  const auto whole = ToDecimal(numeral, 19, 0);
  if (!whole || *whole != static_cast<int64_t>(*whole)) return std::nullopt;
  return static_cast<int64_t>(*whole);
}

std::optional<Int128> ToDecimal(const Numeral& numeral, int precision, int scale) {
  const auto value = ParseDecimal(numeral.plain, scale, Rounding::kExact);
  return value && std::max(*value, -*value) < PowerOfTen(precision) ? value : std::nullopt;
}

std::optional<double> ToDouble(const Numeral& numeral) {
  const auto value = ParseFloating(numeral.plain, TypeKind::kDouble);
  const bool is_short = numeral.whole_digits + numeral.scale <= kDigitsOfAnyDouble;
  if (!value || (is_short && !numeral.has_exponent)) return value;
  const std::string digits = SignificantDigits(numeral.plain);
  std::array<char, kLongestNumeral + 16> text;
  const auto prints_so = [&](auto... precision) {
    char* end =
        std::to_chars(text.begin(), text.end(), *value, std::chars_format::scientific, precision...)
            .ptr;
    return SignificantDigits({text.begin(), end}) == digits;
  };
  return prints_so() || prints_so(static_cast<int>(digits.size()) - 1) ? value : std::nullopt;
}

}  // namespace tarn::files
