// Narrows a MERGE to the files that may hold the source's keys.
#pragma once
#include <string>
#include <vector>

#include "query/query.h"

namespace tarn::query {

// For each `target column = source column` that `on` demands, what the source's values imply for
// the target's. `rows` is the source as a relation in DuckDB's SQL. Blocks.
std::vector<Predicate> KeyFilters(engine::Worker& worker, const Term& on, const Input& target,
                                  const Input& source, const std::string& rows);

}  // namespace tarn::query
