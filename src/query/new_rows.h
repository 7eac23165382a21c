// The rows that the SET of an UPDATE, or the INSERT of a MERGE, makes.
#pragma once
#include <string>
#include <vector>

#include "query/modify.h"

namespace tarn::query {

struct NewRows {
  // A FROM clause in DuckDB's SQL, and the relations in it that the settings may use.
  std::string from;
  std::vector<Input> inputs;
  // If so, the target is among them: its other columns keep their values, and the row its id.
  bool replaces = false;
};

// Returns a SELECT for RowChanges.
std::string SelectNewRows(Query& query, const Target& target, const std::vector<Setting>& settings,
                          const NewRows& rows);

}  // namespace tarn::query
