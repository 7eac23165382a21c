// Conversions between types, by Spark's ANSI rules.
#pragma once
#include <optional>
#include <string_view>

#include "query/data_type.h"
#include "query/term.h"

namespace tarn::query {

enum class OnFailure : uint8_t { kFail, kNull };

// Throws kInvalidArgument if no value of the one type can be the other.
Term Cast(Term value, const Type& to, OnFailure on_failure = OnFailure::kFail);
// Also checks the range of a TINYINT or a SMALLINT.
Term Cast(Term value, const DataType& to, OnFailure on_failure);

// The narrowest type that holds both.
std::optional<Type> CommonType(const Type& a, const Type& b);
// Casts them all to their common type. `what` is for the error: "the values of CASE".
Type Unify(Terms& terms, std::string_view what);

// A value that DuckDB orders as Spark orders this one: a NULL in an array or a struct comes first.
Term OrderKey(Term value);

// To go through a nested value: `body` is computed from Element, which stands for each element of
// the list, or for the struct. Both give NULL for NULL.
Term Element(const Type& type);
Term Mapped(const Term& list, const Term& body);
Term WithStruct(const Term& value, const Term& body);
Term FieldOf(const Term& value, const Field& field);
Type EntryType(const Type& map);

// The decimal that holds an exact number: for a literal, just its digits.
Type AsDecimal(const Term& number);

}  // namespace tarn::query
