#include "metastore/replica_queries.h"

#include "base/clock.h"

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

void EndJobLeases(Connection& db) {
  db.Execute(
      "UPDATE jobs SET due_ms = 0 WHERE state IN ('waiting', 'running') AND state = 'running'");
}

bool HasReplica(Connection& db, std::string_view id) {
  return !db.Query("SELECT id FROM replicas WHERE id = $1", {id}).empty();
}

void InsertPlan(Connection& db, const PlanKey& key, std::string_view replica, int64_t now_ms) {
  db.Execute("INSERT INTO plans VALUES ($1, $2, $3, $4, $5, 0, '', '')",
             {key.id, key.principal_id, key.table_key, replica, now_ms});
}

void InsertPlanPage(Connection& db, std::string_view id, int64_t number, std::string_view page) {
  db.Defer("INSERT INTO plan_pages SELECT id, $2, $3 FROM plans WHERE id = $1",
           {id, number, Bytes{page}});
}

void FinishPlan(Connection& db, std::string_view id, const PlanRow& row) {
  db.Defer("UPDATE plans SET page_count = $2, made_from = $3, failure = $4 WHERE id = $1",
           {id, row.page_count, row.made_from, row.failure});
}

std::optional<PlanRow> FindPlan(Connection& db, const PlanKey& key, int64_t since_ms) {
  const std::vector<Row> rows = db.Query(
      "SELECT page_count, made_from, failure FROM plans "
      "WHERE id = $1 AND principal_id = $2 AND table_key = $3 AND created_ms >= $4 "
      "AND (page_count > 0 OR failure <> '' OR replica IN (SELECT id FROM replicas))",
      {key.id, key.principal_id, key.table_key, since_ms});
  if (rows.empty()) return std::nullopt;
  return PlanRow{rows.front().Number(0), rows.front().Text(1), rows.front().Text(2)};
}

std::optional<std::string> FindPlanPage(Connection& db, std::string_view id, int64_t number) {
  const std::vector<Row> rows =
      db.Query("SELECT page FROM plan_pages WHERE plan_id = $1 AND number = $2", {id, number});
  return rows.empty() ? std::nullopt : std::optional(rows.front().Text(0));
}

bool DeletePlan(Connection& db, const PlanKey& key) {
  return db.Execute("DELETE FROM plans WHERE id = $1 AND principal_id = $2 AND table_key = $3",
                    {key.id, key.principal_id, key.table_key}) == 1;
}

void DeleteOldPlans(Connection& db, int64_t before_ms, std::string_view principal_id,
                    int64_t kept) {
  db.Defer("DELETE FROM plans WHERE created_ms < $1", {before_ms});
  db.Defer(
      "DELETE FROM plans WHERE id IN (SELECT id FROM (SELECT id, row_number() OVER "
      "(PARTITION BY page_count = 1 ORDER BY created_ms DESC) AS place FROM plans "
      "WHERE principal_id = $1) AS own WHERE place > $2)",
      {principal_id, kept});
}

void InsertErrand(Connection& db, const Errand& errand, std::string_view replica, int64_t now_ms) {
  db.Defer("DELETE FROM errands WHERE created_ms < $1", {now_ms - kMinuteMs});
  db.Defer("INSERT INTO errands VALUES ($1, $2, $3, $4, '')",
           {errand.id, replica, now_ms, Bytes{errand.question}});
}

std::vector<Errand> TakeErrands(Connection& db, std::string_view replica) {
  std::vector<Errand> errands;
  for (const Row& row :
       db.Query("UPDATE errands SET replica = '' WHERE replica = $1 RETURNING id, question",
                {replica})) {
    errands.push_back({row.Text(0), row.Text(1)});
  }
  return errands;
}

void SetAnswer(Connection& db, std::string_view id, std::string_view answer) {
  db.Execute("UPDATE errands SET answer = $2 WHERE id = $1", {id, Bytes{answer}});
}

std::string LoadAnswer(Connection& db, std::string_view id) {
  const std::vector<Row> rows = db.Query("SELECT answer FROM errands WHERE id = $1", {id});
  return rows.empty() ? "" : rows.front().Text(0);
}

void DeleteErrand(Connection& db, std::string_view id) {
  db.Execute("DELETE FROM errands WHERE id = $1", {id});
}

}  // namespace tarn::metastore
