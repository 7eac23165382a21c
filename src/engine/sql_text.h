// Names, values and types as DuckDB's SQL spells them.
#pragma once
#include <string>
#include <string_view>

#include "schema/type.h"
#include "schema/value.h"

namespace tarn::engine {

std::string QuoteName(std::string_view name);
std::string QuoteString(std::string_view text);

// Structs get their fields' logical names.
std::string SqlType(const Type& type);
// The inverse, with no ids. Throws kUnsupported for a type that no table can hold.
Type ParseSqlType(std::string_view text);
// An expression of exactly SqlType(type).
std::string SqlValue(const Type& type, const Value& value);
// The same in two steps, for values that go to a worker as rows: a value as text, and an expression
// that turns such text into SqlType(type).
std::optional<std::string> ValueText(const Type& type, const Value& value);
std::string FromText(const Type& type, std::string_view text);
// Turns an expression of the integer that a Value holds into one that casts to SqlType(type).
std::string FromInteger(const Type& type, std::string_view number);

inline bool IsNanoseconds(TypeKind kind) {
  return kind == TypeKind::kTimestampNs || kind == TypeKind::kTimestampTzNs;
}

}  // namespace tarn::engine
