// Background work that is waiting, running or lately ended. It is kept in the metastore, so it
// outlasts a crash.
#pragma once
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "catalog/ledger.h"
#include "metastore/job_queries.h"

namespace tarn::catalog {

using Job = metastore::JobRow;

inline constexpr int64_t kJobLeaseMs = kMinuteMs;
inline constexpr int64_t kMostJobAttempts = 6;
inline constexpr int64_t kJobHistoryMs = 7 * kDayMs;

struct NewJob {
  std::string kind;
  std::string subject;  // what it works on: Securable::Key() of a table, or else empty
  std::string payload;  // the kind's own text
  std::string reason;
  int64_t priority = 0;  // the highest runs first
  int64_t delay_ms = 0;
};

// Safe to share between threads. Its calls block.
class JobQueue {
 public:
  JobQueue(Ledger& ledger, const Clock& clock) : ledger_(ledger), clock_(clock) {}

  // Does nothing if the same kind, subject and payload are waiting already.
  void Add(const NewJob& job);
  // Differs after each Add.
  uint64_t additions() const;
  // Returns when additions() is not `seen`, or after `ms`, or on a stop.
  void AwaitAddition(uint64_t seen, int64_t ms, const std::stop_token& stop);

  // Leases the most urgent job of this kind that is due, or whose last holder's lease has run out.
  // One subject has one running job of a kind at a time.
  std::optional<Job> Take(std::string_view kind);
  // These do nothing, and Renew gives false, once the job has passed to another holder.
  bool Renew(const Job& job);
  void Succeed(const Job& job, std::string_view outcome);
  // It runs again after a wait that doubles, until it has had all its attempts.
  void Fail(const Job& job, std::string_view error);
  // It runs again at once, and the attempt does not count.
  void Release(const Job& job);

  // Newest first.
  std::vector<Job> List(int64_t limit);
  std::vector<Job> ListEnded(std::string_view kind);
  void ForgetOld();

 private:
  bool Update(const Job& job);

  Ledger& ledger_;
  const Clock& clock_;
  mutable std::mutex mutex_;
  std::condition_variable_any added_;
  uint64_t additions_ = 0;
};

}  // namespace tarn::catalog
