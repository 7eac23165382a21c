#include "server/server.h"

#include "base/log.h"
#include "catalog/as_delta_upkeep.h"
#include "catalog/purge.h"
#include "jobs/audit_retention.h"
#include "jobs/compatibility.h"
#include "jobs/predictive.h"
#include "jobs/refreshing.h"
#include "server/console_routes.h"
#include "server/file_routes.h"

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
                .protect =
                    [this](const catalog::Caller& caller, const catalog::RelationName& name,
                           table::SnapshotPtr snapshot, const std::stop_token& stop) {
                      ++workers_.plans.sql_scans;
                      return sanitiser_.Protect(caller.principal, name, std::move(snapshot), stop);
                    }},
      metrics_(catalog_, workers_.plans, sanitiser_),
      router_(catalog_, metrics_, Routes()),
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
  sanitiser_.Stop();
  upkeep_.Stop();
  http_.Drain(kSecondMs);
  catalog_.ledger().changes().Stop();
  errands_.Stop();
  executions_.Stop();
  workers_.plans.Stop();
  workers_.writes.Stop();
  workers_.large_bodies.Stop();
  workers_.files.Stop();
  workers_.reads.Stop();
  workers_.foreign.Stop();
  scrapes_.Stop();
  http_.Drain(kSecondMs);
  http_.Stop();
}

std::vector<Route> Server::Routes() {
  std::vector<Route> routes;
  AddIcebergRoutes(catalog_, sanitiser_, workers_, routes);
  AddUnityRoutes(services_, workers_, routes);
  AddOAuthRoutes(catalog_.authenticator(), url(), routes);
  AddMonitoringRoutes(catalog_.access(), metrics_, scrapes_, routes);
  AddSqlRoutes(executions_, errands_, routes);
  AddFileRoutes(catalog_, workers_, routes);
  AddConsoleRoutes(routes);
  return routes;
}

std::vector<jobs::JobKind> Server::JobKinds() {
  std::vector<jobs::JobKind> kinds = jobs::CompatibilityJobs(catalog_, engine_);
  kinds.push_back(jobs::PredictiveOptimization(catalog_, engine_));
  kinds.push_back({.name = std::string(catalog::kAsDeltaJob),
                   .run = std::bind_front(catalog::RunAsDeltaJob, std::ref(catalog_))});
  kinds.push_back({.name = std::string(catalog::kDroppedViewJob),
                   .run = [this](const catalog::Job& job, const std::stop_token&) {
                     return RunDroppedViewJob(catalog_, job);
                   }});
  if (const auto retention_ms = catalog_.settings().audit_retention_ms) {
    kinds.push_back(jobs::AuditRetention(catalog_, *retention_ms));
  }
  kinds.push_back({.name = std::string(derived::kSanitiseJob),
                   .run = std::bind_front(&derived::Upkeep::Run, &upkeep_),
                   .survey = std::bind_front(&derived::Upkeep::Survey, &upkeep_),
                   .survey_period_ms = 15 * kSecondMs});
  for (jobs::JobKind& kind : jobs::Refreshing(services_)) kinds.push_back(std::move(kind));
  return kinds;
}

}  // namespace tarn::server
