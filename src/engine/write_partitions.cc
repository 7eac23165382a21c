#include "engine/write_partitions.h"

#include "base/error.h"
#include "base/text.h"
#include "engine/sql_text.h"
#include "iceberg/transform.h"
#include "schema/value_text.h"

namespace tarn::engine {
namespace {

using enum TypeKind;
using Kind = iceberg::Transform::Kind;
using Sql = std::string;

// Murmur3, in UBIGINTs that hold 32 bits, so that no product overflows.
Sql Low(const Sql& x) { return fmt::format("(({}) & 4294967295::UBIGINT)", x); }
Sql Times(const Sql& x, uint64_t factor) { return Low(fmt::format("{} * {}::UBIGINT", x, factor)); }
// The product is two copies side by side, which names `x` only once.
Sql Rotate(const Sql& x, int bits) {
  return Low(fmt::format("({} * 4294967297::UBIGINT) >> {}", x, 32 - bits));
}
Sql Absorb(const Sql& hash, const Sql& block) {
  return fmt::format("xor({}, {})", hash, Times(Rotate(Times(block, 0xcc9e2d51), 15), 0x1b873593));
}
Sql Round(const Sql& hash, const Sql& block) {
  return Low(Rotate(Absorb(hash, block), 13) + " * 5::UBIGINT + 3864292196::UBIGINT");
}
Sql Finish(const Sql& hash, const Sql& length) {
  const auto fold = [](const Sql& x, int bits) {
    return fmt::format("xor({0}, {0} >> {1})", x, bits);
  };
  const Sql sized = fmt::format("xor({}, {}::UBIGINT)", hash, length);
  return fold(Times(fold(Times(fold(sized, 16), 0x85ebca6b), 13), 0xc2b2ae35), 16);
}

Sql HashLong(const Sql& x) {
  const auto half = [&](int shift) {
    return fmt::format("(({}::BIGINT >> {}) & 4294967295)::UBIGINT", x, shift);
  };
  return Finish(Round(Round("0::UBIGINT", half(0)), half(32)), "8");
}

// Computes `value` once, however often `body` uses it.
Sql Let(const Sql& value, std::string_view name, const Sql& body) {
  return fmt::format("list_transform([{}], lambda {}: {})[1]", value, name, body);
}

Sql HashBytes(const Sql& bytes) {
  // Little-endian. A slice past the end is empty, and an empty tail changes no hash.
  const auto block = [](std::string_view number) {
    return fmt::format(
        R"(('\x00'::BLOB || __b[{0}+4:{0}+4] || __b[{0}+3:{0}+3] || __b[{0}+2:{0}+2] || __b[{0}+1:{0}+1])::BIT::UBIGINT)",
        fmt::format("4 * {}", number));
  };
  const Sql count = "(octet_length(__b) // 4)";
  const Sql body = fmt::format(
      "list_reduce(list_transform(range({}), lambda __i: {}), lambda __h, __k: {}, 0::UBIGINT)",
      count, block("__i"), Round("__h", "__k"));
  return Let(bytes, "__b",
             Let(Absorb(body, block(count)), "__m", Finish("__m", "octet_length(__b)")));
}

Sql FloorDivide(const Sql& x, int64_t by) {
  return fmt::format("({0} // {1} - ({0} % {1} < 0)::INTEGER)", x, by);
}

// The value as Value holds it.
PartitionKey Identity(const Type& type, const Sql& x) {
  const auto key = [&](fmt::format_string<const Sql&> format, TypeKind form) {
    return PartitionKey{fmt::format(format, x), {.kind = form}};
  };
  switch (type.kind) {
    case kDate:
      return key("({} - DATE '1970-01-01')", kLong);
    case kTime:
    case kTimestamp:
    case kTimestampTz:
      return key("epoch_us({})", kLong);
    case kTimestampNs:
    case kTimestampTzNs:
      return key("epoch_ns({})", kLong);
    case kFloat:
    case kDouble:  // as text, in which -0.0 is not 0.0; every NaN is one value
      return key("replace(({})::VARCHAR, '-nan', 'nan')", type.kind);
    case kDecimal:
      return key("replace(({})::VARCHAR, '.', '')::HUGEINT", kDecimal);
    case kString:
      return key("({})", kString);
    case kUuid:
    case kFixed:
    case kBinary:
      return key("({})::BLOB", kBinary);
    default:
      return key("({})::BIGINT", kLong);
  }
}

Sql Microseconds(const Type& type, const Sql& plain) {
  return IsNanoseconds(type.kind) ? FloorDivide(plain, 1000) : plain;
}

Sql Hash(const Type& type, const PartitionKey& plain) {
  switch (plain.form.kind) {
    case kString:
      return HashBytes(fmt::format("encode({})", plain.sql));
    case kBinary:
      return HashBytes(plain.sql);
    case kDecimal:  // in the fewest bytes that keep its sign
      return HashBytes(Let(
          plain.sql, "__u",
          "(__u::BIT::BLOB)[16 - length(bin(CASE WHEN __u < 0 THEN ~__u ELSE __u END)) // 8:16]"));
    default:
      return HashLong(Microseconds(type, plain.sql));
  }
}

Sql Truncate(const PartitionKey& plain, int64_t width) {
  if (plain.form.kind == kString) return fmt::format("substring({}, 1, {})", plain.sql, width);
  if (plain.form.kind == kBinary) return fmt::format("({})[1:{}]", plain.sql, width);
  return fmt::format("({0} - ({0} % {1} + {1}) % {1})", plain.sql, width);
}

Sql TimeUnit(Kind unit, const Type& type, const Sql& plain) {
  if (unit == Kind::kHour) return FloorDivide(Microseconds(type, plain), kDayUs / 24);
  Sql days = type.kind == kDate ? plain : FloorDivide(Microseconds(type, plain), kDayUs);
  if (unit == Kind::kDay) return days;
  const Sql date = fmt::format("(DATE '1970-01-01' + {}::INTEGER)", days);
  if (unit == Kind::kYear) return fmt::format("(year({}) - 1970)", date);
  return fmt::format("((year({0}) - 1970) * 12 + month({0}) - 1)", date);
}

}  // namespace

PartitionKey PlanPartitionKey(std::string_view text, const Type& type, const Sql& source) {
  const iceberg::Transform transform = iceberg::ParseTransform(text);
  const Type number{.kind = kLong};
  const PartitionKey plain = Identity(type, source);
  switch (transform.kind) {
    case Kind::kVoid:
      return {"NULL::BIGINT", number};
    case Kind::kIdentity:
      return plain;
    case Kind::kBucket:
      return {fmt::format("(({} & 2147483647::UBIGINT)::INTEGER % {})", Hash(type, plain),
                          transform.width),
              number};
    case Kind::kTruncate:
      return {Truncate(plain, transform.width), plain.form};
    case Kind::kUnknown:
      throw Error(ErrorCode::kUnsupported, "Tarn does not know the partition transform {}", text)
          .WithHint("change the table's partitioning, or write to it with another engine");
    default:
      return {TimeUnit(transform.kind, type, plain.sql), number};
  }
}

std::string PartitionKey::Text(std::string_view key) const {
  if (form.kind == kString) return fmt::format("hex(encode({}))", key);
  return fmt::format("{}({})", form.kind == kBinary ? "hex" : "", key);
}

Value PartitionKey::Parse(const std::optional<std::string>& text) const {
  if (!text) return {};
  if (form.kind == kLong) return ParseInteger(*text).value();
  if (form.kind == kDecimal) return ParseDecimal(*text, 0, Rounding::kExact).value();
  if (form.kind == kFloat || form.kind == kDouble) return ParseFloating(*text, form.kind).value();
  std::string bytes;
  for (size_t i = 0; i < text->size(); i += 2) {
    bytes += static_cast<char>(ParseInteger(std::string_view(*text).substr(i, 2), 16).value());
  }
  return bytes;
}

}  // namespace tarn::engine
