// The console's static files. They need no token, as they hold nothing of the catalog.
#pragma once
#include <vector>

#include "server/router.h"

namespace tarn::server {

void AddConsoleRoutes(std::vector<Route>& routes);

}  // namespace tarn::server
