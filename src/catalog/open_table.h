// From a name to the table that it means, of either format.
#pragma once
#include <optional>
#include <string>

#include "catalog/caller.h"
#include "catalog/names.h"
#include "table/table.h"

namespace tarn::catalog {

class Catalog;

// Authorises nothing: the caller has. Commits are made and audited in the name of `caller`, which
// must outlive the table, though not its snapshots. Throws as ThrowMissing does. Blocks.
table::TablePtr OpenTable(Catalog& catalog, Caller& caller, const RelationName& name);

struct NewTable {
  table::Format format = table::Format::kDelta;
  std::optional<std::string> location;  // absent for a managed table
};

// A table to call Draft on. The name means it once that draft is committed, and until then nothing.
// Checks the caller's right to the location, and that the name is free.
table::TablePtr OpenNewTable(Catalog& catalog, Caller& caller, const RelationName& name,
                             const NewTable& table);

}  // namespace tarn::catalog
