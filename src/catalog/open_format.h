// The two halves of open_table.h.
#pragma once
#include "catalog/catalog.h"
#include "catalog/open_table.h"

namespace tarn::catalog {

table::TablePtr OpenDelta(Catalog& catalog, Caller& caller, TablePtr entry, bool managed);
table::TablePtr OpenNewDelta(Catalog& catalog, Caller& caller, const RelationName& name,
                             const NewTable& table);

table::TablePtr OpenIceberg(Catalog& catalog, Caller& caller, const RelationName& name,
                            const std::string& relation_id);
table::TablePtr OpenNewIceberg(Catalog& catalog, Caller& caller, const RelationName& name,
                               const NewTable& table);

}  // namespace tarn::catalog
