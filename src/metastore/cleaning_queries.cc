#include "metastore/cleaning_queries.h"

#include <fmt/format.h>

namespace tarn::metastore {

std::vector<RelationRow> ListStoredTables(Connection& db) {
  const std::string sql = fmt::format(
      "SELECT {} FROM relations r WHERE r.kind <> 'view' AND r.state NOT IN ('staged', 'purging')",
      kRelationColumns);
  std::vector<RelationRow> tables;
  for (const Row& row : db.Query(sql, {})) tables.push_back(ReadRelation(row, 0));
  return tables;
}

std::map<std::string, int64_t> LastEndedJobs(Connection& db, std::string_view kind,
                                             std::string_view payload, int64_t since_ms) {
  std::map<std::string, int64_t> last;
  for (const Row& row :
       db.Query("SELECT subject, max(created_ms) FROM jobs WHERE created_ms >= $3 AND kind = $1 "
                "AND payload = $2 AND state IN ('succeeded', 'failed') GROUP BY subject",
                {kind, payload, since_ms})) {
    last[row.Text(0)] = row.Number(1);
  }
  return last;
}

void PostponeExpiry(Connection& db, int64_t ms) {
  db.Execute(
      "UPDATE relations SET expires_ms = expires_ms + $1 WHERE state IN ('dropped', 'doomed')",
      {ms});
}

}  // namespace tarn::metastore
