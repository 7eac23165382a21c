// Iceberg REST's operations that plan a scan on the server, and the reports of scans planned on
// clients.
#include <array>

#include "base/json.h"
#include "catalog/foreign.h"
#include "catalog/open_table.h"
#include "derived/sanitiser.h"
#include "server/delegation.h"
#include "server/errors.h"
#include "server/plans.h"
#include "table/rest_scan.h"

namespace tarn::server {
namespace {

using catalog::ViewPtr;

Plans::Owner OwnerOf(const RestCall& call) { return {call.caller.principal.id, call.name.Key()}; }

// Differs once the name means another table, or the caller is to read other files than before.
std::string IdentityOf(const catalog::TableView& view, const catalog::Footprint& footprint) {
  return view.metadata().table_uuid + footprint.key;
}

// The snapshots whose manifests a scan reads.
std::vector<int64_t> SnapshotsOf(const table::ScanRequest& request,
                                 const iceberg::TableMetadata& metadata) {
  std::vector<int64_t> ids;
  for (const iceberg::Snapshot* snapshot = request.snapshot;
       snapshot != nullptr && ids.size() < metadata.snapshots.size();) {
    ids.push_back(snapshot->snapshot_id);
    const std::optional<int64_t> parent = snapshot->parent_snapshot_id;
    if (!request.appended_after || !parent || parent == request.appended_after) break;
    snapshot = metadata.FindSnapshot(*parent);
  }
  return ids;
}

void Audit(catalog::Catalog& catalog, const catalog::Caller& caller,
           const catalog::RelationName& name, std::string_view action, std::string_view detail) {
  catalog.ledger().audit().Record(caller, action, catalog::Securable::Of(name).Text(),
                                  catalog::Audit::Outcome::kAllowed, detail);
}

// It outlives its request.
struct Job {
  catalog::Catalog& catalog;
  derived::Sanitiser& sanitiser;
  Plans& plans;
  catalog::Caller caller;
  catalog::RelationName name;
  std::shared_ptr<const Json> body;
  bool for_pyiceberg = false;
  ViewPtr loaded;  // a foreign table, whose remote must not keep a planning thread waiting
  int64_t deadline_ms = SteadyMs() + (5 * kMinuteMs);  // when Java gives up

  Plans::Outcome operator()() const {
    Plans::Outcome outcome;
    Response response = Answering([&] {
      outcome = Plan();
      return NoContent();
    });
    // A table that is catching up, or being copied, is worth waiting for.
    const bool may_pass = response.status == 503 && !catalog.stopping() && SteadyMs() < deadline_ms;
    if (!outcome.pages && !may_pass) outcome.failure = std::move(response);
    return outcome;
  }

