#include "metastore/access_queries.h"

namespace tarn::metastore {
namespace {

// Why a job failed may quote rows, and the name's next owner would be shown it.
void ForgetFailures(Connection& db, std::string_view key) {
  db.Execute("UPDATE jobs SET outcome = '' WHERE subject = $1 AND state <> 'succeeded'", {key});
}

}  // namespace

std::vector<SecurableRow> LoadSecurables(Connection& db, std::optional<std::string_view> key) {
  const std::string all = "SELECT key, owner_id, comment, settings FROM securables";
  std::vector<SecurableRow> securables;
  for (const Row& row : key ? db.Query(all + " WHERE key = $1", {*key}) : db.Query(all)) {
    securables.push_back({row.Text(0), row.Text(1), row.Text(2), row.Text(3)});
  }
  return securables;
}

std::vector<GrantRow> LoadGrants(Connection& db, std::optional<std::string_view> key) {
  const std::string all = "SELECT key, principal_id, privilege FROM grants";
  std::vector<GrantRow> grants;
  for (const Row& row : key ? db.Query(all + " WHERE key = $1", {*key}) : db.Query(all)) {
    grants.push_back({row.Text(0), row.Text(1), row.Text(2)});
  }
  return grants;
}

// "0" follows "/", and ";" follows ":".
std::vector<std::string> ListKeysBeneath(Connection& db, std::string_view key) {
  const std::string start(key);
  std::vector<std::string> keys;
  for (const Row& row : db.Query(
           "SELECT key FROM securables WHERE (key > $1 AND key < $2) OR (key > $3 AND key < $4) "
           "UNION SELECT key FROM grants WHERE (key > $1 AND key < $2) OR (key > $3 AND key < $4) "
           "ORDER BY 1",
           {start + "/", start + "0", start + ":", start + ";"})) {
    keys.push_back(row.Text(0));
  }
  return keys;
}

void PutSecurable(Connection& db, const SecurableRow& row) {
  db.Execute(
      "INSERT INTO securables VALUES ($1, $2, $3, $4) "
      "ON CONFLICT (key) DO UPDATE SET owner_id = $2, comment = $3, settings = $4",
      {row.key, row.owner_id, row.comment, row.settings});
}

void DeleteSecurable(Connection& db, std::string_view key) {
  ForgetFailures(db, key);
  db.Execute("DELETE FROM securables WHERE key = $1", {key});
  db.Execute("DELETE FROM grants WHERE key = $1", {key});
}

void MoveSecurable(Connection& db, std::string_view from, std::string_view to) {
  if (from == to) return;
  DeleteSecurable(db, to);
  ForgetFailures(db, from);
  db.Execute("UPDATE securables SET key = $1 WHERE key = $2", {to, from});
  db.Execute("UPDATE grants SET key = $1 WHERE key = $2", {to, from});
}

void PutGrant(Connection& db, const GrantRow& row) {
  db.Execute("INSERT INTO grants VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
             {row.key, row.principal_id, row.privilege});
}

void DeleteGrant(Connection& db, const GrantRow& row) {
  db.Execute("DELETE FROM grants WHERE key = $1 AND principal_id = $2 AND privilege = $3",
             {row.key, row.principal_id, row.privilege});
}

std::vector<std::string> Disinherit(Connection& db, std::string_view principal_id,
                                    std::string_view heir_id) {
  std::vector<std::string> keys;
  for (const Row& row : db.Query("SELECT key FROM grants WHERE principal_id = $1 "
                                 "UNION SELECT key FROM securables WHERE owner_id = $1",
                                 {principal_id})) {
    keys.push_back(row.Text(0));
  }
  db.Execute("DELETE FROM grants WHERE principal_id = $1", {principal_id});
  db.Execute("UPDATE securables SET owner_id = $1 WHERE owner_id = $2", {heir_id, principal_id});
  return keys;
}

std::optional<std::string> FindSetting(Connection& db, std::string_view name) {
  const std::vector<Row> rows = db.Query("SELECT value FROM settings WHERE name = $1", {name});
  return rows.empty() ? std::nullopt : std::optional(rows.front().Text(0));
}

void PutSetting(Connection& db, std::string_view name, std::string_view value) {
  db.Execute("INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2",
             {name, value});
}

void InsertAuditBatch(Connection& db, int64_t written_ms, std::string_view batch) {
  db.Defer("INSERT INTO audit VALUES ((SELECT coalesce(max(number), 0) + 1 FROM audit), $1, $2)",
           {written_ms, Bytes{batch}});
}

std::optional<AuditBatch> FindAuditBatchBefore(Connection& db, int64_t number) {
  const std::vector<Row> rows = db.Query(
      "SELECT number, written_ms, events FROM audit WHERE number < $1 ORDER BY number DESC LIMIT 1",
      {number});
  if (rows.empty()) return std::nullopt;
  return AuditBatch{rows.front().Number(0), rows.front().Number(1), rows.front().Text(2)};
}

int64_t DeleteOldestAuditBatches(Connection& db, int64_t ms) {
  return db.Execute(
      "DELETE FROM audit WHERE number < (SELECT min(number) + 1000 FROM audit) AND written_ms < $1",
      {ms});
}

}  // namespace tarn::metastore
