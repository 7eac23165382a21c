// What cleaning asks of the metastore.
#pragma once
#include <vector>

#include "metastore/queries.h"

namespace tarn::metastore {

// Every Iceberg and Delta table that is live, or dropped and still recoverable.
std::vector<RelationRow> ListStoredTables(Connection& db);

}  // namespace tarn::metastore
