#include "catalog/authenticator.h"

#include <algorithm>

#include "catalog/home_secret.h"

namespace tarn::catalog {
namespace {

constexpr size_t kMostKnownTokens = 10'000;

Error NotValid(SecretKind kind) {
  if (kind == SecretKind::kClientSecret) {
    return Error(ErrorCode::kUnauthenticated, "the client id and secret are not valid")
        .WithHint(
            "use the pair that CREATE SERVICE PRINCIPAL returned, unless it has been dropped");
  }
  return Error(ErrorCode::kUnauthenticated, "the bearer token is not valid")
      .WithHint("use one from CREATE TOKEN or /oidc/v1/token, or admin.token in the server's home");
}

}  // namespace

Authenticator::Authenticator(const Settings& settings, const Clock& clock, const Vault& vault,
                             const Directory& directory, Audit& audit, OidcProvider::Fetch fetch)
    : clock_(clock),
      vault_(vault),
      directory_(directory),
      audit_(audit),
      token_lifetime_ms_(settings.token_lifetime_ms),
      admin_token_(LoadHomeSecret(settings.home, kAdminTokenFile)),
      oidc_(settings.oidc, clock, fetch) {}

PrincipalPtr Authenticator::Authenticate(std::string_view token) {
  return HolderOf(token).principal;
}

Authenticator::Holder Authenticator::HolderOf(std::string_view token) {
  if (SameSecret(token, admin_token_))
    return {directory_.Resolve(std::string(kAdminId)), metastore::kNever};
  if (const auto access = VerifyAccessToken(vault_, token)) return HolderOfAccessToken(*access);
  if (const auto id = IdInSecret(SecretKind::kToken, token))
    return HolderOfSecret(SecretKind::kToken, *id, token);
  if (token.find('.') != std::string_view::npos) return HolderOfJwt(token);
  if (IdInSecret(SecretKind::kClientSecret, token)) {
    throw Error(ErrorCode::kUnauthenticated, "a client secret is not a bearer token")
        .WithHint("set the client's credential to CLIENT_ID:CLIENT_SECRET, in place of its token");
  }
  if (token.empty()) {
    throw Error(ErrorCode::kUnauthenticated, "the bearer token is missing")
        .WithHint(NotValid(SecretKind::kToken).hint());
  }
  throw NotValid(SecretKind::kToken);
}

// Without the secret's text, it is an access token that vouches for it.
Authenticator::Holder Authenticator::HolderOfSecret(SecretKind kind, const std::string& id,
                                                    std::optional<std::string_view> text) const {
  Holder holder = text ? directory_.FindHolder(id, kind, AsBytes(HashSecret(*text)))
                       : directory_.FindHolder(id, kind, std::nullopt);
  if (!holder.principal) {
    if (text) throw NotValid(kind).In("id " + id);
    throw Error(ErrorCode::kUnauthenticated,
                "the access token ended with its client secret {}, which was dropped", id);
  }
  if (holder.expires_ms <= clock_.NowMs()) {
    throw Error(ErrorCode::kUnauthenticated, "the {} {} of {} has expired",
                kind == SecretKind::kToken ? "token" : "client secret", id, holder.principal->name)
        .WithHint("ask an admin for a new one");
  }
  return holder;
}

Authenticator::Holder Authenticator::HolderOfAccessToken(const AccessToken& token) const {
  Holder holder = HolderOfSecret(SecretKind::kClientSecret, token.secret_id, std::nullopt);
  if (token.expires_ms > clock_.NowMs()) return holder;
  throw Error(ErrorCode::kUnauthenticated, "the access token of {} has expired",
              holder.principal->name)
      .WithHint("get a new one with the client id and secret");
}

Authenticator::Holder Authenticator::HolderOfJwt(std::string_view token) {
  const std::string key(AsBytes(HashSecret(token)));
  std::unique_lock lock(known_mutex_);
  const auto found = known_.find(key);
  Known known = found == known_.end() ? Known{} : found->second;
  lock.unlock();

  if (!known.claims || known.claims->expires_ms <= clock_.NowMs() ||
      known.claims->signed_by != known.claims->provider->Keys()) {
    auto claims = oidc_.Verify(token);
    if (!claims) return {};
    known = {.claims = std::make_shared<const OidcClaims>(*std::move(claims))};
  }
  const OidcClaims& claims = *known.claims;
  if (const uint64_t version = directory_.version(); known.version != version) {
    const std::string& issuer = claims.provider->spec().issuer;
    known.version = version;
    known.principal = directory_.ResolveExternal(issuer, claims.subject, claims.groups);
    if (!known.principal) {
      throw Error(ErrorCode::kUnauthenticated,
                  "neither the subject '{}' of {} nor any of its groups is known here",
                  claims.subject, issuer)
          .WithHint(
              "an admin links one with ALTER USER or ALTER GROUP ... SET IDENTITY '...' FROM "
              "'<issuer>'");
    }
    lock.lock();
    if (known_.size() >= kMostKnownTokens) known_.clear();
    known_[key] = known;
  }
  return {.principal = std::move(known.principal), .expires_ms = claims.expires_ms};
}

IssuedToken Authenticator::Issue(const Holder& holder, AccessToken token, const Origin& origin) {
  const int64_t now_ms = clock_.NowMs();
  token.expires_ms = std::min(now_ms + token_lifetime_ms_, holder.expires_ms);
  audit_.Record({.principal = *holder.principal, .origin = origin}, "authenticate",
                "SECRET " + token.secret_id, Audit::Outcome::kAllowed,
                fmt::format("an access token, expires_ms {}", token.expires_ms));
  return {.token = SignAccessToken(vault_, token), .lifetime_ms = token.expires_ms - now_ms};
}

IssuedToken Authenticator::SignIn(const ClientCredentials& client, const Origin& origin) {
  const auto id = IdInSecret(SecretKind::kClientSecret, client.secret);
  if (!id) throw NotValid(SecretKind::kClientSecret);
  const Holder holder = HolderOfSecret(SecretKind::kClientSecret, *id, client.secret);
  const std::string claimed = FoldName(client.id);
  if (!claimed.empty() && claimed != holder.principal->id &&
      claimed != FoldName(holder.principal->name)) {
    throw NotValid(SecretKind::kClientSecret);
  }
  return Issue(holder, {.secret_id = *id, .shown_ms = clock_.NowMs()}, origin);
}

std::optional<IssuedToken> Authenticator::Exchange(std::string_view token,
                                                   const ClientCredentials& client,
                                                   const Origin& origin) {
  const auto access = VerifyAccessToken(vault_, token);
  if (!client.secret.empty()) {
    // Otherwise an engine that renews one of its users' tokens would get its own rights for that
    // user.
    if (!access || access->secret_id != IdInSecret(SecretKind::kClientSecret, client.secret)) {
      throw Error(ErrorCode::kUnauthenticated,
                  "the token to exchange was not issued for this client secret")
          .WithHint("use the client_credentials grant");
    }
    return SignIn(client, origin);
  }
  const Holder holder = HolderOf(token);
  if (!holder.principal) return std::nullopt;
  if (!client.id.empty() && client.id != holder.principal->id)
    throw NotValid(SecretKind::kClientSecret);
  if (!access) {
    return IssuedToken{std::string(token),
                       std::min(holder.expires_ms - clock_.NowMs(), token_lifetime_ms_)};
  }
  if (clock_.NowMs() - access->shown_ms > kRenewalMs) {
    throw Error(ErrorCode::kUnauthenticated, "the access token of {} has been renewed for a day",
                holder.principal->name)
        .WithHint("send the client id and secret again");
  }
  return Issue(holder, *access, origin);
}

void Authenticator::RecordFailure(const Origin& origin, const Error& error) {
  std::unique_lock lock(failures_mutex_);
  if (const int64_t second = clock_.NowMs() / kSecondMs;
      std::exchange(failures_second_, second) != second) {
    failures_ = 0;
    failures_by_peer_.clear();
  }
  if (failures_ == kAuditedFailures || ++failures_by_peer_[origin.peer] > kAuditedFailuresPerPeer) {
    ++unaudited_;
    return;
  }
  ++failures_;
  const int64_t left_out = std::exchange(unaudited_, 0);
  lock.unlock();
  const std::string detail = left_out == 0 ? error.message()
                                           : fmt::format("{}; {} earlier failures were left out",
                                                         error.message(), left_out);
  // The request is refused whether or not this can be recorded.
  std::ignore = Attempt([&] {
    audit_.Record({.origin = origin}, "authenticate", "", Audit::Outcome::kDenied, detail);
  });
}

}  // namespace tarn::catalog
