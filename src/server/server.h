// The whole of a running server: the catalog, its background work, and the HTTP in front of them.
#pragma once
#include <memory>
#include <string>

#include "base/clock.h"
#include "catalog/catalog.h"
#include "derived/upkeep.h"
#include "engine/engine.h"
#include "jobs/housekeeper.h"
#include "jobs/scheduler.h"
#include "jobs/watcher.h"
#include "query/services.h"
#include "server/http_server.h"
#include "server/metrics.h"
#include "server/router.h"
#include "server/routes.h"
#include "storage/object_store.h"

namespace tarn::server {

class Server {
 public:
  // Is serving when it returns, and has waited for no mount.
  Server(ObjectStore& store, const Clock& clock, catalog::Settings settings,
         const HttpSettings& http, engine::Settings engine);
  // Gives the requests in hand five seconds to finish. After that it waits for the commits that
  // have begun, and answers the rest with a 503.
  ~Server();

  const std::string& url() const { return http_.url(); }

 private:
  std::vector<Route> Routes();
  std::vector<jobs::JobKind> JobKinds();

  // First, since responders must not outlive it.
  HttpServer http_;
  catalog::Catalog catalog_;
  engine::Engine engine_;
  query::Services services_;
  derived::Sanitiser sanitiser_{services_};
  derived::Upkeep upkeep_{sanitiser_};
  Workers workers_{.plans = Plans(catalog_.clock())};
  Metrics metrics_;
  WorkerPool scrapes_{1};
  Errands errands_{catalog_};
  sql::Executions executions_{services_};
  Router router_;
  jobs::Watcher watcher_;
  jobs::Housekeeper housekeeper_;
  jobs::Scheduler scheduler_{catalog_.jobs(), JobKinds()};
};

}  // namespace tarn::server
