#include "server/router.h"

#include <algorithm>

#include "base/log.h"
#include "base/split.h"
#include "server/errors.h"
#include "server/routes.h"

namespace tarn::server {
namespace {

using std::chrono::steady_clock;

constexpr size_t kLongestLoggedText = 2000;
constexpr int64_t kMaxAnonymousBodyBytes = 64 << 10;

// Clients double a slash when their URI ends in one. Past "v1", an empty segment is an empty name.
std::vector<std::string_view> Segments(std::string_view path) {
  std::vector<std::string_view> segments;
  segments.reserve(16);
  if (path.ends_with('/')) path.remove_suffix(1);
  bool past_root = false;
  for (const std::string_view part : Split(path, '/')) {
    if (part.empty() && !past_root) continue;
    past_root |= segments.emplace_back(part) == "v1";
  }
  return segments;
}

bool IsParameter(std::string_view segment) { return segment.starts_with('{'); }

bool Fits(std::span<const std::string> pattern, std::span<const std::string_view> path) {
  // A last {name...} stands for one segment or more.
  if (!pattern.empty() && pattern.back().ends_with("...}")) {
    path = path.first(std::min(path.size(), pattern.size()));
  }
  return std::ranges::equal(pattern, path, [](std::string_view want, std::string_view segment) {
    return IsParameter(want) || want == segment;
  });
}

// Iceberg REST lies beneath the same root, and words its errors another way.
bool IsForUnity(const Request& request) {
  return request.path.find(kUnityPath) != std::string_view::npos &&
         request.path.find(kReadOnlyIcebergPath) == std::string_view::npos &&
         request.path.find("/v1/config") == std::string_view::npos;
}

// Of a request whose sender is not known yet.
bool HasSmallBody(const Request& head) {
  const auto bytes = ParseInteger(head.Header("Content-Length"));
  return bytes && *bytes <= kMaxAnonymousBodyBytes && head.Header("Transfer-Encoding").empty();
}

// Reads that went well are many and dull, unless they were slow.
LogLevel LevelOf(std::string_view method, int status, std::chrono::nanoseconds took) {
  if (status >= 500) return LogLevel::kError;
  const bool reads = method == "GET" || method == "HEAD";
  return !reads || status >= 400 || took > std::chrono::seconds(1) ? LogLevel::kInfo
                                                                   : LogLevel::kDebug;
}

// The sender is not known yet, so the cause goes to the log alone.
Error Unready(const Request& request, const Error& cause) {
  Log(LogLevel::kError, "cannot read the metastore").With("error", cause.what());
  // Java's client takes a 503 to mean that nothing landed, but an earlier attempt may have.
  const bool may_repeat = !request.Header("Idempotency-Key").empty();
  return Error(may_repeat ? ErrorCode::kOutcomeUnknown : ErrorCode::kUnavailable,
               "this server cannot read its metastore")
      .WithHint("try again shortly; the server's log has the cause");
}

}  // namespace

catalog::Origin OriginOf(const Request& request, std::string endpoint) {
  return {
      .endpoint = std::move(endpoint), .peer = std::string(request.peer), .request_id = request.id};
}

catalog::Caller Call::Caller(std::string endpoint) {
  return {.principal = std::move(principal), .origin = OriginOf(request, std::move(endpoint))};
}

const std::string& Call::Parameter(std::string_view name) const {
  static const std::string kNone;
  for (const auto& [key, value] : parameters) {
    if (key == name) return value;
  }
  return kNone;
}

Router::Router(catalog::Catalog& catalog, Metrics& metrics, std::vector<Route> routes)
    : authenticator_(catalog.authenticator()),
      changes_(catalog.ledger().changes()),
      unrouted_(metrics.MeterFor("none")) {
  for (Route& route : routes) {
    const std::vector<std::string_view> segments = Segments(route.pattern);
    Entry entry{.segments = {segments.begin(), segments.end()},
                .meter = metrics.MeterFor(route.name)};
    entry.route = std::move(route);
    entries_.push_back(std::move(entry));
  }
}

const Router::Entry* Router::Find(const Request& request,
                                  std::span<const std::string_view> path) const {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.route.method == request.method && Fits(entry.segments, path);
  });
  return found == entries_.end() ? nullptr : &*found;
}

Router::Admission Router::Admit(const Request& request,
                                std::span<const std::string_view> path) const {
  Admission admission{.entry = Find(request, path)};
  if (admission.entry != nullptr && !admission.entry->route.needs_token) return admission;
  catalog::PrincipalPtr principal;
  if (const auto error = Attempt(
          [&] { principal = authenticator_.Authenticate(request.Authorization("bearer")); })) {
    authenticator_.RecordFailure(
        OriginOf(request, admission.entry != nullptr ? admission.entry->route.name : "none"),
        *error);
    admission.refusal = IsForUnity(request) ? UnityErrorResponse(*error) : ErrorResponse(*error);
  } else if (!principal) {
    admission.awaits_keys = true;
  } else {
    admission.principal = *principal;
    if (admission.entry == nullptr) admission.refusal = Unrouted(request, path);
  }
  return admission;
}

