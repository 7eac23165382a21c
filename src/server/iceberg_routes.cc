// The Iceberg REST catalog API, as rest-catalog-open-api.yaml defines it: its configuration, and
// the way from a request to an operation.
#include "base/json_writer.h"
#include "catalog/foreign.h"
#include "server/delegation.h"
#include "server/errors.h"
#include "server/rest_call.h"
#include "server/routes.h"

namespace tarn::server {
namespace {

using catalog::Catalog;

std::vector<const Operation*> AllOperations() {
  std::vector<const Operation*> all;
  for (const auto group : {TableOperations(), NamespaceOperations(), ViewOperations(),
                           CredentialOperations(), PlanOperations()}) {
    for (const Operation& operation : group) all.push_back(&operation);
  }
  return all;
}

Response NoSuchWarehouse(const std::string& name) {
  return ErrorResponse(404, "NoSuchWarehouseException",
                       fmt::format("Warehouse does not exist: {} (it must name a catalog on which "
                                   "you hold a privilege)",
                                   name));
}

// Returns nullopt for a catalog that is absent or hidden.
std::optional<std::string> FindWarehouse(Catalog& catalog, const catalog::Caller& caller,
                                         const std::string& name) {
  const auto object = catalog::Securable::Of(catalog::NamespaceName{name});
  std::optional<std::string> found = catalog.FindCatalog(name);
  if (!found || catalog.access().MayKnow(caller, object)) return found;
  catalog.ledger().audit().Record(caller, "browse", object.Text(),
                                  catalog::Audit::Outcome::kDenied);
  return std::nullopt;
}

catalog::Caller OutsideCaller(Call& call, bool read_only, std::string_view operation) {
  catalog::Caller caller =
      call.Caller(fmt::format("{}/{}", read_only ? "iceberg" : "iceberg-rest", operation));
  caller.origin.outside = true;
  return caller;
}

// The read-only path lists writes too, or clients would fail on their own, without the refusal
// that says where to write.
void GetConfig(Catalog& catalog, bool read_only, Call& call) {
  std::string warehouse = call.request.Query("warehouse").value_or("");
  if (warehouse.empty()) warehouse = call.principal.default_catalog;
  if (warehouse.empty()) warehouse = catalog::kMainCatalog;
  const auto name = FindWarehouse(catalog, OutsideCaller(call, read_only, "getConfig"), warehouse);
  if (!name) return call.respond(NoSuchWarehouse(warehouse));
  JsonWriter out;
  // Not in each table's config, where an endpoint without keys makes DuckDB set its own keys aside.
  StringMap defaults = catalog.settings().s3_client_config;
  // So that Spark's settings for Unity Catalog, which name no header, get credentials.
  defaults[fmt::format("header.{}", kDelegationHeader)] = kEitherDelegation;
  out.BeginObject().Member("defaults", defaults);
  out.Member("overrides", StringMap{{"prefix", PrefixOf(*name)}});
  out.Member("idempotency-key-lifetime",
             fmt::format("PT{}M", catalog::kRequestKeyLifetimeMs / kMinuteMs));
  out.Key("endpoints").BeginArray();
  for (const Operation* operation : AllOperations()) {
    out.Value(fmt::format("{} /v1/{{prefix}}{}", operation->method, operation->path));
  }
  call.respond(JsonResponse(out.EndArray().EndObject().Take()));
}

void Dispatch(Catalog& catalog, derived::Sanitiser& sanitiser, Workers& workers,
              const Operation& operation, bool read_only, Call& call) {
  catalog::Caller caller = OutsideCaller(call, read_only, operation.name);
  auto catalog_name = FindWarehouse(catalog, caller, call.Parameter("catalog"));
  if (!catalog_name) return call.respond(NoSuchWarehouse(call.Parameter("catalog")));
  RestCall rest{
      .catalog = catalog,
      .request = call.request,
      .caller = std::move(caller),
      .name = {.space = {*std::move(catalog_name), SplitLevels(call.Parameter("namespace"))},
               .name = call.Parameter("table") + call.Parameter("view")},
      .respond = call.respond,
      .kind = operation.path.find("view") == std::string_view::npos ? catalog::Kind::kTable
                                                                    : catalog::Kind::kView,
      .read_only = read_only,
      .workers = &workers.reads,
      .sanitiser = &sanitiser,
      .plans = &workers.plans,
      .plan_id = call.Parameter("plan-id")};
  const bool writes = Writes(operation.rule.action);
  if (writes && read_only) {
    const auto object = catalog::Securable::Of(rest.name, rest.kind);
    catalog.ledger().audit().Record(rest.caller, "write", object.Text(),
                                    catalog::Audit::Outcome::kDenied, "the path is read-only");
    throw Error(ErrorCode::kForbidden, "{} is read-only: Iceberg engines write through {}",
                kReadOnlyIcebergPath, kIcebergRestPath)
        .WithHint("change the end of the client's URI to iceberg-rest");
  }
  if (operation.shortcut != nullptr) {
    rest.Authorize(operation.rule.action, rest.name);
    if (operation.shortcut(rest)) return;
  }
  if (!writes && IsForeign(catalog.grants(), rest.name.space.catalog)) {
    return workers.foreign.Post(
        rest.name.space.catalog, call.request, call.respond,
        [&operation, rest]() mutable { return HandleOnce(operation, rest); });
  }
  workers.For(call.request, writes).Post([&operation, rest = std::move(rest)]() mutable {
    rest.respond(Answering([&] { return HandleOnce(operation, rest); }));
  });
}

}  // namespace

void ForeignWorkers::Post(const std::string& catalog_name, const Request& request,
                          Responder respond, std::function<Response()> answer) {
  const int64_t latest_ms = SteadyMs() + federation::kDefaultTimeoutMs;
  const std::scoped_lock lock(mutex_);
  if (stopped_) throw catalog::ShuttingDown();
  pools_.try_emplace(catalog_name, kThreads).first->second.Post([=, &request] {
    const federation::OwnThread own(request.Header(federation::kHopsHeader));
    respond(SteadyMs() < latest_ms
                ? Answering(answer)
                : ErrorResponse(Error(ErrorCode::kUnavailable,
                                      "too many requests wait for the remote of {}", catalog_name)
                                    .WithHint("try again later")));
  });
}

void ForeignWorkers::Stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
  }
  for (auto& [name, pool] : pools_) pool.Stop();
}

void AddIcebergRoutes(Catalog& catalog, derived::Sanitiser& sanitiser, Workers& workers,
                      std::vector<Route>& routes) {
  for (const std::string_view root : {kIcebergRestPath, kReadOnlyIcebergPath}) {
    for (const Operation* operation : AllOperations()) {
      routes.push_back({
          .name = std::string(operation->name),
          .method = std::string(operation->method),
          .pattern = fmt::format("{}/v1/catalogs/{{catalog}}{}", root, operation->path),
          .handle =
              [&, operation, read_only = root == kReadOnlyIcebergPath](Call& call) {
                Dispatch(catalog, sanitiser, workers, *operation, read_only, call);
              },
      });
    }
    routes.push_back({.name = "getConfig",
                      .method = "GET",
                      .pattern = fmt::format("{}/v1/config", root),
                      .handle = [&catalog, root](Call& call) {
                        GetConfig(catalog, root == kReadOnlyIcebergPath, call);
                      }});
  }
}

}  // namespace tarn::server
