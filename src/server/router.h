// Takes each request to its route, once it is known who sent it, and records how it ended.
#pragma once
#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "catalog/catalog.h"
#include "server/http.h"
#include "server/metrics.h"

namespace tarn::server {

// `endpoint` names the door in the audit.
catalog::Origin OriginOf(const Request& request, std::string endpoint);

struct Call {
  const Request& request;
  catalog::Principal principal;  // nameless on a route that needs no token
  // What stood in place of each {name} of the route's pattern, decoded.
  std::vector<std::pair<std::string_view, std::string>> parameters;
  Responder respond;

  // Takes the principal with it. `endpoint` names the door in the audit.
  catalog::Caller Caller(std::string endpoint);
  // Returns "" if the pattern has no such name.
  const std::string& Parameter(std::string_view name) const;
};

struct Route {
  std::string name;  // in logs and metrics
  std::string method;
  std::string pattern;  // such as /v1/namespaces/{namespace}
  // Either throws Error, or sees to it that `respond` is called. It must not block.
  std::function<void(Call& call)> handle;
  bool needs_token = true;
  // If not, it is served even while the metastore is away.
  bool needs_metastore = true;
};

class Router final : public Service {
 public:
  Router(catalog::Catalog& catalog, Metrics& metrics, std::vector<Route> routes);

  bool Delays(const Request& head, const std::function<void()>& resume) override;
  std::optional<Response> Screen(const Request& head) override;
  void Serve(const Request& request, Responder respond) override;
  Response Reject(const Request& partial, int status, std::string_view reason) override;

 private:
  struct Entry {
    Route route;
    std::vector<std::string> segments;
    Metrics::Meter meter;
  };
  // A route and who may use it, or else the refusal.
  struct Admission {
    const Entry* entry = nullptr;
    catalog::Principal principal;
    std::optional<Response> refusal;
    bool awaits_keys = false;  // of an OIDC provider
  };

  const Entry* Find(const Request& request, std::span<const std::string_view> path) const;
  void Dispatch(const Request& request, Responder respond,
                std::chrono::steady_clock::time_point start);
  Admission Admit(const Request& request, std::span<const std::string_view> path) const;
  Response Unrouted(const Request& request, std::span<const std::string_view> path) const;
  void Record(const Request& request, const Entry* entry, std::string_view principal,
              const Response& response, std::chrono::nanoseconds took) const;

  catalog::Authenticator& authenticator_;
  catalog::Changes& changes_;
  std::vector<Entry> entries_;
  Metrics::Meter unrouted_;
};

}  // namespace tarn::server
