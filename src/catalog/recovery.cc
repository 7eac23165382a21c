#include "catalog/recovery.h"

#include <algorithm>

#include "metastore/access_queries.h"
#include "metastore/catalog_queries.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;
using metastore::PlacedRelation;

// A table is its owner's to recover, or its schema's manager's. Whoever makes a new schema of the
// same name has no such right.
std::vector<DroppedTable> Recoverable(Catalog& catalog, Connection& db, const Caller& caller,
                                      const std::vector<PlacedRelation>& found) {
  std::vector<DroppedTable> tables;
  for (const PlacedRelation& placed : found) {
    const auto kept = LoadSecurables(db, metastore::DroppedKey(placed.row.id));
    DroppedTable table{.name = {NamespaceOfKey(placed.namespace_key), placed.row.name},
                       .id = placed.row.id,
                       .managed = !placed.row.managed_folder.empty(),
                       .dropped_ms = placed.expires_ms - kRecoveryMs,
                       .owner_id = kept.empty() ? std::string(kAdminId) : kept.front().owner_id,
                       .comment = kept.empty() ? "" : kept.front().comment};
    const auto schema = FindNamespace(db, table.name.space.Key());
    const Principal& principal = caller.principal;
    if (principal.is_admin || std::ranges::count(principal.ids, table.owner_id) > 0 ||
        (schema && schema->id == placed.namespace_id &&
         catalog.access().Allows(caller, Action::kInspect, Securable::Of(table.name.space)))) {
      tables.push_back(std::move(table));
    }
  }
  return tables;
}

}  // namespace

std::vector<DroppedTable> ListDropped(Catalog& catalog, const Caller& caller,
                                      const NamespaceName& space) {
  std::vector<DroppedTable> tables;
  catalog.ledger().Read([&](Connection& db) {
    tables = Recoverable(catalog, db, caller,
                         ListDroppedTables(db, space.KeyAsParent(), catalog.clock().NowMs()));
  });
  return tables;
}

std::vector<DroppedTable> FindDropped(Catalog& catalog, const Caller& caller, std::string_view id) {
  std::vector<DroppedTable> tables;
  catalog.ledger().Read([&](Connection& db) {
    tables = Recoverable(catalog, db, caller, FindDroppedTable(db, id, catalog.clock().NowMs()));
  });
  return tables;
}

void Undrop(Catalog& catalog, Caller& caller, const DroppedTable& table) {
  const RelationName& name = table.name;
  const auto lock = catalog.relations().Lock(name);
  catalog.ledger().Write(caller, [&](Connection& db) {
    const auto still = FindDroppedTable(db, table.id, catalog.clock().NowMs());
    if (still.empty() || still.front().expires_ms - kRecoveryMs != table.dropped_ms) {
      throw NoSuchRelation(Kind::kTable, name);
    }
    if (FindRelation(db, name.space.Key(), FoldName(name.name))) {
      throw Error(ErrorCode::kAlreadyExists, "{} already exists", Securable::Of(name).Text())
          .WithHint("rename that one first, with ALTER TABLE ... RENAME TO");
    }
    RenameRelation(db, table.id, GetNamespace(db, name.space).id, FoldName(name.name), name.name);
    SetRelationState(db, table.id, metastore::State::kLive, 0);
    catalog.grants().Undropped(db, caller, table.id, Securable::Of(name));
    catalog.relations().delta_tables().ReloadLater(caller, name);
  });
}

}  // namespace tarn::catalog
