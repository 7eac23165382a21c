// Keeps the copies of Compatibility Mode current, and deletes those that no table wants.
#pragma once
#include <vector>

#include "catalog/catalog.h"
#include "engine/engine.h"
#include "jobs/scheduler.h"

namespace tarn::jobs {

// One kind watches the sources. The others refresh, so that one long copy holds up no other.
std::vector<JobKind> CompatibilityJobs(catalog::Catalog& catalog, engine::Engine& engine);

}  // namespace tarn::jobs
