// Everything that a catalog holds, for whoever must go through it all. Nothing here authorises, and
// all of it blocks.
#pragma once
#include <string>
#include <vector>

#include "catalog/catalog.h"

namespace tarn::catalog {

// At every depth, parents first.
std::vector<NamespaceName> ListSchemas(Catalog& catalog, const std::string& catalog_name);

struct ListedRelation {
  RelationName name;
  Kind kind = Kind::kTable;
  bool managed = false;
};

// A schema's tables and views.
std::vector<ListedRelation> ListRelations(Catalog& catalog, const NamespaceName& schema);

}  // namespace tarn::catalog