Response Router::Unrouted(const Request& request, std::span<const std::string_view> path) const {
  std::string allowed;
  for (const Entry& entry : entries_) {
    if (Fits(entry.segments, path)) allowed += (allowed.empty() ? "" : ", ") + entry.route.method;
  }
  const std::string message = fmt::format("No route for {} {}", request.method, request.path);
  if (allowed.empty()) {
    if (IsForUnity(request)) return UnityErrorResponse(404, "NOT_FOUND", message);
    const bool lost = request.path.find("/unity-catalog/iceberg") == std::string_view::npos;
    return ErrorResponse(
        404, "NotFoundException",
        lost ? fmt::format("{} (Iceberg REST is at {})", message, kIcebergRestPath) : message);
  }
  Response response = IsForUnity(request)
                          ? UnityErrorResponse(405, "UNIMPLEMENTED", message)
                          : ErrorResponse(405, "UnsupportedOperationException", message);
  response.headers.emplace_back("Allow", std::move(allowed));
  return response;
}

// The token may just have been made on another replica.
bool Router::Delays(const Request& head, const std::function<void()>& resume) {
  if (!changes_.MayBeBehind()) return false;
  if (!Attempt([&] { authenticator_.Authenticate(head.Authorization("bearer")); })) return false;
  changes_.AfterCatchUp([resume](const std::optional<Error>&) { resume(); });
  return true;
}

std::optional<Response> Router::Screen(const Request& head) {
  Admission admission = Admit(head, Segments(head.path));
  if (!admission.refusal && admission.principal.name.empty() && !HasSmallBody(head)) {
    admission.refusal =
        admission.awaits_keys
            ? ErrorResponse(Error(ErrorCode::kUnavailable,
                                  "the keys of the token's issuer are being fetched"))
            : ErrorResponse(400, "BadRequestException",
                            fmt::format("a body here needs a Content-Length of at most {}",
                                        kMaxAnonymousBodyBytes));
  }
  if (admission.refusal)
    Record(head, admission.entry, admission.principal.name, *admission.refusal, {});
  return std::move(admission.refusal);
}

void Router::Serve(const Request& request, Responder respond) {
  const steady_clock::time_point start = steady_clock::now();
  if (!changes_.MayBeBehind()) return Dispatch(request, std::move(respond), start);
  const Entry* entry = Find(request, Segments(request.path));
  if (entry != nullptr && !entry->route.needs_metastore) {
    return Dispatch(request, std::move(respond), start);
  }
  // Nothing is decided from memory that may lack a REVOKE.
  changes_.AfterCatchUp([this, &request, entry, start,
                         respond = std::move(respond)](const std::optional<Error>& failure) {
    if (!failure) return Dispatch(request, respond, start);
    Response response = ErrorResponse(Unready(request, *failure));
    Record(request, entry, "", response, steady_clock::now() - start);
    respond(std::move(response));
  });
}

void Router::Dispatch(const Request& request, Responder respond, steady_clock::time_point start) {
  const std::vector<std::string_view> path = Segments(request.path);
  Admission admission = Admit(request, path);
  if (admission.awaits_keys) {
    return authenticator_.AfterKeys(request.Authorization("bearer"),
                                    [this, &request, respond] { Serve(request, respond); });
  }
  const Entry* entry = admission.entry;
  Call call{.request = request, .principal = std::move(admission.principal)};
  call.respond = [this, &request, entry, start, principal = call.principal.name,
                  respond = std::move(respond)](Response response) {
    Record(request, entry, principal, response, steady_clock::now() - start);
    respond(std::move(response));
  };
  if (admission.refusal) return call.respond(*std::move(admission.refusal));

  for (size_t i = 0; i < entry->segments.size(); ++i) {
    const std::string_view segment = entry->segments[i];
    if (!IsParameter(segment)) continue;
    call.parameters.emplace_back(segment.substr(1, segment.size() - 2), DecodeComponent(path[i]));
  }
  const auto error = Attempt([&] {
    try {
      entry->route.handle(call);
    } catch (const catalog::NameError& name_error) {
      call.respond(ErrorResponse(name_error));
    }
  });
  if (error) call.respond(ErrorResponse(*error));
}

Response Router::Reject(const Request& partial, int status, std::string_view reason) {
  Response response = ErrorResponse(status, "BadRequestException", reason);
  Record(partial, nullptr, "", response, {});
  return response;
}

void Router::Record(const Request& request, const Entry* entry, std::string_view principal,
                    const Response& response, std::chrono::nanoseconds took) const {
  (entry != nullptr ? entry->meter : unrouted_)(response.status, took);
  Log line(LevelOf(request.method, response.status, took), "request");
  line.With("request_id", request.id).With("peer", request.peer).With("principal", principal);
  line.With("method", request.method.substr(0, kLongestLoggedText));
  line.With("path", request.path.substr(0, kLongestLoggedText)).With("status", response.status);
  line.With("duration_us", took / std::chrono::microseconds(1));
  if (response.status >= 400 && response.body) {
    line.With("response", std::string_view(*response.body).substr(0, kLongestLoggedText));
  }
}

}  // namespace tarn::server
