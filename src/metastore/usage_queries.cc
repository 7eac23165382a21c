#include "metastore/usage_queries.h"

namespace tarn::metastore {

void AddTally(Connection& db, const Use& use, int64_t count, int64_t last_ms) {
  db.Execute(
      "INSERT INTO tallies VALUES ($1, $2, $3, $4, $5, $6, $7, $8) "
      "ON CONFLICT (kind, table_key, day, detail, principal, outside) "
      "DO UPDATE SET uses = tallies.uses + $7, last_ms = $8",
      {static_cast<int64_t>(use.kind), use.table_key, use.day, use.detail, use.principal,
       int64_t{use.outside ? 1 : 0}, count, last_ms});
}

std::vector<Tally> LoadTallies(Connection& db, Use::Kind kind, int64_t since_ms,
                               std::string_view table_key) {
  const std::string all = "SELECT * FROM tallies WHERE kind = $1 AND last_ms >= $2";
  const auto number = static_cast<int64_t>(kind);
  std::vector<Tally> tallies;
  for (const Row& row :
       table_key.empty() ? db.Query(all, {number, since_ms})
                         : db.Query(all + " AND table_key = $3", {number, since_ms, table_key})) {
    tallies.push_back({.use = {.kind = kind,
                               .table_key = row.Text(1),
                               .detail = row.Text(3),
                               .principal = row.Text(4),
                               .outside = row.Number(5) != 0,
                               .day = row.Number(2)},
                       .count = row.Number(6),
                       .last_ms = row.Number(7)});
  }
  return tallies;
}

std::map<std::string, int64_t> LoadLastUses(Connection& db, Use::Kind kind) {
  std::map<std::string, int64_t> times;
  for (const Row& row :
       db.Query("SELECT table_key, max(last_ms) FROM tallies WHERE kind = $1 GROUP BY table_key",
                {static_cast<int64_t>(kind)})) {
    times.emplace(row.Text(0), row.Number(1));
  }
  return times;
}

void DeleteTalliesBefore(Connection& db, int64_t ms) {
  db.Execute("DELETE FROM tallies WHERE last_ms < $1", {ms});
}

}  // namespace tarn::metastore
