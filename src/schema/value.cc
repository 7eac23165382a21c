#include "schema/value.h"

#include <cmath>

#include "base/bytes.h"
#include "base/error.h"

namespace tarn {
namespace {

void AppendTwosComplement(Int128 value, std::string& out) {
  int length = 1;
  for (Int128 rest = value >> 7; rest != 0 && rest != -1; rest >>= 8) ++length;
  while (length-- > 0) out += static_cast<char>(value >> (8 * length));
}

}  // namespace

bool IsNan(const Value& value) {
  const double* number = std::get_if<double>(&value);
  return number != nullptr && std::isnan(*number);
}

bool ValueLess(const Value& a, const Value& b) {
  const double* x = std::get_if<double>(&a);
  const double* y = std::get_if<double>(&b);
  if (x == nullptr || y == nullptr) return a < b;
  if (std::isnan(*x) || std::isnan(*y)) return !std::isnan(*x);
  return *x < *y || (*x == *y && std::signbit(*x) && !std::signbit(*y));
}

void AppendBinaryValue(const Type& type, const Value& value, std::string& out) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    if (type.kind == TypeKind::kBoolean) {
      out += static_cast<char>(*integer);
    } else if (type.kind == TypeKind::kInt || type.kind == TypeKind::kDate) {
      AppendLittleEndian(static_cast<int32_t>(*integer), out);
    } else {
      AppendLittleEndian(*integer, out);
    }
  } else if (const auto* number = std::get_if<double>(&value)) {
    if (type.kind == TypeKind::kFloat) {
      AppendLittleEndian(static_cast<float>(*number), out);
    } else {
      AppendLittleEndian(*number, out);
    }
  } else if (const auto* unscaled = std::get_if<Int128>(&value)) {
    AppendTwosComplement(*unscaled, out);
  } else {
    out += std::get<std::string>(value);
  }
}

Value ParseBinaryValue(const Type& type, std::string_view bytes) {
  switch (type.kind) {
    case TypeKind::kBoolean:
      if (bytes.size() == 1) return int64_t{bytes[0] != 0 ? 1 : 0};
      break;
    case TypeKind::kInt:
    case TypeKind::kLong:
    case TypeKind::kDate:
      if (bytes.size() == 4) return int64_t{LoadLittleEndian<int32_t>(bytes.data())};
      [[fallthrough]];
    case TypeKind::kTime:
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
    case TypeKind::kTimestampNs:
    case TypeKind::kTimestampTzNs:
      if (bytes.size() == 8) return LoadLittleEndian<int64_t>(bytes.data());
      break;
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      if (bytes.size() == 4) return double{LoadLittleEndian<float>(bytes.data())};
      if (bytes.size() == 8) return LoadLittleEndian<double>(bytes.data());
      break;
    case TypeKind::kDecimal:
      return ParseTwosComplement(bytes);
    default:
      return std::string(bytes);
  }
  throw Error(ErrorCode::kCorrupt, "a value of type {} cannot be {} bytes long", TypeName(type),
              bytes.size());
}

Int128 ParseTwosComplement(std::string_view bytes) {
  if (bytes.empty() || bytes.size() > sizeof(Int128)) {
    throw Error(ErrorCode::kCorrupt, "a decimal cannot be {} bytes long", bytes.size());
  }
  Int128 value = (bytes[0] & 0x80) != 0 ? -1 : 0;
  for (const unsigned char byte : bytes) value = (value << 8) | byte;
  return value;
}

}  // namespace tarn
