// The columns that a refresh gives its table, and how the table grows to hold them.
#pragma once
#include <string_view>
#include <vector>

#include "derived/refresh_definition.h"

namespace tarn::derived {

// A struct's field, or the "element", "key" or "value" of a list or a map. Null if there is none.
const Field* FindPart(const Type& parent, std::string_view name);
// False for primitives, and for structs with no name in common, whose fields go by position.
bool MatchesByName(const Type& column, const Type& value);

// A query's columns, under the names that the definition gives them.
Type NamedColumns(const RefreshDefinition& definition, Type columns);

// The table that holds these columns: those that were declared, and then the rest.
table::Definition TableFor(const RefreshDefinition& definition, const Type& columns);

// True if `wanted` has each of the table's columns, of its type; and, if `exactly`, in its place
// and with no others.
bool KeepsColumns(const table::Layout& layout, const table::Definition& wanted, bool exactly);

// Throws unless each column that is declared with a type, and that the table has, is as declared.
void CheckDeclaration(const table::Layout& layout, const table::Definition& declared);

// What gives the table the columns and nested fields of `wanted` that it lacks.
std::vector<table::Edit> Additions(const table::Layout& layout, const table::Definition& wanted);

// What changes a table's properties and clustering from one declaration to another.
std::vector<table::Edit> Redeclaration(const table::Layout& layout, const table::Definition& before,
                                       const table::Definition& after);

}  // namespace tarn::derived
