// The tables that Tarn makes up on demand: each catalog's information_schema, and catalog `system`.
#pragma once
#include <optional>
#include <string>

#include "query/services.h"

namespace tarn::query {

// Returns nullopt if `name` is no such table.
std::optional<Type> FindSystemColumns(const catalog::RelationName& name);

// Returns a SELECT of the rows that the caller may see, perhaps without some that fail the filter.
// Throws kForbidden. Blocks.
std::string PrepareSystemTable(catalog::Catalog& catalog, catalog::Caller& caller,
                               const catalog::RelationName& name, engine::Worker& worker,
                               const Predicate& filter);

}  // namespace tarn::query
