#include "server/server.h"

#include "base/log.h"
#include "jobs/audit_retention.h"
#include "jobs/predictive.h"

namespace tarn::server {

Server::Server(ObjectStore& store, const Clock& clock, catalog::Settings settings,
               const HttpSettings& http, engine::Settings engine)
    : http_(http),
      catalog_(store, clock, std::move(settings)),
      engine_(
          catalog_.ring(),
          [this](std::string_view url, int64_t lifetime_ms) {
            return catalog_.ring().KeysFor(url)->Presign(url, lifetime_ms);
          },
          std::move(engine)),
      services_{.catalog = catalog_,
                .engine = engine_,
                .protect = [](const auto&, const auto&, table::SnapshotPtr snapshot,
                              const auto&) { return snapshot; }},
      metrics_(catalog_, workers_.plans),
      router_(catalog_.authenticator(), metrics_, Routes()),
      watcher_(catalog_, clock),
      housekeeper_(catalog_) {
  http_.Start(router_);
  Log(LogLevel::kInfo, "listening").With("url", url());
}

Server::~Server() {
  Log(LogLevel::kInfo, "shutting down").With("url", url());
  scheduler_.Stop();
  http_.Drain(5 * kSecondMs);
  engine_.Stop();
  catalog_.Stop();
  http_.Drain(kSecondMs);
  executions_.Stop();
  workers_.plans.Stop();
  workers_.writes.Stop();
  workers_.large_bodies.Stop();
  workers_.reads.Stop();
  scrapes_.Stop();
  http_.Drain(kSecondMs);
  http_.Stop();
}

std::vector<Route> Server::Routes() {
  std::vector<Route> routes;
  AddIcebergRoutes(catalog_, workers_, routes);
  AddOAuthRoutes(catalog_.authenticator(), url(), routes);
  AddMonitoringRoutes(catalog_.access(), metrics_, scrapes_, routes);
  AddSqlRoutes(executions_, routes);
  return routes;
}

std::vector<jobs::JobKind> Server::JobKinds() {
  std::vector<jobs::JobKind> kinds;
  kinds.push_back(jobs::PredictiveOptimization(catalog_, engine_));
  if (const auto retention_ms = catalog_.settings().audit_retention_ms) {
    kinds.push_back(jobs::AuditRetention(catalog_, *retention_ms));
  }
  return kinds;
}

}  // namespace tarn::server
