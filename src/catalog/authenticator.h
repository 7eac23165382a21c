// Tells who a token stands for, and issues OAuth access tokens.
#pragma once
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "catalog/audit.h"
#include "catalog/directory.h"
#include "catalog/oidc.h"
#include "catalog/secret_text.h"
#include "catalog/settings.h"

namespace tarn::catalog {

// An access token can be exchanged for a fresh one until this long after its secret was shown.
inline constexpr int64_t kRenewalMs = kDayMs;
// How many failures a second are audited: from one address, and in all.
inline constexpr int kAuditedFailuresPerPeer = 10;
inline constexpr int kAuditedFailures = 100;

struct ClientCredentials {
  std::string id;  // its client id or its name; Iceberg's clients may leave it out
  std::string secret;
};

struct IssuedToken {
  std::string token;
  int64_t lifetime_ms = 0;
};

// Safe to share between threads, and never blocks. A refusal is kUnauthenticated, and its message
// holds no secret.
class Authenticator {
 public:
  // Reads or makes the admin token.
  Authenticator(const Settings& settings, const Clock& clock, const Vault& vault,
                const Directory& directory, Audit& audit, OidcProvider::Fetch fetch = FetchKeySet);

  // Returns null if the answer awaits a provider's keys: ask again after AfterKeys. Throws
  // kUnavailable if they cannot be had.
  PrincipalPtr Authenticate(std::string_view token);
  // Runs the task on any thread, perhaps at once.
  void AfterKeys(std::string_view token, Task task) { oidc_.AfterFetch(token, std::move(task)); }

  // OAuth's client credentials grant.
  IssuedToken SignIn(const ClientCredentials& client, const Origin& origin);
  // OAuth's token exchange, which never changes the principal. An access token is renewed, even an
  // expired one if its client secret comes with it. Any other is handed back as it is, so that
  // nothing outlives it. Returns nullopt where Authenticate returns null.
  std::optional<IssuedToken> Exchange(std::string_view token, const ClientCredentials& client,
                                      const Origin& origin);

  // Audits a refusal, within the limits above. The next event counts those that were left out.
  void RecordFailure(const Origin& origin, const Error& error);

  // No task of AfterKeys runs on another thread after this.
  void Stop() { oidc_.Stop(); }

 private:
  using Holder = Directory::Holder;
  // A provider's token whose signature has been checked, and what it meant at that version of the
  // directory.
  struct Known {
    std::shared_ptr<const OidcClaims> claims;
    PrincipalPtr principal;
    uint64_t version = 0;
  };

  Holder HolderOf(std::string_view token);
  Holder HolderOfSecret(SecretKind kind, const std::string& id,
                        std::optional<std::string_view> text) const;
  Holder HolderOfAccessToken(const AccessToken& token) const;
  Holder HolderOfJwt(std::string_view token);
  IssuedToken Issue(const Holder& holder, AccessToken token, const Origin& origin);

  const Clock& clock_;
  const Vault& vault_;
  const Directory& directory_;
  Audit& audit_;
  const int64_t token_lifetime_ms_;
  const std::string admin_token_;

  std::mutex known_mutex_;
  std::unordered_map<std::string, Known> known_;  // by the token's hash

  std::mutex failures_mutex_;
  int64_t failures_second_ = 0;
  int failures_ = 0;
  std::map<std::string, int> failures_by_peer_;
  int64_t unaudited_ = 0;

  // Last, so that its threads end first.
  Oidc oidc_;
};

}  // namespace tarn::catalog
