// OAuth 2's token endpoint (RFC 6749 and RFC 8693), and the documents by which clients find it.
#include <algorithm>
#include <array>

#include "base/json_writer.h"
#include "base/split.h"
#include "server/routes.h"

namespace tarn::server {
namespace {

using catalog::Authenticator;

constexpr std::string_view kClientCredentials = "client_credentials";
constexpr std::string_view kTokenExchange = "urn:ietf:params:oauth:grant-type:token-exchange";
// Databricks' scope, and those that clients send unasked: Java and PyIceberg, Java's S3 signer, and
// DuckDB. All mean whatever the principal may do, so one that sounds narrower must be refused.
constexpr auto kScopes =
    std::to_array<std::string_view>({"all-apis", "catalog", "sign", "PRINCIPAL_ROLE:ALL"});

Response OAuthError(int status, std::string_view error, std::string_view description) {
  JsonWriter out;
  Response response = UncachedObject(
      out.BeginObject().Member("error", error).Member("error_description", description));
  response.status = status;
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Basic realm=\"tarn\"");
  return response;
}

Response TokenResponse(const catalog::IssuedToken& issued) {
  JsonWriter out;
  out.BeginObject().Member("access_token", issued.token).Member("token_type", "bearer");
  // At least 1, or Java's client would renew it without pause.
  out.Member("expires_in", std::max<int64_t>(issued.lifetime_ms / kSecondMs, 1));
  out.Member("issued_token_type", "urn:ietf:params:oauth:token-type:access_token");
  return UncachedObject(out.Member("scope", kScopes.front()));
}

// A form is spelled as a query is.
std::string Field(const Request& request, std::string_view name) {
  return Request{.query = request.body}.Query(name).value_or("");
}

bool KnowsScopes(std::string_view scopes) {
  return std::ranges::all_of(Split(scopes, ' '), [](std::string_view scope) {
    return scope.empty() || std::ranges::find(kScopes, scope) != kScopes.end();
  });
}

catalog::ClientCredentials ClientOf(const Request& request) {
  const std::string_view basic = request.Authorization("basic");
  if (basic.empty())
    return {.id = Field(request, "client_id"), .secret = Field(request, "client_secret")};
  const std::string pair = catalog::DecodeBase64(basic);
  const size_t colon = pair.rfind(':');
  return {.id = colon == std::string::npos ? "" : DecodeComponent(pair.substr(0, colon)),
          .secret = DecodeComponent(pair.substr(colon + 1))};
}

void IssueToken(Authenticator& authenticator, const Request& request, const Responder& respond) {
  const std::string grant = Field(request, "grant_type");
  if (grant != kClientCredentials && grant != kTokenExchange) {
    return respond(
        OAuthError(400, grant.empty() ? "invalid_request" : "unsupported_grant_type",
                   "post a form whose grant_type is client_credentials, or a token exchange"));
  }
  if (!KnowsScopes(Field(request, "scope"))) {
    return respond(OAuthError(400, "invalid_scope",
                              "set the scope to all-apis; grants decide what a token may do"));
  }
  if (!Field(request, "actor_token").empty()) {
    return respond(
        OAuthError(400, "invalid_request",
                   "no principal may act for another: give each user a token, or in Trino set "
                   "iceberg.rest-catalog.session to NONE"));
  }
  const catalog::Origin origin = OriginOf(request, "oauth/token");
  const std::string subject = Field(request, "subject_token");
  std::optional<catalog::IssuedToken> issued;
  if (const auto error = Attempt([&] {
        issued = grant == kTokenExchange
                     ? authenticator.Exchange(subject, ClientOf(request), origin)
                     : authenticator.SignIn(ClientOf(request), origin);
      })) {
    authenticator.RecordFailure(origin, *error);
    const bool passing = error->code() == ErrorCode::kUnavailable;
    return respond(OAuthError(passing ? 503 : 401,
                              passing ? "temporarily_unavailable" : "invalid_client",
                              error->what()));
  }
  if (issued) return respond(TokenResponse(*issued));
  authenticator.AfterKeys(subject, [&authenticator, &request, respond] {
    IssueToken(authenticator, request, respond);
  });
}

// The server as this client reaches it. It goes to that client alone, and is never cached.
std::string OidcRoot(const Request& request, const std::string& server_url) {
  const std::string_view host = request.Header("Host");
  if (host.empty()) return server_url + "/oidc";
  const bool tls =
      server_url.starts_with("https") || request.Header("X-Forwarded-Proto").starts_with("https");
  return fmt::format("{}://{}/oidc", tls ? "https" : "http", host);
}

// RFC 8414.
Response ServerMetadata(const std::string& root) {
  using Words = std::initializer_list<std::string_view>;
  JsonWriter out;
  out.BeginObject().Member("issuer", root).Member("token_endpoint", root + "/v1/token");
  out.Key("grant_types_supported").Array(Words{kClientCredentials, kTokenExchange});
  out.Key("token_endpoint_auth_methods_supported")
      .Array(Words{"client_secret_basic", "client_secret_post"});
  out.Key("response_types_supported").Array(Words{});
  return UncachedObject(out.Key("scopes_supported").Array(Words{kScopes.front()}));
}

}  // namespace

void AddOAuthRoutes(Authenticator& authenticator, const std::string& server_url,
                    std::vector<Route>& routes) {
  const auto issue = [&authenticator](Call& call) {
    IssueToken(authenticator, call.request, call.respond);
  };
  routes.push_back({"getToken", "POST", "/oidc/v1/token", issue, /*needs_token=*/false});
  for (const std::string_view root : {kIcebergRestPath, kReadOnlyIcebergPath}) {
    routes.push_back({"getToken", "POST", fmt::format("{}/v1/oauth/tokens", root), issue,
                      /*needs_token=*/false});
  }
  const auto describe = [server_url](Call& call) {
    call.respond(ServerMetadata(OidcRoot(call.request, server_url)));
  };
  routes.push_back({"discovery", "GET", "/oidc/.well-known/oauth-authorization-server", describe,
                    /*needs_token=*/false});
  // Where Databricks' clients start.
  const auto point = [server_url](Call& call) {
    JsonWriter out;
    call.respond(UncachedObject(
        out.BeginObject().Member("oidc_endpoint", OidcRoot(call.request, server_url))));
  };
  routes.push_back(
      {"discovery", "GET", "/.well-known/databricks-config", point, /*needs_token=*/false});
}

}  // namespace tarn::server
