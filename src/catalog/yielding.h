// Maintenance yields to writers, even to those that do not retry.
#pragma once
#include <span>
#include <vector>

#include "catalog/catalog.h"

namespace tarn::catalog {

// As Tables::Commit, but an append that lost only to Tarn's compaction or manifest rewriting is put
// on top of that instead of being refused.
std::vector<ViewPtr> CommitOverMaintenance(Catalog& catalog, Caller& caller,
                                           std::span<const TableChange> changes);

}  // namespace tarn::catalog
