// Iceberg REST's operations that keep a running job's access alive: fresh credentials, and
// signatures. Both also serve a table that the caller has staged.
#include <array>

#include "base/json.h"
#include "base/json_writer.h"
#include "derived/sanitiser.h"
#include "server/rest_call.h"

namespace tarn::server {
namespace {

using catalog::Action;
using catalog::Footprint;

catalog::VendedPtr AuthorizeAndVend(RestCall& call, Action action) {
  const Footprint staged = call.catalog.vending().FindStaged(call.caller, call.name);
  if (staged.is_remote && !call.read_only && !call.catalog.relations().Find(call.name)) {
    call.Authorize(Action::kCreateTable, {.space = call.name.space});
    return call.Vend(call.name, staged);
  }
  call.Authorize(action, call.name);
  const catalog::ViewPtr source = call.sanitiser->LoadFor(call.caller, call.name);
  return call.Vend(call.name, call.sanitiser->FootprintFor(call.caller.principal, call.name,
                                                           source->footprint()));
}

Response LoadCredentials(RestCall& call) {
  const catalog::VendedPtr vended = AuthorizeAndVend(call, Action::kRead);
  if (vended->with_credentials.empty() && vended->obstacle) throw Error(*vended->obstacle);
  return Uncached(JsonResponse(vended->CredentialsJson(TablePath(call.name))));
}

StorageRequest ParseStorageRequest(const Json& body) {
  StorageRequest request{.method = GetString(body, "method"),
                         .uri = GetString(body, "uri"),
                         .body = FindString(body, "body").value_or("")};
  const Json& headers = GetMember(body, "headers");
  if (!headers.is_object()) throw Error(ErrorCode::kInvalidArgument, "headers must be an object");
  for (const auto& header : headers.items()) {
    std::string& joined = request.headers[AsciiLower(header.key())];
    for (const std::string& value : FindStrings(headers, header.key())) {
      joined += (joined.empty() ? "" : ",") + value;
    }
  }
  return request;
}

Response Sign(RestCall& call) {
  using Outcome = catalog::Audit::Outcome;
  const StorageRequest request = ParseStorageRequest(call.Body());
  const bool reads = request.method == "GET" || request.method == "HEAD";
  const auto vended = AuthorizeAndVend(call, reads ? Action::kRead : Action::kModify);
  StorageRequest result;
  const auto error = Attempt([&] { result = vended->Sign(request); });
  const std::string_view address = std::string_view(request.uri).substr(0, request.uri.find('?'));
  call.catalog.ledger().audit().Record(call.caller, "sign",
                                       catalog::Securable::Of(call.name).Text(),
                                       error ? Outcome::kDenied : Outcome::kAllowed,
                                       fmt::format("{:.10} {:.1200}", request.method, address));
  if (error) throw Error(*error);
  JsonWriter out;
  out.BeginObject().Member("uri", result.uri).Key("headers").BeginObject();
  for (const auto& [name, value] : result.headers)
    out.Key(name).BeginArray().Value(value).EndArray();
  return UncachedObject(out.EndObject());
}

constexpr auto kOperations = std::to_array<Operation>({
    {"loadCredentials", "GET", "/namespaces/{namespace}/tables/{table}/credentials",
     Rule::InHandler(Action::kRead), LoadCredentials},
    {"signRequest", "POST", "/namespaces/{namespace}/tables/{table}/sign",
     Rule::InHandler(Action::kRead), Sign},
});

}  // namespace

std::span<const Operation> CredentialOperations() { return kOperations; }

}  // namespace tarn::server
