// Which other tables a Delta table may have files in, as a shallow clone has. Whoever writes a log
// can name any path in it, so naming one must give no one more than they had. Catalog::MayShare
// applies these rules.
#pragma once
#include <string_view>
#include <vector>

#include "catalog/catalog.h"

namespace tarn::catalog {

// The Delta table in which `url` lies, under each of its names. It may block.
std::vector<TablePtr> FindDeltaTablesAt(Catalog& catalog, std::string_view url);

// Call it before `object` gets a new owner. A Delta table that no one created here, such as a
// mounted one, has the old owner for its definer from then on. Authorises nothing, and blocks.
void KeepDefiner(Catalog& catalog, const Caller& caller, const Securable& object);

// Call it before a client may write the table's log. From then on the table has files only in the
// tables that its log named at the first call. Authorises nothing, and blocks.
void FixSources(Catalog& catalog, const Caller& caller, const MountedTable& table, bool managed);

}  // namespace tarn::catalog
