// Ends the recovery of dropped tables and views, and deletes the files of those that were purged.
#pragma once
#include <functional>
#include <string>
#include <vector>

#include "catalog/context.h"
#include "catalog/metadata_files.h"
#include "metastore/metastore.h"

namespace tarn::catalog {

// A managed table loses its whole folder. Elsewhere, only files that the table's metadata names and
// that lie in its own folders are deleted. A purge that fails, or whose folders hold a file that
// another table needs, is tried again an hour later. Blocks.
using IsAnyNeeded = std::function<bool(const std::vector<std::string>& folders)>;
void PurgeExpired(const Context& context, metastore::Metastore& metastore, MetadataFiles& files,
                  const IsAnyNeeded& is_any_needed);

void DeleteManagedFolder(const Context& context, const std::string& folder);

}  // namespace tarn::catalog
