#include "catalog/spark.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/url.h"

namespace tarn::catalog {
namespace {

// Hadoop takes one set of keys for a job, and a job's files are told apart by their paths.
std::optional<StringMap> Mint(Catalog& catalog, const Caller& asker, const RelationName& name,
                              Scope scope) {
  std::vector<std::string> folders = scope.read;
  folders.insert(folders.end(), scope.write.begin(), scope.write.end());
  const UrlParts first = SplitUrl(folders.front());
  const std::shared_ptr<Keys> keys = catalog.ring().KeysFor(folders.front());
  const auto is_alike = [&](const std::string& folder) {
    return catalog.ring().KeysFor(folder) == keys && SplitUrl(folder).authority == first.authority;
  };
  if (!std::ranges::all_of(folders, is_alike) || (keys && first.scheme != "s3")) return {};
  if (!keys) return StringMap();

  scope.lifetime_ms = catalog.settings().spark_timeout_ms;
  scope.principal = asker.principal.name;
  const std::vector<ClientCredential> minted = keys->Mint(scope);
  if (minted.empty() || minted.front().config != minted.back().config) return {};
  if (!scope.write.empty()) {  // any other is only a trial, and goes nowhere
    Caller caller{.principal = asker.principal, .origin = asker.origin};
    caller.Note("mint credentials", Securable::Of(name).Text(),
                fmt::format("for Spark until {} ms: read {}, write {}", minted.front().expires_ms,
                            fmt::join(scope.read, " "), scope.write.front()));
    catalog.ledger().Write(caller, [](metastore::Connection&) {});
  }
  return StringMap(minted.front().config.begin(), minted.front().config.end());
}

}  // namespace

std::optional<maintain::Spark> SparkFor(Catalog& catalog, const Caller& caller,
                                        const RelationName& name, const std::stop_token& stop) {
  const Settings& settings = catalog.settings();
  if (settings.spark_submit.empty()) return std::nullopt;
  return maintain::Spark{.store = catalog.store(),
                         .program = settings.spark_submit,
                         .scratch_folder = settings.home + "/scratch",
                         .table_name = Securable::Of(name).FullName(),
                         .above_bytes = settings.spark_above_bytes,
                         .timeout_ms = settings.spark_timeout_ms,
                         .mint = std::bind_front(Mint, std::ref(catalog), std::cref(caller), name),
                         .stop = stop};
}

}  // namespace tarn::catalog
