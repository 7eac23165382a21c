// Ends the recovery of dropped tables and views, and deletes the files of those that were purged.
#pragma once
#include "catalog/context.h"
#include "catalog/metadata_files.h"
#include "metastore/metastore.h"

namespace tarn::catalog {

// A managed table loses its whole folder. Elsewhere, only files that the table's metadata names and
// that lie in its own folders are deleted. A purge that fails is tried again an hour later. Blocks.
void PurgeExpired(const Context& context, metastore::Metastore& metastore, MetadataFiles& files);

void DeleteManagedFolder(const Context& context, const std::string& folder);

}  // namespace tarn::catalog
