// Iceberg REST's operations on tables. The shortcuts serve mounted tables, whose loads wait without
// holding a thread, and tables that are in memory.
#include <array>

#include "base/json.h"
#include "base/url.h"
#include "catalog/compatibility.h"
#include "catalog/foreign.h"
#include "catalog/foreign_manifests.h"
#include "catalog/yielding.h"
#include "derived/upkeep.h"
#include "server/delegation.h"
#include "server/errors.h"
#include "server/rest_call.h"

namespace tarn::server {
namespace {

using catalog::CompatibilityChange;
using catalog::Kind;
using catalog::Mount;
using catalog::Snapshots;
using catalog::ViewPtr;

Response NoSuchTable(const catalog::RelationName& name) {
  return ErrorResponse(catalog::NoSuchRelation(Kind::kTable, name));
}

Snapshots SnapshotsWanted(const Request& request) {
  const std::string wanted = AsciiLower(request.Query("snapshots").value_or("all"));
  if (wanted == "all") return Snapshots::kAll;
  if (wanted == "refs") return Snapshots::kReferenced;
  throw Error(ErrorCode::kInvalidArgument, "snapshots must be 'all' or 'refs'");
}

bool LoadWithoutWorker(RestCall& call) {
  const Snapshots snapshots = SnapshotsWanted(call.request);
  if (call.catalog.access().IsProtected(call.name)) return false;
  if (ServesCopy(call.catalog, call.caller, call.name)) return false;
  if (call.catalog.IsDelta(call.name)) {
    call.catalog.LoadDelta(call.name, [call, snapshots](const catalog::Outcome<ViewPtr>& loaded) {
      if (loaded.error) return call.respond(ErrorResponse(*loaded.error));
      if (!loaded.value) return call.respond(NoSuchTable(call.name));
      RespondToLoad(call, loaded.value, snapshots);
    });
    return true;
  }
  const ViewPtr view = call.catalog.tables().LoadCached(call.name);
  if (view) RespondToLoad(call, view, snapshots);
  return view != nullptr;
}

Response Load(RestCall& call) {
  const ViewPtr source = call.sanitiser->LoadFor(call.caller, call.name);
  const ViewPtr view = call.sanitiser->Protect(call.caller.principal, call.name, source,
                                               derived::CurrentSnapshotIds(*source));
  CheckForeignManifests(call.catalog, call.name, *view);
  return LoadResponse(call, view, SnapshotsWanted(call.request));
}

bool ExistsInMount(RestCall& call) {
  Mount* mount = call.catalog.FindMount(call.name.space);
  if (mount == nullptr) return false;
  mount->HasTable(call.name.name, [call](const catalog::Outcome<bool>& found) {
    if (found.error) return call.respond(ErrorResponse(*found.error));
    call.respond(found.value ? NoContent() : NoSuchTable(call.name));
  });
  return true;
}

Response Exists(RestCall& call) {
  if (const auto foreign = call.catalog.foreign().Find(call.name.space.catalog)) {
    foreign->Load(call.name, &call.caller);
    return NoContent();
  }
  if (ServesCopy(call.catalog, call.caller, call.name)) return NoContent();
  if (call.catalog.IsUnpublished(call.name)) return NoSuchTable(call.name);
  if (!call.catalog.IsDelta(call.name)) call.catalog.relations().Get(Kind::kTable, call.name);
  return NoContent();
}

bool ListMount(RestCall& call) {
  Mount* mount = call.catalog.FindMount(call.name.space);
  if (mount == nullptr) return false;
  const Paging paging(call.request);
  const auto done = [call, paging](const catalog::Outcome<std::vector<std::string>>& names) {
    if (names.error) return call.respond(ErrorResponse(*names.error));
    std::vector<std::string> visible = names.value;
    std::erase_if(visible, [&](const auto& name) { return !call.MaySee({call.name.space, name}); });
    call.respond(IdentifierList(call.name.space, paging.Cut(visible)));
  };
  // The first page has just looked at storage on behalf of the rest.
  mount->ListTables(/*look_again=*/paging.IsFirstPage(), done);
  return true;
}

Response List(RestCall& call) { return ListRelations(Kind::kTable, call); }

// Reports are counted in /metrics and not kept, so one is not worth asking storage or a remote.
Response ReportMetrics(RestCall& call) {
  const Json report = call.Body();
  const bool is_scan = GetString(report, "report-type") == "scan-report";
  const bool is_elsewhere = call.catalog.FindMount(call.name.space) != nullptr ||
                            IsForeign(call.catalog.grants(), call.name.space.catalog);
  Response response = is_elsewhere ? NoContent() : Exists(call);
  if (is_scan && response.status == 204) NoteScanReport(call, report);
  return response;
}

// For what would answer with a table's own metadata.
void RefuseIfProtected(const RestCall& call, const catalog::RelationName& name) {
  if (!call.catalog.access().IsProtected(name)) return;
  throw Error(ErrorCode::kForbidden, "{} has a row filter or a mask, which this would go around",
              catalog::Securable::Of(name).FullName())
      .WithHint("drop those first");
}

Response Create(RestCall& call) {
  const Json body = call.Body();
  const catalog::RelationName name = call.NameIn(body);
  const iceberg::TableDefinition stated = iceberg::ParseTableDefinition(body);
  iceberg::TableDefinition definition = stated;
  const auto copy = CompatibilityChange::Define(call.catalog, call.caller, name,
                                                definition.properties, /*exists=*/false);
  copy.CheckColumns({.columns = definition.schema.columns});
  catalog::Tables& tables = call.catalog.tables();
  // The commit that ends a staged creation sends the properties back.
  const bool stages = FindBool(body, "stage-create").value_or(false);
  const ViewPtr view = stages ? tables.Stage(call.caller, name, stated)
                              : tables.Create(call.caller, name, definition);
  if (!stages) copy.Apply(call.catalog, call.caller);
  return WithAccess(call, name, view->footprint(), TableResponse(view));
}

Response Register(RestCall& call) {
  const Json body = call.Body();
  const catalog::RelationName name = call.NameIn(body);
  // Only what was authorised may be replaced, and not a table that appears meanwhile.
  const bool replaces =
      FindBool(body, "overwrite").value_or(false) && call.catalog.relations().Find(name);
  if (replaces) {
    call.Authorize(catalog::Action::kAlter, name);
    RefuseIfProtected(call, name);
  }
  const ViewPtr view = call.catalog.tables().Register(
      call.caller, name, GetString(body, "metadata-location"), replaces);
  return WithAccess(call, name, view->footprint(), TableResponse(view));
}

Response Unregister(RestCall& call) {
  RefuseIfProtected(call, call.name);
  return TableResponse(call.catalog.tables().Unregister(call.caller, call.name));
}

// The commit that ends a staged creation makes the table, so it takes what creating takes.
catalog::TableChange AuthorizedChange(RestCall& call, const catalog::RelationName& name,
                                      const Json& body) {
  catalog::TableChange change{name, iceberg::ParseTableCommit(body)};
  if (change.commit.Creates()) {
    call.Authorize(catalog::Action::kCreateTable, {.space = name.space});
  } else {
    call.Authorize(catalog::Action::kModify, name);
  }
  return change;
}

std::vector<ViewPtr> Commit(RestCall& call, std::span<catalog::TableChange> changes) {
  std::vector<CompatibilityChange> copies;
  for (catalog::TableChange& change : changes) {
    copies.push_back(
        CompatibilityChange::OfCommit(call.catalog, call.caller, change.name, change.commit));
  }
  std::vector<ViewPtr> views = CommitOverMaintenance(call.catalog, call.caller, changes);
  // A client would take a refusal to mean that its commit was not made, and delete its files.
  for (const CompatibilityChange& copy : copies) {
    const auto error = Attempt([&] { copy.Apply(call.catalog, call.caller); });
    if (!error) continue;
    throw Error(ErrorCode::kOutcomeUnknown, "the commit was made, but then: {}", error->what());
  }
  for (const auto& change : changes) call.catalog.usage().NoteWrite(call.caller, change.name);
  return views;
}

Response Update(RestCall& call) {
  catalog::TableChange change = AuthorizedChange(call, call.name, call.Body());
  return TableResponse(Commit(call, {&change, 1}).front());
}

Response CommitTransaction(RestCall& call) {
  const Json body = call.Body();
  std::vector<catalog::TableChange> changes;
  for (const Json& change : GetArray(body, "table-changes")) {
    changes.push_back(
        AuthorizedChange(call, call.Identifier(GetMember(change, "identifier")), change));
  }
  Commit(call, changes);
  return NoContent();
}

Response Drop(RestCall& call) {
  // PyIceberg sends True and False.
  const std::string purge = AsciiLower(call.request.Query("purgeRequested").value_or("false"));
  if (purge != "true" && purge != "false") {
    throw Error(ErrorCode::kInvalidArgument, "purgeRequested must be true or false");
  }
  const bool had_copies = call.catalog.access().IsProtected(call.name);
  call.catalog.relations().Drop(
      call.caller, Kind::kTable, call.name,
      purge == "true" ? catalog::Removal::kPurge : catalog::Removal::kDrop);
  if (had_copies) derived::RequestUpkeep(call.catalog, call.name, "it was dropped");
  return NoContent();
}

Response Rename(RestCall& call) { return RenameRelation(Kind::kTable, call); }

// Later commits may have deleted the file, and the specification allows a newer state.
Response Replay(RestCall& call, const std::string& metadata_location) {
  const catalog::RelationName name = call.name.name.empty() ? call.NameIn(call.Body()) : call.name;
  RefuseIfProtected(call, name);
  call.catalog.access().CheckUnprotected(name, NormalizeUrl(metadata_location));
  try {
    return TableResponse(call.catalog.tables().LoadVersion(metadata_location));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;
    call.Authorize(catalog::Action::kRead, name);
    return TableResponse(call.catalog.tables().Load(name));
  }
}

using enum catalog::Action;

constexpr std::string_view kTables = "/namespaces/{namespace}/tables";
constexpr std::string_view kTable = "/namespaces/{namespace}/tables/{table}";

constexpr auto kOperations = std::to_array<Operation>({
    {"loadTable", "GET", kTable, kRead, Load, LoadWithoutWorker},
    {"updateTable", "POST", kTable, Rule::InHandler(kModify), Update, nullptr, Replay},
    {"tableExists", "HEAD", kTable, kBrowse, Exists, ExistsInMount},
    {"dropTable", "DELETE", kTable, kAlter, Drop},
    {"listTables", "GET", kTables, kBrowse, List, ListMount},
    {"createTable", "POST", kTables, kCreateTable, Create, nullptr, Replay},
    {"reportMetrics", "POST", "/namespaces/{namespace}/tables/{table}/metrics", kRead,
     ReportMetrics},
    {"registerTable", "POST", "/namespaces/{namespace}/register", kCreateTable, Register, nullptr,
     Replay},
    {"unregisterTable", "POST", "/namespaces/{namespace}/tables/{table}/unregister", kAlter,
     Unregister, nullptr, Replay},
    {"renameTable", "POST", "/tables/rename", Rule::InHandler(kAlter), Rename},
    {"commitTransaction", "POST", "/transactions/commit", Rule::InHandler(kModify),
     CommitTransaction},
});

}  // namespace

std::span<const Operation> TableOperations() { return kOperations; }

}  // namespace tarn::server
