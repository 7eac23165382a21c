// The core of Databricks' Files API, by which files get into volumes and out of them.
#pragma once
#include <vector>

#include "server/routes.h"

namespace tarn::server {

void AddFileRoutes(catalog::Catalog& catalog, Workers& workers, std::vector<Route>& routes);

}  // namespace tarn::server
