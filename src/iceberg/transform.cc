#include "iceberg/transform.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "schema/value_text.h"

namespace tarn::iceberg {
namespace {

using Kind = Transform::Kind;

// In the order of Kind.
constexpr auto kNames = std::to_array<std::string_view>(
    {"identity", "bucket", "truncate", "year", "month", "day", "hour", "void"});

bool IsOneOf(const Type& type, std::initializer_list<TypeKind> kinds) {
  return std::ranges::find(kinds, type.kind) != kinds.end();
}

int64_t Microseconds(const Type& type, int64_t value) {
  const bool is_finer = IsOneOf(type, {TypeKind::kTimestampNs, TypeKind::kTimestampTzNs});
  return is_finer ? FloorDivide(value, 1000) : value;
}

// The 32-bit x86 variant, with the seed 0.
uint32_t Murmur3(std::string_view bytes) {
  const auto scramble = [](uint32_t word) { return std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593; };
  const auto size = static_cast<uint32_t>(bytes.size());
  uint32_t hash = 0;
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    hash ^= scramble(LoadLittleEndian<uint32_t>(bytes.data()));
    hash = (std::rotl(hash, 13) * 5) + 0xe6546b64;
  }
  std::array<char, 4> tail{};
  std::ranges::copy(bytes, tail.begin());
  hash ^= scramble(std::bit_cast<uint32_t>(tail)) ^ size;
  hash = (hash ^ (hash >> 16)) * 0x85ebca6b;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35;
  return hash ^ (hash >> 16);
}

int64_t Bucket(const Type& type, const Value& value, int32_t count) {
  std::string bytes;
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    AppendLittleEndian(Microseconds(type, *integer), bytes);
  } else {
    AppendBinaryValue(type, value, bytes);
  }
  return (Murmur3(bytes) & INT32_MAX) % count;
}

Int128 RoundDown(Int128 number, int32_t width) {
  return number - (((number % width) + width) % width);
}

Value Truncate(const Type& type, const Value& value, int32_t width) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    const auto rounded = static_cast<int64_t>(RoundDown(*integer, width));
    return type.kind == TypeKind::kInt ? int64_t{static_cast<int32_t>(rounded)} : rounded;
  }
  if (const auto* unscaled = std::get_if<Int128>(&value)) return RoundDown(*unscaled, width);
  const auto& text = std::get<std::string>(value);
  const auto end = std::ranges::find_if(text, [&](char byte) {
    const bool continues_character = type.kind == TypeKind::kString && (byte & 0xC0) == 0x80;
    return !continues_character && width-- == 0;
  });
  return std::string(text.begin(), end);
}

int64_t MonthsSince1970(int64_t days) {
  constexpr int64_t kMonthsIn400Years = 4800;
  constexpr int64_t kDaysIn400Years = 146'097;
  const auto first_day = [](int64_t months) {
    const int64_t years = FloorDivide(months, 12);
    return DaysFromCivil(1970 + years, static_cast<int>(months - (years * 12)) + 1, 1);
  };
  int64_t months = FloorDivide(days * kMonthsIn400Years, kDaysIn400Years) + 1;
  while (first_day(months) > days) --months;
  return months;
}

int64_t DatePart(Kind kind, const Type& type, int64_t value) {
  if (kind == Kind::kHour) return FloorDivide(Microseconds(type, value), kDayUs / 24);
  const int64_t days =
      type.kind == TypeKind::kDate ? value : FloorDivide(Microseconds(type, value), kDayUs);
  if (kind == Kind::kDay) return days;
  return FloorDivide(MonthsSince1970(days), kind == Kind::kYear ? 12 : 1);
}

void CheckKnown(Kind kind) {
  if (kind != Kind::kUnknown) return;
  throw Error(ErrorCode::kUnsupported, "Tarn does not know this partition transform")
      .WithHint("write to the table with the engine that partitioned it");
}

}  // namespace

bool Transform::Accepts(const Type& source) const {
  using enum TypeKind;
  const bool is_primitive = !source.IsNested() && source.kind != kVariant;
  const bool is_timestamp =
      IsOneOf(source, {kTimestamp, kTimestampTz, kTimestampNs, kTimestampTzNs});
  const bool truncates = IsOneOf(source, {kInt, kLong, kDecimal, kString, kBinary});
  switch (kind) {
    case Kind::kIdentity:
      return is_primitive && !IsOneOf(source, {kGeometry, kGeography});
    case Kind::kBucket:
      return truncates || is_timestamp || IsOneOf(source, {kDate, kTime, kUuid, kFixed});
    case Kind::kTruncate:
      return truncates;
    case Kind::kYear:
    case Kind::kMonth:
    case Kind::kDay:
      return is_timestamp || source.kind == kDate;
    case Kind::kHour:
      return is_timestamp;
    case Kind::kVoid:
      return true;
    case Kind::kUnknown:
      return is_primitive;
  }
  return false;
}

bool Transform::KeepsOrder() const { return kind != Kind::kBucket && kind < Kind::kVoid; }

Type Transform::ResultType(const Type& source) const {
  CheckKnown(kind);
  if (kind == Kind::kIdentity || kind == Kind::kTruncate) return source;
  if (kind == Kind::kVoid && Transform().Accepts(source)) return source;
  return {.kind = kind == Kind::kDay ? TypeKind::kDate : TypeKind::kInt};
}

Value Transform::Apply(const Type& source, const Value& value) const {
  CheckKnown(kind);
  if (kind == Kind::kVoid || IsNull(value)) return {};
  if (kind == Kind::kIdentity) return value;
  if (kind == Kind::kBucket) return Bucket(source, value, width);
  if (kind == Kind::kTruncate) return Truncate(source, value, width);
  return DatePart(kind, source, std::get<int64_t>(value));
}

Transform ParseTransform(std::string_view text) {
  const std::string_view name = text.substr(0, text.find_first_of("[("));
  const auto kind = static_cast<Kind>(std::ranges::find(kNames, name) - kNames.begin());
  const std::string_view brackets = text.substr(name.size());
  if (kind != Kind::kBucket && kind != Kind::kTruncate) {
    return {.kind = brackets.empty() ? kind : Kind::kUnknown};
  }
  const bool is_enclosed = brackets.starts_with('[') && brackets.ends_with(']');
  const int32_t width =
      is_enclosed ? ParseInteger<int32_t>(brackets.substr(1, brackets.size() - 2)).value_or(0) : 0;
  if (width <= 0) {
    throw Error(ErrorCode::kInvalidArgument,
                "transform '{}' needs a positive number in brackets, as in bucket[16]", text);
  }
  return {.kind = kind, .width = width};
}

}  // namespace tarn::iceberg
