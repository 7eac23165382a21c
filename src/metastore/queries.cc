#include "metastore/queries.h"

#include <algorithm>
#include <array>

#include "base/error.h"

#include "metastore/access_queries.h"

namespace tarn::metastore {
namespace {

// In the order of their enums.
constexpr auto kKinds = std::to_array<std::string_view>({"table", "view", "delta"});
constexpr auto kStates =
    std::to_array<std::string_view>({"live", "dropped", "doomed", "purging", "staged"});

std::string_view NameOf(Kind kind) { return kKinds[static_cast<size_t>(kind)]; }
std::string_view NameOf(State state) { return kStates[static_cast<size_t>(state)]; }

template <typename Enum>
Enum FromName(const auto& names, std::string_view name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

std::vector<std::string> FirstColumn(const std::vector<Row>& rows) {
  std::vector<std::string> texts;
  texts.reserve(rows.size());
  for (const Row& row : rows) texts.push_back(row.Text(0));
  return texts;
}

// `rest` follows FROM, and calls the table of relations "r".
std::vector<RelationRow> SelectRelations(Connection& db, std::string_view rest,
                                         Parameters parameters) {
  const std::string sql = fmt::format("SELECT {} FROM {}", kRelationColumns, rest);
  std::vector<RelationRow> relations;
  for (const Row& row : db.Query(sql, parameters)) relations.push_back(ReadRelation(row, 0));
  return relations;
}

template <typename T>
std::optional<T> First(std::vector<T> rows) {
  return rows.empty() ? std::nullopt : std::optional(std::move(rows.front()));
}

}  // namespace

std::optional<NamespaceRow> FindNamespace(Connection& db, const NamespaceKey& key) {
  const auto row = First(db.Query(
      "SELECT id, name, properties FROM namespaces WHERE parent_key = $1 AND name_key = $2",
      {key.parent, key.name}));
  if (!row) return std::nullopt;
  return NamespaceRow{.id = row->Text(0), .name = row->Text(1), .properties = row->Text(2)};
}

std::vector<std::string> ListNamespaces(Connection& db, std::string_view parent_key,
                                        const Range& range) {
  return FirstColumn(db.Query(
      "SELECT name FROM namespaces WHERE parent_key = $1 AND name_key > $2 ORDER BY name_key "
      "LIMIT $3",
      {parent_key, range.after_key, range.limit}));
}

void InsertNamespace(Connection& db, const NamespaceKey& key, const NamespaceRow& row) {
  db.Execute(
      "INSERT INTO namespaces (id, parent_key, name_key, name, properties) "
      "VALUES ($1, $2, $3, $4, $5)",
      {row.id, key.parent, key.name, row.name, row.properties});
}

void SetNamespaceProperties(Connection& db, std::string_view id, std::string_view properties) {
  db.Execute("UPDATE namespaces SET properties = $2 WHERE id = $1", {id, properties});
}

void DeleteNamespace(Connection& db, std::string_view id) {
  db.Execute("DELETE FROM namespaces WHERE id = $1", {id});
}

RelationRow ReadRelation(const Row& row, size_t first) {
  return {.id = row.Text(first),
          .kind = FromName<Kind>(kKinds, row.Text(first + 1)),
          .name = row.Text(first + 2),
          .metadata_location = row.Text(first + 3),
          .managed_folder = row.Text(first + 4),
          .state = FromName<State>(kStates, row.Text(first + 5))};
}

std::optional<RelationRow> FindRelation(Connection& db, const NamespaceKey& space,
                                        std::string_view name_key) {
  return First(SelectRelations(
      db,
      "namespaces n JOIN relations r ON r.namespace_id = n.id "
      "WHERE n.parent_key = $1 AND n.name_key = $2 AND r.name_key = $3 AND r.state = 'live'",
      {space.parent, space.name, name_key}));
}

std::vector<std::string> ListRelations(Connection& db, std::string_view namespace_id, Kind kind,
                                       const Range& range) {
  return FirstColumn(
      db.Query("SELECT name FROM relations WHERE namespace_id = $1 AND state = 'live' "
               "AND (kind = 'view') = ($2 = 'view') "
               "AND name_key > $3 ORDER BY name_key LIMIT $4",
               {namespace_id, NameOf(kind), range.after_key, range.limit}));
}

void InsertRelation(Connection& db, std::string_view namespace_id, std::string_view name_key,
                    const RelationRow& row, int64_t expires_ms) {
  db.Execute(
      "INSERT INTO relations (id, kind, namespace_id, name_key, name, metadata_location, "
      "managed_folder, state, expires_ms, dropped_from) "
      "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, '')",
      {row.id, NameOf(row.kind), namespace_id, name_key, row.name, row.metadata_location,
       row.managed_folder, NameOf(row.state), expires_ms});
}

bool SwapMetadata(Connection& db, const RelationRow& row, std::string_view old_location) {
  return db.Execute(
             "UPDATE relations SET metadata_location = $2, managed_folder = $3 "
             "WHERE id = $1 AND metadata_location = $4 AND state = 'live'",
             {row.id, row.metadata_location, row.managed_folder, old_location}) == 1;
}

void RenameRelation(Connection& db, std::string_view id, std::string_view namespace_id,
                    std::string_view name_key, std::string_view name) {
  db.Execute("UPDATE relations SET namespace_id = $2, name_key = $3, name = $4 WHERE id = $1",
             {id, namespace_id, name_key, name});
}

void SetRelationState(Connection& db, std::string_view id, State state, int64_t expires_ms) {
  db.Execute("UPDATE relations SET state = $2, expires_ms = $3 WHERE id = $1",
             {id, NameOf(state), expires_ms});
}

void DropRelation(Connection& db, std::string_view id, State state, int64_t expires_ms,
                  std::string_view namespace_key) {
  db.Execute("UPDATE relations SET state = $2, expires_ms = $3, dropped_from = $4 WHERE id = $1",
             {id, NameOf(state), expires_ms, namespace_key});
}

bool DeleteStagedRelation(Connection& db, std::string_view id) {
  return db.Execute("DELETE FROM relations WHERE id = $1 AND state = 'staged'", {id}) == 1;
}

void DeleteRelation(Connection& db, std::string_view id) {
  db.Execute("DELETE FROM relations WHERE id = $1", {id});
  DeleteSecurable(db, DroppedKey(id));
}

std::optional<RelationRow> FindExpiredRelation(Connection& db, int64_t now_ms) {
  return First(SelectRelations(
      db, "relations r WHERE state <> 'live' AND expires_ms <= $1 ORDER BY expires_ms LIMIT 1",
      {now_ms}));
}

void InsertClaim(Connection& db, std::string_view url, std::string_view relation_id) {
  db.Execute("INSERT INTO claims (url, relation_id) VALUES ($1, $2)", {url, relation_id});
}

std::vector<std::string> ListClaims(Connection& db, std::string_view relation_id) {
  return FirstColumn(db.Query("SELECT url FROM claims WHERE relation_id = $1", {relation_id}));
}

std::vector<RelationRow> FindClaimants(Connection& db, std::string_view url) {
  const std::string join = "claims c JOIN relations r ON r.id = c.relation_id WHERE ";
  // "0" follows "/", so these bounds hold what lies beneath `url` and none of its siblings.
  std::vector<RelationRow> found = SelectRelations(
      db, join + "c.url > $1 AND c.url < $2", {fmt::format("{}/", url), fmt::format("{}0", url)});
  for (; url.find('/') != std::string_view::npos; url = url.substr(0, url.rfind('/'))) {
    if (auto row = First(SelectRelations(db, join + "c.url = $1", {url}))) found.push_back(*row);
  }
  return found;
}

void InsertUnsyncedFile(Connection& db, const UnsyncedFile& file, std::string_view bytes) {
  db.Execute("INSERT INTO unsynced_files (number, url, bytes) VALUES ($1, $2, $3)",
             {file.number, file.url, Bytes{bytes}});
}

std::vector<UnsyncedFile> ListUnsyncedFiles(Connection& db) {
  std::vector<UnsyncedFile> files;
  for (const Row& row : db.Query("SELECT number, url FROM unsynced_files ORDER BY number")) {
    files.push_back({.number = row.Number(0), .url = row.Text(1)});
  }
  return files;
}

std::vector<std::string> LoadUnsyncedBytes(Connection& db, int64_t after_number, int64_t count) {
  return FirstColumn(
      db.Query("SELECT bytes FROM unsynced_files WHERE number IN "
               "(SELECT number FROM unsynced_files WHERE number > $1 ORDER BY number LIMIT $2) "
               "ORDER BY number",
               {after_number, count}));
}

void DeleteUnsyncedFiles(Connection& db, int64_t through_number) {
  db.Execute("DELETE FROM unsynced_files WHERE number <= $1", {through_number});
}

std::optional<Receipt> FindReceipt(Connection& db, std::string_view request_key) {
  const auto row = First(
      db.Query("SELECT fingerprint, expires_ms, status, metadata_location, body FROM receipts "
               "WHERE request_key = $1",
               {request_key}));
  if (!row) return std::nullopt;
  return Receipt{.request_key = std::string(request_key),
                 .fingerprint = row->Text(0),
                 .expires_ms = row->Number(1),
                 .status = static_cast<int>(row->Number(2)),
                 .metadata_location = row->Text(3),
                 .body = row->Text(4)};
}

void InsertReceipt(Connection& db, const Receipt& receipt) {
  const int64_t inserted = db.Execute(
      "INSERT INTO receipts (request_key, fingerprint, expires_ms, status, metadata_location, "
      "body) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
      {receipt.request_key, receipt.fingerprint, receipt.expires_ms, int64_t{receipt.status},
       receipt.metadata_location, receipt.body});
  if (inserted == 0) throw Error(ErrorCode::kConflict, "this Idempotency-Key has just been used");
}

void DeleteExpiredReceipts(Connection& db, int64_t now_ms) {
  db.Execute("DELETE FROM receipts WHERE expires_ms <= $1", {now_ms});
}

}  // namespace tarn::metastore
