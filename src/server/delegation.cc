#include "server/delegation.h"

#include <algorithm>

#include "base/json.h"
#include "base/log.h"
#include "server/errors.h"
#include "server/plans.h"

namespace tarn::server {
namespace {

using catalog::Footprint;
using catalog::Snapshots;
using catalog::VendedPtr;
using catalog::ViewPtr;

constexpr std::string_view kPlanningProperty = "tarn.scanPlanning";

bool WantsAccess(const Request& request, const Footprint& footprint) {
  return footprint.is_remote && !request.Header(kDelegationHeader).empty();
}

// The tag changes with the credentials, so a 304 never leaves a client with old ones.
Response Spliced(const Request& request, const VendedPtr& vended, Response response) {
  const std::string* text = &vended->with_credentials;
  const bool signs = text->empty() || !Asks(request, "vended-credentials");
  if (signs) text = Asks(request, "remote-signing") ? &vended->with_signer : nullptr;
  if (text == nullptr || text->empty()) return response;
  response.splice = {.replaced = catalog::kEmptyConfig.size(), .text = {vended, text}};
  for (auto& [name, value] : response.headers) {
    if (name == "ETag")
      value.insert(value.size() - 1, signs ? "-signed-" + vended->tag : "-" + vended->tag);
  }
  return Uncached(std::move(response));
}

Response UnlessCached(const Request& request, Response response) {
  // The header may hold a list, and a proxy may have marked the tag as weak.
  const std::string_view cached = request.Header("If-None-Match");
  const std::string& tag = response.headers.front().second;
  if ((cached == "*" && !response.splice.text) || cached.find(tag) != std::string_view::npos) {
    return {.status = 304, .headers = std::move(response.headers)};
  }
  return response;
}

Response WithPlanningMode(const RestCall& call, const catalog::TableView& view, Response response) {
  const auto mode = Lookup(view.metadata().properties, kPlanningProperty);
  const bool on_server =
      view.footprint().role == Footprint::Role::kSanitised ||
      (mode ? AsciiLower(*mode) == "server" : call.catalog.settings().plan_on_server);
  ++(on_server ? call.plans->server_loads : call.plans->client_loads);
  if (!on_server) return response;
  std::string text(response.splice.text ? std::string_view(*response.splice.text)
                                        : catalog::kEmptyConfig);
  const size_t inside = catalog::kEmptyConfig.size() - 1;
  text.insert(inside, fmt::format(R"("{}":"server"{})", catalog::kPlanningModeKey,
                                  text[inside] == '}' ? "" : ","));
  response.splice = {.replaced = catalog::kEmptyConfig.size(),
                     .text = std::make_shared<std::string>(std::move(text))};
  std::string& tag = response.headers.front().second;
  tag.insert(tag.size() - 1, "-planned");
  return response;
}

}  // namespace

bool Asks(const Request& request, std::string_view mechanism) {
  return std::ranges::any_of(request.headers, [&](const auto& header) {
    return header.second.find(mechanism) != std::string_view::npos &&
           AsciiLower(header.first) == AsciiLower(kDelegationHeader);
  });
}

Response TableResponse(const ViewPtr& view, Snapshots snapshots) {
  const catalog::TableView::Text& text = view->AsText(snapshots);
  return {.headers = {{"ETag", text.tag}}, .body = {view, &text.json}};
}

void RespondToLoad(const RestCall& call, const ViewPtr& view, Snapshots snapshots) {
  // It may have a policy under another name, or have been given one while it was loaded.
  const auto refusal = Attempt(
      [&] { call.catalog.access().CheckUnprotected(call.name, view->footprint().folders.at(0)); });
  if (refusal) return call.respond(ErrorResponse(*refusal));
  Response response = TableResponse(view, snapshots);
  if (WantsAccess(call.request, view->footprint())) {
    const VendedPtr vended = call.catalog.vending().FindCached(
        {call.caller, call.name, view->footprint(), !call.read_only});
    if (!vended) {
      return call.workers->Post([call, view, snapshots] {
        call.respond(Answering([&] { return LoadResponse(call, view, snapshots); }));
      });
    }
    response = Spliced(call.request, vended, std::move(response));
  }
  call.catalog.usage().NoteRead(call.caller, call.name);
  call.respond(UnlessCached(call.request, WithPlanningMode(call, *view, std::move(response))));
}

Response LoadResponse(const RestCall& call, const ViewPtr& view, Snapshots snapshots) {
  Response response = TableResponse(view, snapshots);
  if (WantsAccess(call.request, view->footprint())) {
    response = Spliced(call.request, call.Vend(call.name, view->footprint()), std::move(response));
  }
  call.catalog.usage().NoteRead(call.caller, call.name);
  return UnlessCached(call.request, WithPlanningMode(call, *view, std::move(response)));
}

Response WithAccess(const RestCall& call, const catalog::RelationName& name,
                    const Footprint& footprint, Response response) {
  if (!WantsAccess(call.request, footprint)) return response;
  VendedPtr vended;
  const auto error = Attempt([&] { vended = call.Vend(name, footprint); });
  if (!error) return Spliced(call.request, vended, std::move(response));
  if (footprint.role == Footprint::Role::kStaged) throw Error(*error);
  // The table exists, which an error would deny. Its next load gives the cause.
  Log(LogLevel::kWarning, "a new table gets no credentials").With("error", error->what());
  return response;
}

Response WithAccessAgain(const Operation& operation, const RestCall& call, Response response) {
  const bool created = operation.name == "createTable" || operation.name == "registerTable";
  if (!created || response.status != 200) return response;
  const Json body = call.Body();
  const catalog::RelationName name = call.NameIn(body);
  Footprint footprint;  // stays empty if the table is gone
  Attempt([&] {
    footprint = FindBool(body, "stage-create").value_or(false)
                    ? call.catalog.vending().FindStaged(call.caller, name)
                    : call.catalog.tables().Load(name)->footprint();
  });
  return WithAccess(call, name, footprint, std::move(response));
}

}  // namespace tarn::server
