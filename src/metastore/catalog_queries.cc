#include "metastore/catalog_queries.h"

#include <fmt/format.h>

namespace tarn::metastore {
namespace {

// `rest` follows FROM, and calls the table of relations "r".
std::vector<PlacedRelation> Select(Connection& db, std::string_view namespace_key,
                                   std::string_view rest, Parameters parameters) {
  const std::string sql = fmt::format("SELECT r.namespace_id, {}, r.expires_ms, {} FROM {}",
                                      namespace_key, kRelationColumns, rest);
  std::vector<PlacedRelation> relations;
  for (const Row& row : db.Query(sql, parameters)) {
    relations.push_back({.row = ReadRelation(row, 3),
                         .namespace_id = row.Text(0),
                         .namespace_key = row.Text(1),
                         .expires_ms = row.Number(2)});
  }
  return relations;
}

std::vector<PlacedRelation> SelectLive(Connection& db, std::string_view condition,
                                       std::string_view value) {
  return Select(db, "n.parent_key || '\x1f' || n.name_key",
                fmt::format("relations r JOIN namespaces n ON n.id = r.namespace_id "
                            "WHERE r.state = 'live' AND {} ORDER BY r.name_key",
                            condition),
                {value});
}

std::vector<PlacedRelation> SelectDropped(Connection& db, std::string_view condition,
                                          std::string_view value, int64_t now_ms) {
  return Select(db, "r.dropped_from",
                fmt::format("relations r WHERE {} AND r.state <> 'live' AND r.kind <> 'view' "
                            "AND r.state IN ('dropped', 'doomed') AND r.expires_ms > $2 "
                            "ORDER BY r.expires_ms DESC, r.name_key",
                            condition),
                {value, now_ms});
}

}  // namespace

std::vector<std::string> ListCatalogs(Connection& db) {
  std::vector<std::string> keys;
  for (const Row& row : db.Query("SELECT name_key FROM catalogs")) keys.push_back(row.Text(0));
  return keys;
}

bool HasCatalog(Connection& db, std::string_view key) {
  return !db.Query("SELECT name_key FROM catalogs WHERE name_key = $1", {key}).empty();
}

bool InsertCatalog(Connection& db, std::string_view key) {
  return db.Execute("INSERT INTO catalogs VALUES ($1) ON CONFLICT DO NOTHING", {key}) == 1;
}

void DeleteCatalog(Connection& db, std::string_view key) {
  db.Execute("DELETE FROM catalogs WHERE name_key = $1", {key});
}

std::vector<PlacedRelation> ListDeltaTables(Connection& db) {
  return SelectLive(db, "r.kind = $1", "delta");
}

std::vector<PlacedRelation> FindLiveRelation(Connection& db, std::string_view id) {
  return SelectLive(db, "r.id = $1", id);
}

std::vector<PlacedRelation> ListRelationsIn(Connection& db, std::string_view namespace_id) {
  return SelectLive(db, "r.namespace_id = $1", namespace_id);
}

std::vector<PlacedRelation> ListDroppedTables(Connection& db, std::string_view namespace_key,
                                              int64_t now_ms) {
  return SelectDropped(db, "r.dropped_from = $1", namespace_key, now_ms);
}

std::vector<PlacedRelation> FindDroppedTable(Connection& db, std::string_view id, int64_t now_ms) {
  return SelectDropped(db, "r.id = $1", id, now_ms);
}

}  // namespace tarn::metastore
