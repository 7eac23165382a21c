#include "cli/serve.h"

#include <malloc.h>
#include <mimalloc.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/environment.h"
#include "base/url.h"
#include "cli/stop_signal.h"
#include "cli/verbs.h"
#include "server/server.h"
#include "table/manifest_cache.h"

namespace tarn::cli {
namespace {

constexpr int64_t kMinStatementBytes = 64 << 20;
constexpr int kMaxWorkers = 256;

StringMap S3ClientConfig() {
  StringMap config;
  if (const auto endpoint = FindVariable({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"})) {
    config["s3.endpoint"] = *endpoint;
    config["s3.path-style-access"] = "true";
  }
  if (const auto region = FindVariable({"AWS_REGION", "AWS_DEFAULT_REGION"})) {
    config["client.region"] = *region;  // for Java
    config["s3.region"] = *region;      // for the others
  }
  return config;
}

int64_t ParseWorkerMemory(std::string_view text) {
  if (const int64_t bytes = ParseByteSize(text); bytes >= kMinStatementBytes) return bytes;
  throw Error(ErrorCode::kInvalidArgument, "{} is too little", text)
      .WithHint("give at least " + FormatByteSize(kMinStatementBytes));
}

int64_t ParseSomeTimeMs(std::string_view text) {
  if (const int64_t ms = ParseDurationMs(text); ms > 0) return ms;
  throw Error(ErrorCode::kInvalidArgument, "{} is no time at all", text);
}

int64_t ParseLeaseMs(std::string_view text) {
  if (const int64_t ms = ParseDurationMs(text); ms >= kSecondMs && ms <= kHourMs) return ms;
  throw Error(ErrorCode::kInvalidArgument, "{} is not from 1s to 1h", text);
}

template <int kMost>
int ParseCount(std::string_view text) {
  if (const int count = ParseInteger<int>(text).value_or(0); count >= 1 && count <= kMost)
    return count;
  throw Error(ErrorCode::kInvalidArgument, "{} is not a number from 1 to {}", text, kMost);
}

catalog::Settings CatalogSettings(const Arguments& arguments) {
  catalog::Settings settings{.home = HomeFolder(arguments),
                             .copy_limit = arguments.Parse("--copy-limit", ParseByteSize),
                             .s3_client_config = S3ClientConfig()};
  for (const std::string& mount : arguments.All("--mount")) {
    settings.mounts.push_back(catalog::ParseMountSpec(mount));
  }
  settings.metastore = arguments.Find("--metastore").value_or("");
  settings.lease_ms = arguments.Parse("--lease", ParseLeaseMs);
  if (arguments.Has("--storage")) settings.storage = arguments.Parse("--storage", NormalizeUrl);
  if (arguments.Has("--output")) settings.output = arguments.Parse("--output", NormalizeUrl);
  if (arguments.Has("--max-lag")) {
    settings.max_lag_ms = arguments.Parse("--max-lag", catalog::ParseMaxLagMs);
  }
  settings.credential_lifetime_ms =
      arguments.Parse("--credential-lifetime", catalog::ParseCredentialLifetimeMs);
  if (arguments.Has("--audit-retention")) {
    settings.audit_retention_ms = arguments.Parse("--audit-retention", ParseSomeTimeMs);
  }
  settings.maintenance_cpu_percent = arguments.Parse("--maintenance-cpu", ParseCount<100>);
  settings.maintenance_memory_bytes = arguments.Parse("--maintenance-memory", ParseWorkerMemory);
  settings.maintenance_interval_ms = arguments.Parse("--maintenance-interval", ParseSomeTimeMs);
  settings.spark_submit = arguments.Find("--spark-submit").value_or("");
  settings.spark_above_bytes = arguments.Parse("--spark-above", ParseByteSize);
  settings.spark_timeout_ms =
      arguments.Parse("--spark-timeout", catalog::ParseCredentialLifetimeMs);
  settings.load_wait_ms = arguments.Parse("--load-wait", ParseDurationMs);
  settings.plan_on_server = arguments.Has("--plan-on-server");
  settings.plan_wait_ms = arguments.Parse("--plan-wait", ParseDurationMs);
  settings.token_lifetime_ms = arguments.Parse("--token-lifetime", catalog::ParseTokenLifetimeMs);
  for (const std::string& provider : arguments.All("--oidc")) {
    settings.oidc.push_back(catalog::ParseOidcSpec(provider));
  }
  return settings;
}

engine::Settings EngineSettings(const Arguments& arguments) {
  return {.limits = {.memory_bytes = arguments.Parse("--statement-memory", ParseWorkerMemory),
                     .time_ms = arguments.Parse("--statement-timeout", ParseSomeTimeMs)},
          .workers = arguments.Parse("--workers", ParseCount<kMaxWorkers>)};
}

int Run(const Arguments& arguments) {
  const server::HttpSettings http{.listen = arguments.Get("--listen"),
                                  .tls_certificate = arguments.Find("--tls-cert").value_or(""),
                                  .tls_key = arguments.Find("--tls-key").value_or(""),
                                  .allow_plain_http = arguments.Has("--allow-plain-http")};
  table::ManifestCache::Shared().SetBudget(arguments.Parse("--manifest-cache", ParseByteSize));
  Serve(CatalogSettings(arguments), http, EngineSettings(arguments),
        arguments.Parse("--log-level", ParseLogLevel));
  return 0;
}

}  // namespace

Option HomeOption(const std::string& default_folder) {
  return {"--home", "DIR", "The server's own folder, with admin.token and the metastore",
          default_folder};
}

Option ListenOption() {
  return {"--listen", "HOST:PORT", "Where to listen; port 0 picks a free one", "127.0.0.1:8181"};
}

std::string HomeFolder(const Arguments& arguments) {
  std::string folder = arguments.Get("--home");
  if (folder.starts_with("~/")) {
    const auto home = FindVariable({"HOME"});
    if (!home) {
      throw Error(ErrorCode::kInvalidArgument, "cannot find {}: HOME is not set", folder)
          .WithHint("pass --home with a folder for the server");
    }
    folder.replace(0, 1, *home);
  }
  const std::string url = NormalizeUrl(folder);
  if (SplitUrl(url).scheme == "file") return std::string(SplitUrl(url).path);
  throw Error(ErrorCode::kInvalidArgument, "--home must be a local folder, not {}", url);
}

void Serve(catalog::Settings settings, const server::HttpSettings& http, engine::Settings engine,
           LogLevel log_level, const std::function<std::string(const std::string&)>& more_text) {
  // Arrow's own allocator would keep free pages for each of the server's many threads.
  setenv("ARROW_DEFAULT_MEMORY_POOL", "system", /*replace=*/1);
  CatchStopSignals();
  std::ignore = std::signal(SIGPIPE, SIG_IGN);  // a log that nobody reads must not end the server
  const Logging logging(log_level);
  const SystemClock clock;
  const std::unique_ptr<ObjectStore> storage = OpenStorage();
  // This reads nothing, but throws for a kind of storage that is not supported.
  for (const catalog::MountSpec& mount : settings.mounts) storage->RequestsPerCore(mount.url);
  if (!settings.storage.empty()) storage->RequestsPerCore(settings.storage);
  if (!settings.output.empty()) storage->RequestsPerCore(settings.output);

  engine.scratch_folder = settings.home + "/scratch";
  const server::Server server(*storage, clock, std::move(settings), http, std::move(engine));
  fmt::print("Listening on {}\n{}", server.url(), more_text ? more_text(server.url()) : "");
  std::ignore = std::fflush(stdout);
  // The allocator returns free memory to the system only while it is called, or when told to, and
  // by default only in whole huge pages.
  mi_option_set(mi_option_minimal_purge_size, /*KiB=*/64);
  while (!WaitForStop(5 * kSecondMs)) {
    mi_collect(/*force=*/true);
    malloc_trim(0);  // for Arrow and the C libraries
  }
}

Verb ServeVerb() {
  return {
      .name = "serve",
      .summary = "Serve an Iceberg REST catalog, with mounted Delta tables kept current",
      .options =
          {
              HomeOption("~/.tarn"),
              ListenOption(),
              {.name = "--mount",
               .value = "CATALOG.SCHEMA=URL",
               .help = "Serve each Delta table directly under URL, or URL itself; may be repeated",
               .repeats = true},
              {"--metastore", "postgresql://...",
               "Share this database with other replicas (default: SQLite, in the home)"},
              {"--lease", "DURATION", "How long a job stays with a server that has stopped", "1m"},
              {"--storage", "URL", "Where Iceberg tables and views lie (default: <home>/storage)"},
              {"--output", "URL",
               "Keep mounted tables' Iceberg files beneath URL, not inside them"},
              {"--copy-limit", "SIZE", "The most that one table's repaired copies may take",
               FormatByteSize(publish::kDefaultCopyLimit)},
              {"--max-lag", "DURATION|none",
               "How stale a table may be served when it cannot catch up (default: 1m)"},
              {"--load-wait", "DURATION", "How long a load waits for its table to catch up", "30s"},
              {"--plan-on-server", "", "Tell clients to have Tarn plan their scans of every table"},
              {"--plan-wait", "DURATION", "How long a scan waits for its plan before it must poll",
               "1m"},
              {"--manifest-cache", "SIZE", "The memory for Iceberg manifests, which plans read",
               FormatByteSize(table::ManifestCache::kDefaultBudget)},
              {"--token-lifetime", "DURATION", "How long an OAuth access token lasts", "1h"},
              {.name = "--oidc",
               .value = "issuer=URL,audience=NAME",
               .help = "Accept this OIDC provider's tokens; may be repeated",
               .repeats = true},
              {"--credential-lifetime", "DURATION",
               "How long vended credentials last, and so outlive a REVOKE: 15m to 12h", "1h"},
              {"--audit-retention", "DURATION",
               "How long audit events and lineage are kept (default: for good)"},
              {"--statement-memory", "SIZE", "The most memory that one statement or job may use",
               FormatByteSize(engine::kDefaultMemoryBytes)},
              {"--statement-timeout", "DURATION", "The longest that one statement or job may run",
               "1h"},
              {"--workers", "N", "How many statements may work on rows at once",
               std::to_string(engine::kDefaultWorkers)},
              {"--maintenance-cpu", "PERCENT", "The share of the cores for predictive optimization",
               "25"},
              {"--maintenance-memory", "SIZE", "The most memory that one of its jobs may use",
               "1GiB"},
              {"--maintenance-interval", "DURATION", "How often it looks for work", "30s"},
              {"--spark-submit", "PROGRAM", "Send large rewrites to Spark with this spark-submit"},
              {"--spark-above", "SIZE", "How large a rewrite must be to go to Spark", "32GiB"},
              {"--spark-timeout", "DURATION",
               "How long a Spark job and its credentials last: 15m to 12h", "1h"},
              {"--tls-cert", "FILE", "Serve HTTPS with this PEM certificate chain"},
              {"--tls-key", "FILE", "The certificate's PEM key"},
              {"--allow-plain-http", "", "Allow HTTP without TLS beyond loopback"},
              {"--log-level", "LEVEL", "debug, info, warning or error", "info"},
          },
      .reads_environment = true,
      .examples = {"tarn serve --mount main.sales=/data/sales",
                   "tarn serve --mount main.raw=s3://theirs/raw --output s3://ours/iceberg",
                   "tarn serve --listen 0.0.0.0:8443 --tls-cert cert.pem --tls-key key.pem"},
      .run = Run,
  };
}

}  // namespace tarn::cli
