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

std::vector<std::pair<std::string, std::string>> ListMetadataLocations(Connection& db) {
  std::vector<std::pair<std::string, std::string>> found;
  for (const Row& row : db.Query("SELECT name, metadata_location FROM relations "
                                 "WHERE kind <> 'delta' AND state <> 'staged'")) {
    found.emplace_back(row.Text(0), row.Text(1));
  }
  return found;
}

}  // namespace tarn::metastore
