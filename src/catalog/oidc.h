// Checks the tokens of the OIDC providers that the operator has listed.
#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/worker_pool.h"
#include "catalog/jwt.h"
#include "catalog/settings.h"

namespace tarn::catalog {

// A provider is asked for its keys at most this often, whatever tokens arrive.
inline constexpr int64_t kKeyFetchPauseMs = 5 * kSecondMs;
// Keys older than this are fetched again in the background, and past the second are not used.
inline constexpr int64_t kKeyRefreshMs = 5 * kMinuteMs;
inline constexpr int64_t kKeyLifetimeMs = kHourMs;

using KeySetPtr = std::shared_ptr<const KeySet>;

// Returns the provider's key set as JSON, by way of its discovery document. Blocks.
std::string FetchKeySet(const OidcSpec& spec);

// One provider's keys. Safe to share between threads, and never blocks.
class OidcProvider {
 public:
  using Fetch = std::string (*)(const OidcSpec& spec);

  OidcProvider(const OidcSpec& spec, const Clock& clock, Fetch fetch = FetchKeySet)
      : spec_(spec), clock_(clock), fetch_(fetch) {}

  const OidcSpec& spec() const { return spec_; }

  // Null if there are none young enough to trust.
  KeySetPtr Keys();
  // For a token that `tried` did not sign. True if there are newer keys, or a fetch is under way.
  bool SeekNewerKeys(const KeySetPtr& tried);
  // Runs the task once no fetch is under way, on any thread.
  void AfterFetch(Task task);

  void Stop() { fetcher_.Stop(); }

 private:
  // These two are called with the mutex held.
  KeySetPtr TrustedKeys() const;
  void FetchUnlessPaused();
  void RunFetch();

  const OidcSpec& spec_;
  const Clock& clock_;
  const Fetch fetch_;

  std::mutex mutex_;
  KeySetPtr keys_;
  int64_t fetched_ms_ = 0;
  int64_t tried_ms_ = 0;  // when the last fetch ended
  bool fetching_ = false;
  std::vector<Task> waiting_;
  WorkerPool fetcher_{1};
};

// What a provider's token says, once its signature has been checked.
struct OidcClaims {
  OidcProvider* provider = nullptr;
  KeySetPtr signed_by;
  std::string subject;
  std::vector<std::string> groups;
  int64_t expires_ms = 0;
};

// Safe to share between threads, and never blocks.
class Oidc {
 public:
  // Fetches nothing yet. Throws kInvalidArgument if an issuer is listed twice.
  Oidc(const std::vector<OidcSpec>& specs, const Clock& clock,
       OidcProvider::Fetch fetch = FetchKeySet);

  // Returns nullopt if the answer awaits keys: ask again after AfterFetch. Throws kUnauthenticated,
  // or kUnavailable if the provider cannot be reached. No message quotes the token.
  std::optional<OidcClaims> Verify(std::string_view token);
  void AfterFetch(std::string_view token, Task task);

  void Stop();

 private:
  OidcProvider& ProviderOf(const Jwt& token);

  const Clock& clock_;
  std::map<std::string, OidcProvider, std::less<>> providers_;  // by issuer
};

}  // namespace tarn::catalog
