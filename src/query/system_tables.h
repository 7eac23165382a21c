// The tables that Tarn makes up on demand: each catalog's information_schema, and catalog `system`.
#pragma once
#include <functional>
#include <optional>
#include <string>

#include "query/services.h"

namespace tarn::query {

// What a query's conditions imply for a table with these columns.
using ImpliedFilter = std::function<Predicate(const Type& columns)>;

// Returns a SELECT of the rows that the caller may see, or nullopt if `name` is no such table.
// Throws kForbidden. Blocks.
std::optional<std::string> PrepareSystemTable(catalog::Catalog& catalog, catalog::Caller& caller,
                                              const catalog::RelationName& name,
                                              engine::Worker& worker, const ImpliedFilter& implied);

}  // namespace tarn::query
