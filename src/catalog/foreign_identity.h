// Keeps a foreign table's entry in Grants with the table, whatever its remote does to names.
//
// Grants, the owner and the comment belong to one table: they follow a rename, and do not pass to
// another table that takes the name. A policy follows the table too, and also stays with the name,
// where it applies to the next table's columns of the same names.
#pragma once
#include <functional>
#include <string>

#include "catalog/grants.h"
#include "catalog/table_view.h"

namespace tarn::catalog {

class Catalog;

// The table's UUID, or for an old one without, its location.
const std::string& IdentityOf(const TableView& view);

// Of the table that this entry is for. Empty if there is no such entry, or it is for none yet.
std::string TiedIdentity(const Grants& grants, const Securable& table);

// Brings the entries in line with `view`, which has just been loaded under `name`. With `ties`, the
// table gets an entry if it has none. `is_also_at` asks the remote if the same table still has
// another name. It blocks only if something has changed.
void FollowTable(Catalog& catalog, const RelationName& name, const TableView& view, bool ties,
                 const std::function<bool(const RelationName& other)>& is_also_at);

}  // namespace tarn::catalog
