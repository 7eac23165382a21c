// Checks the files of a foreign table for an engine that will read its manifests itself.
#pragma once
#include "catalog/names.h"
#include "catalog/table_view.h"

namespace tarn::catalog {

class Catalog;

// Throws kForbidden, naming the path, if the current snapshot has a file that a scan would refuse.
// Does nothing unless `view` is a foreign table's own. Blocks, but reads each manifest only once.
void CheckForeignManifests(Catalog& catalog, const RelationName& name, const TableView& view);

}  // namespace tarn::catalog
