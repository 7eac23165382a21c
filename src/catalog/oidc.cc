#include "catalog/oidc.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "base/http_client.h"
#include "base/json.h"
#include "base/log.h"

namespace tarn::catalog {
namespace {

constexpr int64_t kFetchTimeoutMs = 5 * kSecondMs;
constexpr size_t kMaxDocumentBytes = 1 << 20;
constexpr size_t kMaxSubjectBytes = 1000;
// How far a provider's clock may run ahead of ours.
constexpr int64_t kClockSkewMs = kMinuteMs;

std::string FetchDocument(const OidcSpec& spec, const std::string& url) {
  HttpReply reply = SendHttp({.url = url,
                              .ca_file = spec.ca_file,
                              .timeout_ms = kFetchTimeoutMs,
                              .max_reply_bytes = kMaxDocumentBytes});
  if (reply.status != 200)
    throw Error(ErrorCode::kUnavailable, "{} answers with status {}", url, reply.status);
  return std::move(reply.body);
}

Error Refusal(std::string_view reason) {
  return {ErrorCode::kUnauthenticated, "the bearer token {}", reason};
}

// A name that starts with a slash is a JSON pointer, for a claim that lies inside another.
const Json* FindClaim(const Json& claims, const std::string& name) {
  if (!name.starts_with('/')) return FindMember(claims, name);
  const Json::json_pointer pointer(name);
  return claims.contains(pointer) ? &claims.at(pointer) : nullptr;
}

// One string, or an array of them.
std::vector<std::string> StringsOf(const Json* claim) {
  if (claim == nullptr || claim->is_null()) return {};
  return claim->is_array() ? claim->get<std::vector<std::string>>()
                           : std::vector{claim->get<std::string>()};
}

std::optional<int64_t> TimeMs(const Json& claims, std::string_view name) {
  const Json* seconds = FindMember(claims, name);
  if (seconds == nullptr) return std::nullopt;
  return static_cast<int64_t>(std::clamp(seconds->get<double>(), 0.0, 1e12) * kSecondMs);
}

OidcClaims ReadClaims(const Json& claims, const OidcSpec& spec, int64_t now_ms) {
  const std::vector<std::string> audiences = StringsOf(FindMember(claims, "aud"));
  if (std::ranges::find(audiences, spec.audience) == audiences.end()) {
    throw Refusal("is for another audience")
        .WithHint("ask the provider for the audience that --oidc names");
  }
  const auto expires_ms = TimeMs(claims, "exp");
  if (!expires_ms) throw Refusal("has no expiry");
  if (*expires_ms <= now_ms) throw Refusal("has expired");
  if (std::max(TimeMs(claims, "nbf"), TimeMs(claims, "iat")) > now_ms + kClockSkewMs) {
    throw Refusal("is not valid yet").WithHint("check the clocks of the server and the provider");
  }
  const Json* found = FindClaim(claims, spec.subject_claim);
  std::string subject = found == nullptr ? "" : found->get<std::string>();
  if (subject.empty() || subject.size() > kMaxSubjectBytes) {
    throw Refusal(
        fmt::format("has no claim '{}' of 1 to {} bytes", spec.subject_claim, kMaxSubjectBytes));
  }
  // Many providers let a user type any address.
  if (const Json* verified = FindMember(claims, "email_verified");
      spec.subject_claim == "email" &&
      (verified == nullptr || (*verified != true && *verified != "true"))) {
    throw Refusal("has an email address that its provider has not verified");
  }
  return {.subject = std::move(subject),
          .groups = StringsOf(FindClaim(claims, spec.groups_claim)),
          .expires_ms = *expires_ms};
}

}  // namespace

std::string FetchKeySet(const OidcSpec& spec) {
  const std::string root = spec.issuer.substr(0, spec.issuer.find_last_not_of('/') + 1);
  const Json discovery = ParseJson(FetchDocument(spec, root + "/.well-known/openid-configuration"));
  if (const std::string& issuer = GetString(discovery, "issuer"); issuer != spec.issuer) {
    throw Error(ErrorCode::kInvalidArgument, "the provider calls itself {:.300}", issuer)
        .WithHint("spell the issuer in --oidc exactly so");
  }
  const std::string& url = GetString(discovery, "jwks_uri");
  if (!url.starts_with("https://") &&
      (spec.issuer.starts_with("https://") || !IsPrivateChannel(url))) {
    throw Error(ErrorCode::kInvalidArgument, "its jwks_uri {:.300} is not https", url);
  }
  return FetchDocument(spec, url);
}

// Ages are absolute values, so that a clock which is set back makes keys old, not everlasting.
KeySetPtr OidcProvider::TrustedKeys() const {
  return std::abs(clock_.NowMs() - fetched_ms_) < kKeyLifetimeMs ? keys_ : nullptr;
}

KeySetPtr OidcProvider::Keys() {
  const std::scoped_lock lock(mutex_);
  if (std::abs(clock_.NowMs() - fetched_ms_) > kKeyRefreshMs) FetchUnlessPaused();
  return TrustedKeys();
}

bool OidcProvider::SeekNewerKeys(const KeySetPtr& tried) {
  const std::scoped_lock lock(mutex_);
  if (TrustedKeys() != tried) return true;
  FetchUnlessPaused();
  return fetching_;
}

void OidcProvider::AfterFetch(Task task) {
  std::unique_lock lock(mutex_);
  if (fetching_) return waiting_.push_back(std::move(task));
  lock.unlock();
  task();
}

void OidcProvider::FetchUnlessPaused() {
  if (fetching_ || std::abs(clock_.NowMs() - tried_ms_) < kKeyFetchPauseMs) return;
  fetching_ = true;
  fetcher_.Post([this] { RunFetch(); });
}

void OidcProvider::RunFetch() {
  KeySetPtr keys;
  if (const auto error = Attempt([&] { keys = std::make_shared<const KeySet>(fetch_(spec_)); })) {
    Log(LogLevel::kError, "cannot fetch OIDC keys")
        .With("issuer", spec_.issuer)
        .With("error", error->what());
  }
  std::unique_lock lock(mutex_);
  fetching_ = false;
  tried_ms_ = clock_.NowMs();
  if (keys) {
    keys_ = std::move(keys);
    fetched_ms_ = tried_ms_;
  }
  const std::vector<Task> waiting = std::exchange(waiting_, {});
  lock.unlock();
  for (const Task& task : waiting) task();
}

Oidc::Oidc(const std::vector<OidcSpec>& specs, const Clock& clock, OidcProvider::Fetch fetch)
    : clock_(clock) {
  for (const OidcSpec& spec : specs) {
    if (providers_.try_emplace(spec.issuer, spec, clock, fetch).second) continue;
    throw Error(ErrorCode::kInvalidArgument, "the issuer {} is listed twice", spec.issuer);
  }
}

// Only the list decides whom the server calls: nothing in a token ever names a URL to fetch.
OidcProvider& Oidc::ProviderOf(const Jwt& token) {
  const auto found = providers_.find(GetString(ParseJson(token.payload), "iss"));
  if (found != providers_.end()) return found->second;
  throw Refusal("is from an issuer that this server does not trust")
      .WithHint("list the issuer with --oidc");
}

std::optional<OidcClaims> Oidc::Verify(std::string_view token) {
  Jwt jwt;
  OidcClaims claims;
  if (const auto error = Attempt([&] {
        jwt = ParseJwt(token);
        OidcProvider& provider = ProviderOf(jwt);
        claims = ReadClaims(ParseJson(jwt.payload), provider.spec(), clock_.NowMs());
        claims.provider = &provider;
      })) {
    if (error->code() == ErrorCode::kUnauthenticated) throw Error(*error);
    // A parser's own message may quote what it read.
    throw Refusal(error->code() == ErrorCode::kUnsupported ? "is not signed with plain RSA or ECDSA"
                                                           : "is not valid");
  }
  claims.signed_by = claims.provider->Keys();
  if (claims.signed_by && claims.signed_by->Signed(jwt)) return claims;
  if (claims.provider->SeekNewerKeys(claims.signed_by)) return std::nullopt;
  if (claims.signed_by) throw Refusal("is not signed by a key of its issuer");
  throw Error(ErrorCode::kUnavailable, "the keys of {} cannot be fetched",
              claims.provider->spec().issuer)
      .WithHint("the server's log has the cause");
}

void Oidc::AfterFetch(std::string_view token, Task task) {
  ProviderOf(ParseJwt(token)).AfterFetch(std::move(task));
}

void Oidc::Stop() {
  for (OidcProvider& provider : std::views::values(providers_)) provider.Stop();
}

}  // namespace tarn::catalog
