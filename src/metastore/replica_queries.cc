#include "metastore/replica_queries.h"

namespace tarn::metastore {
namespace {

ChangeRow AsChange(const Row& row) {
  return {row.Number(0), row.Text(1), row.Text(2), row.Text(3)};
}

}  // namespace

int64_t SharedNowMs(Connection& db) {
  return db.Query("SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)")
      .front()
      .Number(0);
}

void InsertChange(Connection& db, std::string_view replica, std::string_view topic,
                  std::string_view key) {
  db.Defer("INSERT INTO changes VALUES ((SELECT max(number) + 1 FROM changes), $1, $2, $3)",
           {replica, topic, key});
}

ChangeRow FindLastChange(Connection& db) {
  return AsChange(db.Query("SELECT * FROM changes ORDER BY number DESC LIMIT 1").at(0));
}

std::vector<ChangeRow> ListChangesFrom(Connection& db, int64_t number) {
  std::vector<ChangeRow> changes;
  for (const Row& row :
       db.Query("SELECT * FROM changes WHERE number >= $1 ORDER BY number", {number})) {
    changes.push_back(AsChange(row));
  }
  return changes;
}

bool HasForeignChangeAfter(Connection& db, int64_t number, std::string_view own_replica,
                           std::string_view topic, std::string_view key) {
  return !db.Query(
                "SELECT number FROM changes WHERE number > $1 AND replica <> $2 AND topic = $3 "
                "AND key = $4 LIMIT 1",
                {number, own_replica, topic, key})
              .empty();
}

void KeepLastChanges(Connection& db, int64_t count) {
  db.Execute("DELETE FROM changes WHERE number <= (SELECT max(number) FROM changes) - $1", {count});
}

void RenewReplica(Connection& db, std::string_view id, int64_t now_ms, int64_t lease_ms) {
  db.Defer("DELETE FROM replicas WHERE until_ms <= $1", {now_ms});
  db.Defer("INSERT INTO replicas VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET until_ms = $2",
           {id, now_ms + lease_ms});
}

void DeleteReplica(Connection& db, std::string_view id) {
  db.Execute("DELETE FROM replicas WHERE id = $1", {id});
}

std::vector<std::string> ListReplicas(Connection& db, int64_t now_ms) {
  std::vector<std::string> ids;
  for (const Row& row :
       db.Query("SELECT id FROM replicas WHERE until_ms > $1 ORDER BY id", {now_ms})) {
    ids.push_back(row.Text(0));
  }
  return ids;
}

}  // namespace tarn::metastore
