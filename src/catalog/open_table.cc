#include "catalog/open_table.h"

#include "catalog/foreign.h"
#include "catalog/open_format.h"
#include "catalog/publishing.h"

namespace tarn::catalog {

table::TablePtr OpenTable(Catalog& catalog, Caller& caller, const RelationName& name) {
  if (const auto foreign = catalog.foreign().Find(name.space.catalog))
    return foreign->Open(caller, name);
  const auto row = catalog.relations().Find(name);
  if (row && row->kind == Kind::kTable) return OpenIceberg(catalog, caller, name, row->id);
  TablePtr entry = FindDelta(catalog, name);
  if (!entry) ThrowMissing(Securable::Of(name));
  // Two mounts can give a folder two names, and its policy is under only one.
  if (!catalog.access().IsProtected(name)) catalog.access().CheckUnprotected(name, entry->url());
  const bool managed = row && row->managed_folder == entry->url();
  return OpenDelta(catalog, caller, std::move(entry), managed);
}

table::TablePtr OpenNewTable(Catalog& catalog, Caller& caller, const RelationName& name,
                             const NewTable& table) {
  catalog.relations().CheckFree(Kind::kTable, name);
  return table.format == table::Format::kDelta ? OpenNewDelta(catalog, caller, name, table)
                                               : OpenNewIceberg(catalog, caller, name, table);
}

table::PathCheck SharedPaths(Catalog& catalog, const RelationName& name) {
  return [&catalog, name](std::string_view url) {
    if (catalog.MayShare(name, url)) return;
    throw Error(ErrorCode::kForbidden, "{} names {}, which is outside the table",
                Securable::Of(name).FullName(), url)
        .WithHint(catalog.IsDelta(name)
                      ? "restore a version without that file. If you meant to make a shallow "
                        "clone, register its source, and then the clone anew, as one who may read "
                        "both"
                      : "restore a version without that file, and copy its rows in instead");
  };
}

}  // namespace tarn::catalog
