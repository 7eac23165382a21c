// VACUUM and its kin on the catalog's tables. Nothing here authorises, and all of it blocks.
#pragma once
#include <cstdint>

#include "catalog/catalog.h"
#include "maintain/manifest_rewrite.h"
#include "maintain/vacuum.h"

namespace tarn::catalog {

// With default options, it expires snapshots and deletes files by the table's own retention.
maintain::Vacuumed Vacuum(Catalog& catalog, Caller& caller, const RelationName& name,
                          maintain::VacuumOptions options = {});

// These two throw kUnsupported for a Delta table. The first deletes the files that only the expired
// snapshots held, and no orphan.
maintain::Vacuumed ExpireSnapshots(Catalog& catalog, Caller& caller, const RelationName& name,
                                   maintain::VacuumOptions options = {});
maintain::RewrittenManifests RewriteManifests(Catalog& catalog, Caller& caller,
                                              const RelationName& name, bool only_small);

// From the table's metadata and one manifest list, or the head of its log.
struct CleaningEstimate {
  int64_t expirable_snapshots = 0;
  int64_t small_manifests = 0;  // that RewriteManifests would merge
  // Only a listing can tell for sure. This is false if no file can be old enough to go, or the
  // table forbids it.
  bool vacuum_may_help = false;
};
CleaningEstimate EstimateCleaning(Catalog& catalog, Caller& caller, const RelationName& name);

}  // namespace tarn::catalog
