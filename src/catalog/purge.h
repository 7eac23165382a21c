// Ends the recovery of dropped tables and views, and deletes the files of those that were purged.
#pragma once
#include <functional>
#include <string>
#include <vector>

#include "catalog/context.h"
#include "catalog/job_queue.h"
#include "catalog/metadata_files.h"
#include "metastore/metastore.h"

namespace tarn::catalog {

class Catalog;

// A managed table loses its whole folder. Elsewhere, only files that the table's metadata names and
// that lie in its own folders are deleted. A purge that fails, or whose folders hold a file that
// another table needs, is tried again an hour later. Blocks.
using IsAnyNeeded = std::function<bool(const std::vector<std::string>& folders)>;
void PurgeExpired(const Context& context, metastore::Metastore& metastore, MetadataFiles& files,
                  const IsAnyNeeded& is_any_needed);

void DeleteManagedFolder(const Context& context, const std::string& folder);

// Where a registered Delta table's Iceberg view lies, or empty for the table's own folder. It is
// named after the location, so that the view outlasts a rename.
std::string RegisteredOutput(const Settings& settings, std::string_view url);

// DROP deletes a Delta table's view and its repaired copies. This job makes sure of that, should a
// crash or storage cut it short.
inline constexpr std::string_view kDroppedViewJob = "delete view";
NewJob DroppedViewJob(const RelationName& name, const std::string& url);
std::string RunDroppedViewJob(Catalog& catalog, const Job& job);

}  // namespace tarn::catalog
