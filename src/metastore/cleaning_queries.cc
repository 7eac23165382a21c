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

}  // namespace tarn::metastore
