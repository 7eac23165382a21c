#include "iceberg/value_json.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/error.h"
#include "base/ids.h"
#include "base/json.h"
#include "schema/value_text.h"

namespace tarn::iceberg {
namespace {

using enum TypeKind;
// Nullopt for a literal that is not in order.
using Parsed = std::optional<Value>;

bool InNanoseconds(const Type& type) {
  return type.kind == kTimestampNs || type.kind == kTimestampTzNs;
}

std::string TimeText(const Type& type, int64_t time) {
  std::string text;
  if (type.kind == kDate) {
    text = FormatDate(static_cast<int32_t>(time));
  } else if (InNanoseconds(type)) {
    text = fmt::format("{}{:03}", FormatTimestamp(FloorDivide(time, 1000)),
                       ((time % 1000) + 1000) % 1000);
  } else {
    text = FormatTimestamp(time);
  }
  if (type.kind == kTime) return text.substr(text.find('T') + 1);
  if (text.front() != '-' && text.find('-') > 4) text.insert(0, "+");  // ISO 8601's long years
  return type.kind == kTimestampTz || type.kind == kTimestampTzNs ? text + "+00:00" : text;
}

void WriteFloating(double number, JsonWriter& out) {
  if (std::isnan(number)) {
    out.Value("NaN");
  } else if (std::isinf(number)) {
    out.Value(number > 0 ? "Infinity" : "-Infinity");
  } else {
    // Java takes no number without a point or an exponent for a double.
    const std::string text = fmt::format("{}", number);
    out.Raw(text.find_first_of(".e") == std::string::npos ? text + ".0" : text);
  }
}

Parsed ParseHex(std::string_view text) {
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(2)) {
    const auto byte = text.size() < 2 ? std::nullopt : ParseInteger<uint8_t>(text.substr(0, 2), 16);
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

Parsed ParseExactNumber(const Type& type, std::string_view text) {
  const std::optional<Int128> number = ParseDecimal(text, type.scale, Rounding::kExact);
  if (!number) return ParseFloating(text, kDouble) ? Parsed(Value()) : std::nullopt;
  if (type.kind == kDecimal) return *number;
  return *number < INT64_MIN || *number > INT64_MAX ? Value() : static_cast<int64_t>(*number);
}

Parsed ParseTime(const Type& type, const std::string& text) {
  const auto time = ParseTimestamp(type.kind == kTime ? "1970-01-01T" + text : text);
  if (!time) return std::nullopt;
  int64_t us = 0;
  if (__builtin_sub_overflow(time->local_us, time->offset_us.value_or(0), &us)) return Value();
  if (type.kind == kDate) return us % kDayUs == 0 ? us / kDayUs : Value();
  // The three digits after the microseconds.
  std::string finer = text.substr(std::min(text.find('.'), text.size()));
  finer.resize(std::min(finer.find_first_not_of("0123456789", 1), finer.size()));
  finer.resize(10, '0');
  const int64_t ns = *ParseInteger(finer.substr(7));
  if (!InNanoseconds(type)) return ns == 0 ? us : Value();
  const Int128 total = (Int128{us} * 1000) + ns;
  return total < INT64_MIN || total > INT64_MAX ? Value() : static_cast<int64_t>(total);
}

Parsed Parse(const Type& type, const Json& literal) {
  const bool is_text = literal.is_string();
  if (!is_text && !literal.is_number() && !literal.is_boolean()) return std::nullopt;
  std::string text = is_text ? literal.get<std::string>() : ToText(literal);
  switch (type.kind) {
    case kBoolean:
      text = AsciiLower(text);
      return text == "true" || text == "false" ? Parsed(int64_t{text == "true"}) : std::nullopt;
    case kInt:
    case kLong:
    case kDecimal:
      return ParseExactNumber(type, text);
    case kFloat:
    case kDouble:
      return ParseFloating(text, type.kind);
    case kDate:
    case kTime:
    case kTimestamp:
    case kTimestampTz:
      return is_text ? ParseTime(type, text) : ParseExactNumber(type, text);
    case kTimestampNs:
    case kTimestampTzNs:
      // Some clients count these in microseconds, and some in nanoseconds.
      return is_text ? ParseTime(type, text) : Value();
    case kString:
      return is_text ? Parsed(text) : std::nullopt;
    case kUuid:
      std::erase(text, '-');
      return is_text && text.size() == 32 ? ParseHex(text) : std::nullopt;
    case kFixed:
    case kBinary:
      return is_text ? ParseHex(text) : std::nullopt;
    default:
      return type.IsNested() ? std::nullopt : Parsed(Value());
  }
}

}  // namespace

std::string ToUpperHex(std::string_view bytes) {
  std::string hex = ToHex(bytes);
  for (char& digit : hex) digit = static_cast<char>(std::toupper(digit));
  return hex;
}

void WriteValue(const Type& type, const Value& value, JsonWriter& out) {
  const auto* integer = std::get_if<int64_t>(&value);
  const auto* bytes = std::get_if<std::string>(&value);
  if (integer && type.kind == kBoolean) {
    out.Value(*integer != 0);
  } else if (integer && (type.kind == kInt || type.kind == kLong)) {
    out.Value(*integer);
  } else if (integer && type.kind >= kDate && type.kind <= kTimestampTzNs) {
    out.Value(TimeText(type, *integer));
  } else if (std::holds_alternative<double>(value) &&
             (type.kind == kFloat || type.kind == kDouble)) {
    WriteFloating(std::get<double>(value), out);
  } else if (std::holds_alternative<Int128>(value) && type.kind == kDecimal) {
    out.Value(FormatDecimal(std::get<Int128>(value), type.scale));
  } else if (bytes && type.kind == kString) {
    out.Value(*bytes);
  } else if (bytes && type.kind == kUuid && bytes->size() == 16) {
    out.Value(FormatUuid(*bytes));
  } else if (bytes && (type.kind == kFixed || type.kind == kBinary)) {
    out.Value(ToUpperHex(*bytes));
  } else {
    out.Raw("null");
  }
}

Value ParseLiteral(const Type& type, const Json& literal) {
  if (Parsed value = Parse(type, literal)) return *std::move(value);
  throw Error(ErrorCode::kInvalidArgument, "{:.100} is not a value of type {}", ToText(literal),
              TypeName(type));
}

}  // namespace tarn::iceberg
