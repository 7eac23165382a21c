// Unity Catalog's own API, as api/all.yaml of unitycatalog/unitycatalog defines it: the way from a
// request to an operation.
#include "base/url.h"
#include "catalog/delta_door.h"
#include "catalog/foreign.h"
#include "server/errors.h"
#include "server/routes.h"
#include "server/unity_call.h"

namespace tarn::server {
namespace {

// Not the router's own parameter, in which a "+" is a space: Polars sends it as it is.
std::string TargetOf(const UnityOperation& operation, std::string_view path) {
  if (operation.path.find('{') == std::string_view::npos) return "";
  if (path.ends_with('/')) path.remove_suffix(1);
  if (!operation.path.ends_with('}')) path = path.substr(0, path.rfind('/'));
  return PercentDecode(path.substr(path.rfind('/') + 1));
}

Response Answer(const UnityOperation& operation, UnityCall& call) {
  Response response;
  const auto error = Attempt([&] {
    try {
      response = operation.handle(call);
    } catch (const catalog::NameError& name_error) {
      response = UnityErrorResponse(name_error);
    }
  });
  return error ? UnityErrorResponse(*error) : response;
}

void Dispatch(query::Services& services, catalog::DeltaClients& tables, Workers& workers,
              const UnityOperation& operation, catalog::Caller caller, const Call& call) {
  const Request& request = call.request;
  const std::string target = TargetOf(operation, request.path);
  caller.origin.outside = true;
  auto answer = [&, target, caller = std::move(caller)]() mutable {
    UnityCall unity{request, {services.catalog, caller, services}, tables, target};
    return Answer(operation, unity);
  };
  const std::string about =
      catalog::FoldName(target.empty() ? request.Query("catalog_name").value_or("")
                                       : target.substr(0, target.find('.')));
  if (!about.empty() && IsForeign(services.catalog.grants(), about)) {
    return workers.foreign.Post(about, request, call.respond, std::move(answer));
  }
  const bool writes = operation.method != "GET" && !operation.name.starts_with("generate");
  workers.For(request, writes).Post([answer = std::move(answer), respond = call.respond]() mutable {
    respond(answer());
  });
}

}  // namespace

void AddUnityRoutes(query::Services& services, Workers& workers, std::vector<Route>& routes) {
  const auto tables = std::make_shared<catalog::DeltaClients>(services.catalog);
  for (const auto group : {UnityTableOperations(), UnityCatalogOperations()}) {
    for (const UnityOperation& operation : group) {
      const std::string name = fmt::format("{}{}", catalog::kDeltaDoor, operation.name);
      const auto handle = [&, tables, name](Call& call) {
        Dispatch(services, *tables, workers, operation, call.Caller(name), call);
      };
      routes.push_back({.name = name,
                        .method = std::string(operation.method),
                        .pattern = fmt::format("{}{}", kUnityPath, operation.path),
                        .handle = handle});
    }
  }
}

}  // namespace tarn::server
