// The servers that share a metastore: what they must agree on, and who watches what.
#pragma once
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/ledger.h"
#include "catalog/settings.h"
#include "catalog/vault.h"

namespace tarn::catalog {

// On a shared metastore, refuses a key that is not the other replicas', and gives settings that
// name no storage the storage of the others.
Settings AgreeWithReplicas(Ledger& ledger, const Vault& vault, Settings settings);

// Each replica holds a lease on a share of all subjects, for work that is safe, but wasteful, for
// two to do at once. A server that shares no metastore holds them all. Safe to share between
// threads.
class Replicas {
 public:
  // Takes the lease, and gives it up.
  Replicas(Ledger& ledger, int64_t lease_ms);
  ~Replicas();

  // Blocks. It is due well within each lease, and learns who else holds one.
  void Renew();
  int64_t lease_ms() const { return lease_ms_; }

  // When a replica comes or goes, only its own subjects change hands.
  bool Holds(std::string_view subject) const;
  // As of the last renewal.
  int64_t count() const;

 private:
  Ledger& ledger_;
  const int64_t lease_ms_;
  mutable std::mutex mutex_;
  std::vector<std::string> ids_;
  int64_t held_until_ms_ = 0;  // on the steady clock
};

}  // namespace tarn::catalog
