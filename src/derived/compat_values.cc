#include "derived/compat_values.h"

#include <fmt/format.h>

#include <vector>

#include "engine/nested_sql.h"
#include "engine/sql_text.h"
#include "engine/variants.h"

namespace tarn::derived {
namespace {

using enum TypeKind;

std::string Convert(const Type& type, const std::string& value) {
  if (PlainType(type) == type) return value;
  const auto part = [&](size_t i) { return std::bind_front(Convert, type.fields[i].type); };
  switch (type.kind) {
    case kTimestamp:
      return engine::FromInteger({.kind = kTimestampTz}, fmt::format("epoch_us({})", value));
    // Iceberg's JSON forms, which sort as the values do.
    case kTime:
      return fmt::format("strftime(DATE '1970-01-01' + {}, '%H:%M:%S.%f')", value);
    case kTimestampNs:
      return fmt::format("strftime({}, '%Y-%m-%dT%H:%M:%S.%n')", value);
    case kTimestampTzNs:
      // DuckDB writes whatever follows %n over its last three digits.
      return Convert({.kind = kTimestampNs}, value) + " || '+00:00'";
    case kVariant:
      return engine::JsonOfVariant(value);
    case kList:
      return engine::MapElements(value, part(0));
    case kMap:
      return engine::MapEntries(value, part(0), part(1));
    case kStruct: {
      std::vector<engine::Member> members;
      for (const Field& field : type.fields) {
        members.push_back({field.name, Convert(field.type, engine::MemberOf(value, field.name))});
      }
      return engine::RebuildStruct(value, members);
    }
    default:
      return value;  // a cast does it
  }
}

}  // namespace

Type PlainType(Type type) {
  switch (type.kind) {
    case kFixed:
      return {.kind = kBinary};
    case kTimestamp:
      return {.kind = kTimestampTz};
    case kUuid:
    case kUnknown:
    case kTime:
    case kTimestampNs:
    case kTimestampTzNs:
    case kVariant:
      return {.kind = kString};
    default:
      for (Field& field : type.fields) field.type = PlainType(std::move(field.type));
      return type;
  }
}

std::string PlainValue(const Type& type, const std::string& value) {
  return fmt::format("CAST({} AS {})", Convert(type, value), engine::SqlType(PlainType(type)));
}

}  // namespace tarn::derived
