// From a name to the table that it means, of either format.
#pragma once
#include <functional>
#include <optional>
#include <string>

#include "catalog/caller.h"
#include "catalog/names.h"
#include "table/table.h"

namespace tarn::catalog {

class Catalog;
struct Footprint;

// Authorises nothing: the caller has. Commits are made and audited in the name of `caller`, which
// must outlive the table, though not its snapshots. Each takes the name's lock. An Iceberg table is
// OpenIcebergTable's own result. Throws as ThrowMissing does, also for a view. Blocks.
table::TablePtr OpenTable(Catalog& catalog, Caller& caller, const RelationName& name);

struct NewTable {
  table::Format format = table::Format::kDelta;
  std::optional<std::string> location;  // absent for a managed table
  std::string comment;
  // Gives the table its first settings in the catalog, within the write that creates it.
  std::function<void(StringMap& settings)> settings;
};

// A table to call Draft on. The name means it once that draft is committed, and until then nothing;
// a managed one that is let go before then loses its folder. Checks the caller's right to the
// location, and that the name is free.
table::TablePtr OpenNewTable(Catalog& catalog, Caller& caller, const RelationName& name,
                             const NewTable& table);

// Lets a table lead into the Delta tables that clone_sources.h allows it, and nowhere else.
table::PathCheck SharedPaths(Catalog& catalog, const RelationName& name);

// The same for a table as it is served, which may also lead into its own folders.
table::PathCheck PathsOf(Catalog& catalog, const RelationName& name, const Footprint& footprint);

}  // namespace tarn::catalog
