// Iceberg REST's operations on views.
#include <array>

#include "base/json.h"
#include "base/json_writer.h"
#include "server/errors.h"
#include "server/rest_call.h"

namespace tarn::server {
namespace {

using catalog::Kind;

Response ViewResponse(const catalog::StoredView& view) {
  JsonWriter out;
  out.BeginObject().Member("metadata-location", view.metadata_location);
  out.Member("config", StringMap()).Key("metadata").Raw(ToJsonText(view.metadata));
  return JsonResponse(out.EndObject().Take());
}

Response List(RestCall& call) { return ListRelations(Kind::kView, call); }

// Trino asks for a view before it loads a table, and hides the text of every refusal but this kind.
// So this is where its user learns which GRANT the table needs.
Response Load(RestCall& call) {
  try {
    call.Authorize(catalog::Action::kRead, call.name);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kForbidden) throw;
    const auto row = call.catalog.relations().Find(call.name);
    if (row && row->kind == Kind::kView) throw;
    return ErrorResponse(400, "IllegalArgumentException", error.what());
  }
  return ViewResponse(call.catalog.views().Load(call.name));
}

Response Exists(RestCall& call) {
  call.catalog.relations().Get(Kind::kView, call.name);
  return NoContent();
}

Response Create(RestCall& call) {
  const Json body = call.Body();
  const iceberg::ViewDefinition definition = iceberg::ParseViewDefinition(body);
  try {
    return ViewResponse(call.catalog.views().Create(call.caller, call.NameIn(body), definition));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    // Java's catalogs throw this for an invalid view, and its compatibility kit expects it.
    return ErrorResponse(400, "IllegalArgumentException", error.what());
  }
}

Response Register(RestCall& call) {
  const Json body = call.Body();
  return ViewResponse(call.catalog.views().Register(call.caller, call.NameIn(body),
                                                    GetString(body, "metadata-location")));
}

Response Replace(RestCall& call) {
  return ViewResponse(
      call.catalog.views().Commit(call.caller, call.name, iceberg::ParseViewCommit(call.Body())));
}

Response Drop(RestCall& call) {
  call.catalog.relations().Drop(call.caller, Kind::kView, call.name, catalog::Removal::kDrop);
  return NoContent();
}

Response Rename(RestCall& call) { return RenameRelation(Kind::kView, call); }

Response Replay(RestCall& call, const std::string& metadata_location) {
  return ViewResponse(call.catalog.views().LoadVersion(metadata_location));
}

using enum catalog::Action;

constexpr std::string_view kViews = "/namespaces/{namespace}/views";
constexpr std::string_view kView = "/namespaces/{namespace}/views/{view}";

constexpr auto kOperations = std::to_array<Operation>({
    {"loadView", "GET", kView, Rule::InHandler(kRead), Load},
    {"viewExists", "HEAD", kView, kBrowse, Exists},
    {"replaceView", "POST", kView, kModify, Replace, nullptr, Replay},
    {"dropView", "DELETE", kView, kAlter, Drop},
    {"listViews", "GET", kViews, kBrowse, List},
    {"createView", "POST", kViews, kCreateTable, Create, nullptr, Replay},
    {"registerView", "POST", "/namespaces/{namespace}/register-view", kCreateTable, Register,
     nullptr, Replay},
    {"renameView", "POST", "/views/rename", Rule::InHandler(kAlter), Rename},
});

}  // namespace

std::span<const Operation> ViewOperations() { return kOperations; }

}  // namespace tarn::server
