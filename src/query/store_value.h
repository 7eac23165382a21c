// Store assignment: the conversion of a value for a column, as Databricks makes it. Between the
// types that it allows, that is CAST.
#pragma once
#include <string>

#include "table/layout.h"

namespace tarn::query {

// `value` is a column reference in DuckDB's SQL, of type `from`. Structs' fields go by position, or
// if `by_name` and the two share a name, by name. Throws kInvalidArgument for types that cannot
// match.
std::string StoreValue(const table::Layout& layout, const Field& column, const std::string& value,
                       const Type& from, bool by_name);

// The n of a CHAR(n) column, and otherwise 0.
int CharLength(const table::Layout& layout, const Field& column);

// Searches a struct's own fields, in any letter case. Returns null if there is none.
const Field* FindMember(const Type& parent, std::string_view name);

}  // namespace tarn::query
