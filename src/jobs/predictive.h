// Predictive optimization: finds the managed tables that need looking after, and does it.
#pragma once
#include "catalog/catalog.h"
#include "engine/engine.h"
#include "jobs/scheduler.h"

namespace tarn::jobs {

JobKind PredictiveOptimization(catalog::Catalog& catalog, engine::Engine& engine);

}  // namespace tarn::jobs