  Plans::Outcome Plan() const {
    const ViewPtr source = loaded ? loaded : sanitiser.LoadSource(name);
    table::RestScan scan = table::ParseRestScan(*body, source->metadata());
    const ViewPtr view = sanitiser.Protect(caller.principal, name, source,
                                           SnapshotsOf(scan.request, source->metadata()));
    const iceberg::TableMetadata& metadata = view->metadata();
    if (view != source) scan = table::ParseRestScan(*body, metadata);
    scan.for_pyiceberg = for_pyiceberg;
    const auto pages = std::make_shared<table::ScanPages>(
        metadata, scan,
        table::PlanScan(catalog.store(), metadata, scan.layout, scan.request,
                        catalog::PathsOf(catalog, name, view->footprint())));
    const iceberg::Snapshot* snapshot = scan.request.snapshot;
    Audit(catalog, caller, name, "server-side scan",
          fmt::format("{} files of snapshot {}", pages->task_count(),
                      snapshot ? snapshot->snapshot_id : -1));
    ++plans.server_scans;
    catalog.usage().NoteRead(caller, name);
    catalog.usage().NoteFilter(name, scan.layout.columns, scan.request.filter);
    return {.pages = pages,
            .made_from = IdentityOf(*view, view->footprint()),
            .footprint = view->footprint()};
  }
};

Response Uncached(JsonWriter& out) {
  Response response = JsonResponse(out.EndObject().Take());
  response.headers.emplace_back("Cache-Control", "no-store");
  return response;
}

Response NoSuchPlan(std::string_view type) {
  return ErrorResponse(
      404, type,
      "you have no such plan of this table: it may have expired, been cancelled, or "
      "been made before the table's policies changed (plan the scan again)");
}

// A plan ends if it no longer lists what its owner may read.
std::optional<Plans::Outcome> FindCurrent(RestCall& call, const std::string& id) {
  auto outcome = call.plans->Find(id, OwnerOf(call));
  if (!outcome || !outcome->pages) return outcome;
  const ViewPtr source = call.sanitiser->LoadSource(call.name);
  const catalog::Footprint footprint =
      call.sanitiser->FootprintFor(call.caller.principal, call.name, source->footprint());
  if (outcome->made_from == IdentityOf(*source, footprint)) return outcome;
  call.plans->Cancel(id, OwnerOf(call));
  return std::nullopt;
}

Response Submitted(std::optional<std::string_view> id) {
  JsonWriter out;
  return Uncached(out.BeginObject().Member("status", "submitted").Member("plan-id", id));
}

// `out` holds an open object.
Response Completed(RestCall& call, const std::string& id, const Plans::Outcome& outcome,
                   JsonWriter& out) {
  out.Member("status", "completed");
  if (outcome.footprint.is_remote && Asks(call.request, "vended-credentials")) {
    const std::string path = TablePath(call.name);
    const catalog::VendedPtr vended = call.catalog.vending().Vend(
        {call.caller, call.name, outcome.footprint, /*may_write=*/false}, path);
    if (!vended->with_credentials.empty()) out.MembersOf(vended->CredentialsJson(path));
  }
  outcome.pages->WritePage(0, out);
  out.Key("plan-tasks").BeginArray();
  for (size_t page = 1; page < outcome.pages->page_count(); ++page) {
    out.Value(fmt::format("{}:{}", id, page));
  }
  call.plans->NoteFetched(id, 0);
  return Uncached(out.EndArray());
}

// Java polls from a second upward, and PyIceberg not at all, so the answer waits for the plan.
Response PlanScan(RestCall& call) {
  const Plans::Owner owner = OwnerOf(call);
  const auto foreign = call.catalog.foreign().Find(call.name.space.catalog);
  const std::string id = call.plans->Start(
      owner,
      Job{.catalog = call.catalog,
          .sanitiser = *call.sanitiser,
          .plans = *call.plans,
          .caller = call.caller,
          .name = call.name,
          .body = std::make_shared<Json>(call.request.body.empty() ? Json::object() : call.Body()),
          .for_pyiceberg = call.request.Header("User-Agent").starts_with("PyIceberg/"),
          .loaded = foreign ? foreign->Load(call.name, &call.caller) : nullptr});
  const int64_t wait_ms = call.catalog.settings().plan_wait_ms;
  const auto outcome = wait_ms > 0 ? call.plans->Find(id, owner, wait_ms) : std::nullopt;
  if (!outcome || (!outcome->pages && !outcome->failure)) return Submitted(id);
  JsonWriter out;
  Response response = outcome->failure ? *outcome->failure : Answering([&] {
    return Completed(call, id, *outcome, out.BeginObject().Member("plan-id", id));
  });
  if (response.status != 200) call.plans->Cancel(id, owner);  // its client never learns the id
  return response;
}

Response FetchResult(RestCall& call) {
  const auto outcome = FindCurrent(call, call.plan_id);
  if (!outcome) return NoSuchPlan("NoSuchPlanIdException");
  JsonWriter out;
  out.BeginObject();
  if (outcome->pages) return Completed(call, call.plan_id, *outcome, out);
  if (!outcome->failure) return Submitted(std::nullopt);
  return Uncached(out.Member("status", "failed").MembersOf(*outcome->failure->body));
}

Response Cancel(RestCall& call) {
  const bool found = call.plans->Cancel(call.plan_id, OwnerOf(call));
  return found ? NoContent() : NoSuchPlan("NoSuchPlanIdException");
}

Response FetchTasks(RestCall& call) {
  const std::string task = GetString(call.Body(), "plan-task");
  const std::string id = task.substr(0, task.find(':'));
  const auto page = ParseInteger<size_t>(task.substr(std::min(id.size() + 1, task.size())));
  const auto outcome = FindCurrent(call, id);
  if (!page || !outcome || !outcome->pages || *page >= outcome->pages->page_count()) {
    return NoSuchPlan("NoSuchPlanTaskException");
  }
  JsonWriter out;
  outcome->pages->WritePage(*page, out.BeginObject());
  call.plans->NoteFetched(id, *page);
  return Uncached(out);
}

constexpr auto kRead = catalog::Action::kRead;
constexpr std::string_view kPlan = "/namespaces/{namespace}/tables/{table}/plan/{plan-id}";

constexpr auto kOperations = std::to_array<Operation>({
    {"planTableScan", "POST", "/namespaces/{namespace}/tables/{table}/plan", kRead, PlanScan},
    {"fetchPlanningResult", "GET", kPlan, kRead, FetchResult},
    {"cancelPlanning", "DELETE", kPlan, kRead, Cancel},
    {"fetchScanTasks", "POST", "/namespaces/{namespace}/tables/{table}/tasks", kRead, FetchTasks},
});

}  // namespace

std::span<const Operation> PlanOperations() { return kOperations; }

void NoteScanReport(RestCall& call, const Json& report) {
  Audit(call.catalog, call.caller, call.name, "client-side scan", "");
  ++call.plans->client_scans;
  const Json* filter = FindMember(report, "filter");
  if (filter == nullptr || !filter->is_object() || call.catalog.FindMount(call.name.space)) return;
  // The filter is only a hint for clustering, so one that cannot be read fails nothing.
  Attempt([&] {
    const ViewPtr view = call.sanitiser->LoadSource(call.name);
    const Type& columns = view->metadata().CurrentSchema().columns;
    const iceberg::ColumnNames names(columns, columns, /*case_sensitive=*/false);
    call.catalog.usage().NoteFilter(
        call.name, columns, ParseFilter(*filter, names, iceberg::Literals::kHidden).predicate);
  });
}

}  // namespace tarn::server
