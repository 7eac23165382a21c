// The columns that a refresh gives its table, and how the table grows to hold them.
#pragma once
#include <string>
#include <vector>

#include "derived/refresh_definition.h"

namespace tarn::derived {

// A query's columns, under the names that the definition gives them.
Type NamedColumns(const RefreshDefinition& definition, Type columns);

// The table that holds these columns: those that were declared, and then the rest.
table::Definition TableFor(const RefreshDefinition& definition, const Type& columns);

// True if `wanted` has each of the table's columns, of its type; and, if `exactly`, in its place
// and with no others.
bool KeepsColumns(const table::Layout& layout, const table::Definition& wanted, bool exactly);

// What gives the table the columns and nested fields of `wanted` that it lacks.
std::vector<table::Edit> Additions(const table::Layout& layout, const table::Definition& wanted);

// What changes a table's properties and clustering from one declaration to another.
std::vector<table::Edit> Redeclaration(const table::Definition& before,
                                       const table::Definition& after);

}  // namespace tarn::derived
