#include "server/routes.h"

namespace tarn::server {

void AddMonitoringRoutes(const catalog::Access& access, const Metrics& metrics, WorkerPool& workers,
                         std::vector<Route>& routes) {
  // Tables are published on demand, so the server is ready whenever it can read its metastore,
  // which the router has just done.
  const auto alive = [](Call& call) { call.respond(TextResponse("ok\n")); };
  for (const std::string method : {"GET", "HEAD"}) {
    routes.push_back(
        {"probe", method, "/healthz", alive, /*needs_token=*/false, /*needs_metastore=*/false});
    routes.push_back({"probe", method, "/readyz", alive, /*needs_token=*/false});
  }
  const auto report = [&access, &metrics, &workers](Call& call) {
    catalog::Caller caller = call.Caller("metrics");
    access.Authorize(caller, catalog::Action::kObserve, catalog::Securable::Metastore());
    workers.Post([&metrics, respond = call.respond] {
      respond(TextResponse(metrics.Text(), "text/plain; version=0.0.4; charset=utf-8"));
    });
  };
  routes.push_back({"metrics", "GET", "/metrics", report});
}

}  // namespace tarn::server
