#include "catalog/listing.h"

#include "catalog/await.h"
#include "catalog/foreign.h"
#include "metastore/catalog_queries.h"

namespace tarn::catalog {

std::vector<NamespaceName> ListSchemas(Catalog& catalog, const std::string& catalog_name) {
  if (const auto foreign = catalog.foreign().Find(catalog_name))
    return foreign->ListSchemas({catalog_name});
  std::vector<NamespaceName> schemas{{.catalog = catalog_name}};
  for (size_t i = 0; i < schemas.size(); ++i) {
    try {
      for (std::string& level : catalog.namespaces().List(schemas[i], {})) {
        NamespaceName child = schemas[i];
        child.levels.push_back(std::move(level));
        schemas.push_back(std::move(child));
      }
    } catch (const NameError&) {
      continue;  // it was dropped meanwhile
    }
  }
  schemas.erase(schemas.begin());
  return schemas;
}

std::vector<ListedRelation> ListRelations(Catalog& catalog, const NamespaceName& schema) {
  std::vector<ListedRelation> relations;
  if (const auto foreign = catalog.foreign().Find(schema.catalog)) {
    for (std::string& name : foreign->ListTables(schema))
      relations.push_back({{schema, std::move(name)}});
    return relations;
  }
  if (Mount* mount = catalog.FindMount(schema)) {
    const auto list = [&](auto done) { mount->ListTables(/*look_again=*/true, std::move(done)); };
    for (std::string& name : Await<std::vector<std::string>>(catalog, list)) {
      relations.push_back({{schema, std::move(name)}, Kind::kDelta});
    }
    return relations;
  }
  catalog.ledger().Read([&](metastore::Connection& db) {
    const auto space = FindNamespace(db, schema.Key());
    if (!space) return;
    for (const metastore::PlacedRelation& placed : ListRelationsIn(db, space->id)) {
      const metastore::RelationRow& row = placed.row;
      relations.push_back({{schema, row.name}, row.kind, !row.managed_folder.empty()});
    }
  });
  return relations;
}

}  // namespace tarn::catalog
