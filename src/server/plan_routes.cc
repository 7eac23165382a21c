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
#include "server/stored_plans.h"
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
  std::string id;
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
    if (!catalog.ledger().shared() || (!outcome.pages && !outcome.failure)) return outcome;
    // From here on the plan is the metastore's. One that cannot be stored ends.
    const Plans::Owner owner{caller.principal.id, name.Key()};
    if (Attempt([&] { StoreOutcome(catalog.ledger(), id, outcome); })) {
      Attempt([&] { DeleteStoredPlan(catalog.ledger(), id, owner); });
    }
    plans.Cancel(id, owner);
    return outcome;
  }

  Plans::Outcome Plan() const {
    const ViewPtr source = loaded ? loaded : sanitiser.LoadFor(caller, name);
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

Response NoSuchPlan(std::string_view type) {
  return ErrorResponse(
      404, type,
      "you have no such plan of this table: it may have expired, been cancelled, or "
      "been made before the table's policies changed (plan the scan again)");
}

// A plan of this server's, or of the shared metastore's.
struct Found : PlanSummary {
  catalog::Footprint footprint;
  std::shared_ptr<const table::ScanPages> pages;  // null if they are stored

  static Found Of(const Plans::Outcome& outcome) {
    return {{outcome.pages ? outcome.pages->page_count() : 0, outcome.made_from, outcome.failure},
            outcome.footprint,
            outcome.pages};
  }
};

void WritePage(RestCall& call, const std::string& id, const Found& plan, size_t page,
               JsonWriter& out) {
  if (!plan.pages) return WriteStoredPage(call.catalog.ledger(), id, page, out);
  plan.pages->WritePage(page, out);
  call.plans->NoteFetched(id, page);
}

bool End(RestCall& call, const std::string& id) {
  const bool was_here = call.plans->Cancel(id, OwnerOf(call));
  catalog::Ledger& ledger = call.catalog.ledger();
  return ledger.shared() ? DeleteStoredPlan(ledger, id, OwnerOf(call)) : was_here;
}

// A plan ends if it no longer lists what its owner may read.
std::optional<Found> FindCurrent(RestCall& call, const std::string& id) {
  std::optional<Found> plan;
  if (catalog::Ledger& ledger = call.catalog.ledger(); ledger.shared()) {
    if (auto stored = FindStoredPlan(ledger, id, OwnerOf(call))) plan = Found{*std::move(stored)};
  } else if (const auto outcome = call.plans->Find(id, OwnerOf(call))) {
    plan = Found::Of(*outcome);
  }
  if (!plan || plan->page_count == 0) return plan;
  const ViewPtr source = call.sanitiser->LoadFor(call.caller, call.name);
  plan->footprint =
      call.sanitiser->FootprintFor(call.caller.principal, call.name, source->footprint());
  if (plan->made_from == IdentityOf(*source, plan->footprint)) return plan;
  End(call, id);
  return std::nullopt;
}

Response Submitted(std::optional<std::string_view> id) {
  JsonWriter out;
  return UncachedObject(out.BeginObject().Member("status", "submitted").Member("plan-id", id));
}

// `out` holds an open object.
Response Completed(RestCall& call, const std::string& id, const Found& plan, JsonWriter& out) {
  out.Member("status", "completed");
  if (plan.footprint.is_remote && Asks(call.request, "vended-credentials")) {
    const std::string path = TablePath(call.name);
    const catalog::VendedPtr vended = call.catalog.vending().Vend(
        {call.caller, call.name, plan.footprint, /*may_write=*/false}, path);
    if (!vended->with_credentials.empty()) out.MembersOf(vended->CredentialsJson(path));
  }
  WritePage(call, id, plan, 0, out);
  out.Key("plan-tasks").BeginArray();
  for (size_t page = 1; page < plan.page_count; ++page) {
    out.Value(fmt::format("{}:{}", id, page));
  }
  return UncachedObject(out.EndArray());
}

// Java polls from a second upward, and PyIceberg not at all, so the answer waits for the plan.
Response PlanScan(RestCall& call) {
  const Plans::Owner owner = OwnerOf(call);
  const auto foreign = call.catalog.foreign().Find(call.name.space.catalog);
  const std::string id = RandomUuid();
  const Job job{
      .catalog = call.catalog,
      .sanitiser = *call.sanitiser,
      .plans = *call.plans,
      .caller = call.caller,
      .name = call.name,
      .id = id,
      .body = std::make_shared<Json>(call.request.body.empty() ? Json::object() : call.Body()),
      .for_pyiceberg = call.request.Header("User-Agent").starts_with("PyIceberg/"),
      .loaded = foreign ? foreign->Load(call.name, &call.caller) : nullptr};
  catalog::Ledger& ledger = call.catalog.ledger();
  if (ledger.shared()) StoreNewPlan(ledger, id, owner);
  std::optional<Found> plan;
  Response response = Answering([&] {
    call.plans->Start(owner, job, id);
    const int64_t wait_ms = call.catalog.settings().plan_wait_ms;
    if (wait_ms == 0) return Submitted(id);
    if (const auto outcome = call.plans->Find(id, owner, wait_ms)) plan = Found::Of(*outcome);
    if (ledger.shared()) plan = FindCurrent(call, id);
    if (!plan || (plan->page_count == 0 && !plan->failure)) return Submitted(id);
    if (plan->failure) return *plan->failure;
    JsonWriter out;
    return Completed(call, id, *plan, out.BeginObject().Member("plan-id", id));
  });
  if (response.status != 200) End(call, id);  // its client never learns the id
  return response;
}

Response FetchResult(RestCall& call) {
  const auto plan = FindCurrent(call, call.plan_id);
  if (!plan) return NoSuchPlan("NoSuchPlanIdException");
  JsonWriter out;
  out.BeginObject();
  if (plan->page_count > 0) return Completed(call, call.plan_id, *plan, out);
  if (!plan->failure) return Submitted(std::nullopt);
  return UncachedObject(out.Member("status", "failed").MembersOf(*plan->failure->body));
}

Response Cancel(RestCall& call) {
  return End(call, call.plan_id) ? NoContent() : NoSuchPlan("NoSuchPlanIdException");
}

Response FetchTasks(RestCall& call) {
  const std::string task = GetString(call.Body(), "plan-task");
  const std::string id = task.substr(0, task.find(':'));
  const auto page = ParseInteger<size_t>(task.substr(std::min(id.size() + 1, task.size())));
  const auto plan = FindCurrent(call, id);
  if (!page || !plan || *page >= plan->page_count) return NoSuchPlan("NoSuchPlanTaskException");
  JsonWriter out;
  WritePage(call, id, *plan, *page, out.BeginObject());
  return UncachedObject(out);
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
  if (IsForeign(call.catalog.grants(), call.name.space.catalog)) return;
  // The filter is only a hint for clustering, so one that cannot be read fails nothing.
  Attempt([&] {
    const ViewPtr view = call.sanitiser->LoadFor(call.caller, call.name);
    const Type& columns = view->metadata().CurrentSchema().columns;
    const iceberg::ColumnNames names(columns, columns, /*case_sensitive=*/false);
    call.catalog.usage().NoteFilter(
        call.name, columns, ParseFilter(*filter, names, iceberg::Literals::kHidden).predicate);
  });
}

}  // namespace tarn::server
