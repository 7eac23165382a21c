// What cleaning asks of the metastore.
#pragma once
#include <map>
#include <vector>

#include "metastore/queries.h"

namespace tarn::metastore {

// Every Iceberg and Delta table that is live, or dropped and still recoverable.
std::vector<RelationRow> ListStoredTables(Connection& db);

// When the last such job that has ended was added, for each subject that had one since `since_ms`.
std::map<std::string, int64_t> LastEndedJobs(Connection& db, std::string_view kind,
                                             std::string_view payload, int64_t since_ms);

// Keeps every dropped table recoverable for this much longer.
void PostponeExpiry(Connection& db, int64_t ms);

}  // namespace tarn::metastore
