#include "catalog/replicas.h"

#include <algorithm>

#include "base/ids.h"
#include "catalog/key_marks.h"
#include "catalog/locations.h"
#include "metastore/access_queries.h"
#include "metastore/replica_queries.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

constexpr std::string_view kStorageSetting = "replicas.storage";
constexpr int64_t kLongestShareLeaseMs = 10 * kSecondMs;

}  // namespace

Settings AgreeWithReplicas(Ledger& ledger, const Vault& vault, Settings settings) {
  if (!ledger.shared()) return settings;
  ledger.metastore().Write([&](Connection& db) {
    CheckKey(db, vault, settings.home);
    MarkKey(db, vault);
    if (settings.storage.empty()) settings.storage = FindSetting(db, kStorageSetting).value_or("");
    PutSetting(db, kStorageSetting, StorageFolder(settings));
  });
  return settings;
}

Replicas::Replicas(Ledger& ledger, int64_t lease_ms)
    : ledger_(ledger), lease_ms_(std::min(lease_ms, kLongestShareLeaseMs)) {
  // A server that is alone finds only the leases of one that has died.
  ledger_.shared() ? Renew() : ledger_.metastore().Write(metastore::EndJobLeases);
}

Replicas::~Replicas() {
  if (!ledger_.shared()) return;
  // If this fails, the lease runs out.
  Attempt([this] {
    ledger_.metastore().Write(
        [this](Connection& db) { DeleteReplica(db, ledger_.changes().replica()); });
  });
}

void Replicas::Renew() {
  if (!ledger_.shared()) return;
  const int64_t start_ms = SteadyMs();
  std::vector<std::string> ids;
  ledger_.metastore().Write([&](Connection& db) {
    const int64_t now_ms = SharedNowMs(db);
    RenewReplica(db, ledger_.changes().replica(), now_ms, lease_ms_);
    ids = ListReplicas(db, now_ms);
  });
  const std::scoped_lock lock(mutex_);
  ids_ = std::move(ids);
  held_until_ms_ = start_ms + lease_ms_;
}

bool Replicas::Holds(std::string_view subject) const {
  if (!ledger_.shared()) return true;
  const auto score = [&](const std::string& id) {
    return Fingerprint::Of(id + std::string(subject)).low;
  };
  const std::scoped_lock lock(mutex_);
  return SteadyMs() < held_until_ms_ &&
         *std::ranges::max_element(ids_, {}, score) == ledger_.changes().replica();
}

int64_t Replicas::count() const {
  const std::scoped_lock lock(mutex_);
  return std::max<int64_t>(std::ssize(ids_), 1);
}

}  // namespace tarn::catalog
