// The groups of routes, each in a file of its own.
#pragma once
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/worker_pool.h"
#include "catalog/catalog.h"
#include "server/errands.h"
#include "server/metrics.h"
#include "server/plans.h"
#include "server/router.h"
#include "sql/executions.h"

namespace tarn::derived {
class Sanitiser;
}

namespace tarn::server {

inline constexpr std::string_view kUnityPath = "/api/2.1/unity-catalog";
inline constexpr std::string_view kIcebergRestPath = "/api/2.1/unity-catalog/iceberg-rest";
inline constexpr std::string_view kReadOnlyIcebergPath = "/api/2.1/unity-catalog/iceberg";

// Each foreign catalog has threads of its own, so that a slow remote holds up no other catalog.
class ForeignWorkers {
 public:
  static constexpr size_t kThreads = 32;

  // `answer` is run with the request's count of hops, unless its turn comes too late.
  void Post(const std::string& catalog_name, const Request& request, Responder respond,
            std::function<Response()> answer);
  void Stop();

 private:
  std::mutex mutex_;
  std::map<std::string, WorkerPool> pools_;
  bool stopped_ = false;
};

// Threads for the requests that block. Writes wait for each other and for storage, so reads have
// threads of their own.
struct Workers {
  Plans plans;
  WorkerPool reads{64};
  WorkerPool writes{256};
  WorkerPool large_bodies{4};  // few, to bound the memory that parsing them takes
  ForeignWorkers foreign;
  WorkerPool files{8};

  WorkerPool& For(const Request& request, bool writing) {
    if (request.body.size() > (256 << 10)) return large_bodies;
    return writing ? writes : reads;
  }
};

void AddIcebergRoutes(catalog::Catalog& catalog, derived::Sanitiser& sanitiser, Workers& workers,
                      std::vector<Route>& routes);

void AddSqlRoutes(sql::Executions& executions, Errands& errands, std::vector<Route>& routes);

void AddUnityRoutes(query::Services& services, Workers& workers, std::vector<Route>& routes);

void AddOAuthRoutes(catalog::Authenticator& authenticator, const std::string& server_url,
                    std::vector<Route>& routes);

// The probes and /metrics, whose text is made on `workers`.
void AddMonitoringRoutes(const catalog::Access& access, const Metrics& metrics, WorkerPool& workers,
                         std::vector<Route>& routes);

}  // namespace tarn::server
