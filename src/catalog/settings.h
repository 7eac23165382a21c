// What the operator tells the catalog, and how it is spelled.
#pragma once
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/text.h"
#include "catalog/names.h"
#include "publish/publisher.h"

namespace tarn::catalog {

inline constexpr std::string_view kMainCatalog = "main";

struct MountSpec {
  std::string catalog;  // folded, as is the schema
  std::string schema;
  std::string url;
};

// Throws kInvalidArgument unless it may name a catalog, or a mount's schema.
void CheckCatalogName(std::string_view name);

// Reads CATALOG.SCHEMA=URL. Throws kInvalidArgument.
MountSpec ParseMountSpec(std::string_view text);

inline constexpr int64_t kDefaultMaxLagMs = kMinuteMs;
inline constexpr int64_t kNoMaxLag = std::numeric_limits<int64_t>::max();
inline constexpr std::string_view kMaxLagProperty = "tarn.maxLag";

// Reads a duration, or "none". Throws kInvalidArgument.
int64_t ParseMaxLagMs(std::string_view text);

// An OIDC provider whose tokens are accepted.
struct OidcSpec {
  std::string issuer;
  std::string audience;
  std::string subject_claim = "sub";
  std::string groups_claim = "groups";
  std::string ca_file;
};

// Reads issuer=URL,audience=NAME and the other members, with dashes. Throws kInvalidArgument.
OidcSpec ParseOidcSpec(std::string_view text);
// Reads a duration from a second to a day. Throws kInvalidArgument.
int64_t ParseTokenLifetimeMs(std::string_view text);

// Reads a duration that STS allows. Throws kInvalidArgument.
int64_t ParseCredentialLifetimeMs(std::string_view text);

struct Settings {
  std::string home;  // a local folder
  // A postgresql:// URL. Empty: SQLite, in the home.
  std::string metastore;
  // How long a job stays with a server that has stopped answering.
  int64_t lease_ms = kMinuteMs;
  std::vector<MountSpec> mounts;
  // Where Iceberg tables and views may lie. Empty: <home>/storage.
  std::string storage;
  // If not empty, each table's Iceberg files go to <output>/<catalog>/<schema>/<table>.
  std::string output;
  int64_t copy_limit = publish::kDefaultCopyLimit;
  std::optional<int64_t> max_lag_ms;
  // How long a load waits for its table to catch up.
  int64_t load_wait_ms = 30 * kSecondMs;
  std::optional<int64_t> audit_retention_ms;  // of lineage too
  // What predictive optimization may use, and how often it looks for work.
  int64_t maintenance_cpu_percent = 25;
  int64_t maintenance_memory_bytes = int64_t{1} << 30;
  int64_t maintenance_interval_ms = 30 * kSecondMs;
  // The spark-submit that takes rewrites of more than so many bytes. Empty: there is none.
  std::string spark_submit;
  int64_t spark_above_bytes = 0;
  int64_t spark_timeout_ms = kHourMs;

  int64_t token_lifetime_ms = kHourMs;  // of an OAuth access token
  std::vector<OidcSpec> oidc;

  // Clients are told to have their scans planned here, unless a table's property says otherwise.
  bool plan_on_server = false;
  // How long a request waits for its plan before the client is told to poll.
  int64_t plan_wait_ms = kMinuteMs;

  // How long vended credentials last, and so how long a scan can outlive a REVOKE.
  int64_t credential_lifetime_ms = kHourMs;
  // What a client needs in order to reach tables on S3, keys aside.
  StringMap s3_client_config;
};

// The mount that is this namespace or lies above it, or null.
const MountSpec* FindMountSpec(const Settings& settings, const NamespaceName& name);

}  // namespace tarn::catalog
