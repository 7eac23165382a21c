// Keeps what a server holds in memory in line with the metastore.
//
// A write names what it changes by topic and key (Caller::Announce), and whoever follows that topic
// reads those keys back. Reading back, rather than repeating the change, keeps memory right in
// whatever order writers race, and when a write's outcome is unknown. On a shared metastore the
// names commit with the write, and each replica reads them before it answers a request.
#pragma once
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/worker_pool.h"
#include "catalog/caller.h"
#include "metastore/metastore.h"

namespace tarn::catalog {

// The keys of these three are Securable::Key().
inline constexpr std::string_view kSecurableTopic = "securable";  // its owner, grants or settings
inline constexpr std::string_view kNameTopic = "name";            // it came, went or was renamed
inline constexpr std::string_view kDeltaTopic = "delta";          // the same, for a Delta table
inline constexpr std::string_view kCatalogTopic = "catalog";      // by folded name
// An Iceberg table's pointer, by RelationName::Key(). Only other replicas need to be told.
inline constexpr std::string_view kPointerTopic = "pointer";

// Safe to share between threads.
class Changes {
 public:
  using Keys = std::set<std::string>;
  // With no keys, anything may have changed. It holds up every request, so it must be quick, and
  // use the metastore only through `db`. If it throws, it is called again.
  using Reload = std::function<void(metastore::Connection& db, const Keys* keys)>;
  // Followers run in this order, on one state of the metastore. A name must stop leading to a
  // table before the table's policy goes, and lead to one only once its policy is there.
  enum class Stage : uint8_t { kForget, kRules, kLearn };

  explicit Changes(metastore::Metastore& metastore);

  // This process, among those that share the metastore: eight hexadecimal digits.
  const std::string& replica() const { return replica_; }

  // Calls `reload` now, with no keys, and then after each change of the topic.
  void Follow(std::string_view topic, Stage stage, Reload reload);

  // False if memory is known to show every write that has returned.
  bool MayBeBehind() const { return metastore_.shared() || failed_; }
  // Blocks until it shows every write that returned before the call, on any replica. Calls that
  // arrive together share one query. It may be called in the work of a write, but not of a read.
  void CatchUp();
  // The same without blocking. `done` gets the failure, if any, and must not block either.
  using Done = std::function<void(const std::optional<Error>&)>;
  void AfterCatchUp(Done done);
  void Stop() { catcher_.Stop(); }

  // The number of the last change that memory shows.
  int64_t seen() const { return seen_; }

  // For Ledger::Write: within the write, and after it.
  void Store(metastore::Connection& db, const std::vector<Caller::Announcement>& announced) const;
  void Show(const std::vector<Caller::Announcement>& announced);

  // A replica that has missed more changes than are kept reads everything again.
  void ForgetOld();

 private:
  using Topics = std::map<std::string, Keys, std::less<>>;
  struct Follower {
    std::string topic;
    Reload reload;
  };

  void ServeWaiters();
  // These are called with the mutex held.
  void ReadShared();
  bool ApplyShared(metastore::Connection& db, bool in_transaction);
  void Apply(metastore::Connection& db, const Topics* changed) const;

  metastore::Metastore& metastore_;
  const std::string replica_;

  std::mutex mutex_;
  std::multimap<Stage, Follower> followers_;
  Topics unshown_;  // of a metastore that is not shared
  std::atomic<bool> failed_ = false;
  std::atomic<int64_t> seen_ = 0;
  std::string seen_from_;  // the replica that made that change
  std::atomic<uint64_t> calls_ = 0;
  uint64_t calls_covered_ = 0;
  std::optional<Error> failure_;  // of the catch-up that covered them

  std::mutex waiters_mutex_;
  std::vector<Done> waiters_;
  WorkerPool catcher_{1};
};

}  // namespace tarn::catalog
