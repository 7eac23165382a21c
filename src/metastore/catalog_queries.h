// Queries on catalogs, and those that look across namespaces.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "metastore/queries.h"

namespace tarn::metastore {

// A catalog is only its folded name. Its owner and comment are with its grants.
std::vector<std::string> ListCatalogs(Connection& db);
bool HasCatalog(Connection& db, std::string_view key);
// False if it was there already.
bool InsertCatalog(Connection& db, std::string_view key);
void DeleteCatalog(Connection& db, std::string_view key);

// A relation, with the namespace that it is in or was dropped from.
struct PlacedRelation {
  RelationRow row;
  std::string namespace_id;
  std::string namespace_key;  // whole, as its children's parent key
  int64_t expires_ms = 0;
};

// These three see only live ones.
std::vector<PlacedRelation> FindLiveRelation(Connection& db, std::string_view id);
std::vector<PlacedRelation> ListDeltaTables(Connection& db);
std::vector<PlacedRelation> ListRelationsIn(Connection& db, std::string_view namespace_id);

// Tables that can still be recovered, the last dropped first.
std::vector<PlacedRelation> ListDroppedTables(Connection& db, std::string_view namespace_key,
                                              int64_t now_ms);
std::vector<PlacedRelation> FindDroppedTable(Connection& db, std::string_view id, int64_t now_ms);

}  // namespace tarn::metastore
