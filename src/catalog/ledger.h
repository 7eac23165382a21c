// Makes changes on a caller's behalf. Whatever must be recorded with a change is recorded here, in
// the change's own transaction.
#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "catalog/audit.h"
#include "catalog/changes.h"
#include "catalog/key_locks.h"
#include "catalog/settings.h"
#include "metastore/metastore.h"
#include "metastore/queries.h"

namespace tarn::catalog {

// Clients may repeat a key for this long. Receipts are kept for twice as long.
inline constexpr int64_t kRequestKeyLifetimeMs = 30 * kMinuteMs;

// Safe to share between threads. Its calls block.
class Ledger {
 public:
  Ledger(const Settings& settings, const Clock& clock);

  metastore::Metastore& metastore() { return metastore_; }
  Audit& audit() { return audit_; }
  Changes& changes() { return changes_; }
  // True if other replicas may be using the metastore.
  bool shared() const { return metastore_.shared(); }
  // The time for leases: the same on every replica.
  int64_t NowMs(metastore::Connection& db) const;

  void Read(const metastore::Metastore::Work& work) { metastore_.Read(work); }
  // As Metastore::Write. The work may add to the caller's receipt, changes, announced and
  // after_write.
  void Write(Caller& caller, const metastore::Metastore::Work& work);

  // Gives the caller's request an idempotency key. Others with that key wait for the guard.
  [[nodiscard]] KeyLocks::Guard UseKey(Caller& caller, std::string_view key,
                                       std::string fingerprint);
  // How an earlier request with the caller's key ended. Throws kInvalidArgument if that was a
  // different request.
  std::optional<metastore::Receipt> FindReceipt(const Caller& caller);
  void ForgetExpiredReceipts();

 private:
  const Clock& clock_;
  metastore::Metastore metastore_;
  Audit audit_{metastore_, clock_};
  Changes changes_{metastore_};
  KeyLocks keys_in_use_;
};

}  // namespace tarn::catalog
