// What the rest of the catalog does with volumes, as it drops schemas and cleans up.
#pragma once
#include <vector>

#include "catalog/grants.h"
#include "storage/object_store.h"

namespace tarn::catalog {

// These two are for the work of a Ledger::Write. The first finds those in and beneath `space`.
std::vector<Securable> FindVolumesIn(metastore::Connection& db, const NamespaceName& space);
// A managed volume's files stay until DeleteDroppedVolumes.
void RemoveVolume(metastore::Connection& db, Grants& grants, Caller& caller,
                  const Securable& volume);

// What it cannot delete waits for the next call. Blocks.
void DeleteDroppedVolumes(ObjectStore& store, metastore::Metastore& metastore);

}  // namespace tarn::catalog
