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
  JobQueue(Ledger& ledger, int64_t lease_ms) : ledger_(ledger), lease_ms_(lease_ms) {}

  int64_t lease_ms() const { return lease_ms_; }

  // Does nothing if the same kind, subject and payload are waiting already.
  void Add(const NewJob& job);
  // The same within one of the caller's writes, so that no crash parts the job from its cause.
  void Add(metastore::Connection& db, Caller& caller, const NewJob& job);
  // Differs after each Add.
  uint64_t additions() const;
  // Returns when additions() is not `seen`, or after `ms`, or on a stop.
  void AwaitAddition(uint64_t seen, int64_t ms, const std::stop_token& stop);

  // Leases the most urgent job of this kind that is due, or whose last holder's lease has run out.
  // One subject has one running job of a kind at a time.
  std::optional<Job> Take(std::string_view kind);
  // Brings memory up to date. Work that no request has begun must call it before it decides.
  void CatchUp() { ledger_.changes().CatchUp(); }
  // While the result lives, this thread's commits and its writes to the metastore throw
  // kUnavailable once the job has passed to another holder.
  static metastore::Metastore::Fence FenceOf(const Job& job);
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
  void Insert(metastore::Connection& db, const NewJob& job);
  void Announce();
  bool Update(Job job, std::string_view state, int64_t due_in_ms);

  Ledger& ledger_;
  const int64_t lease_ms_;
  mutable std::mutex mutex_;
  std::condition_variable_any added_;
  uint64_t additions_ = 0;
};

}  // namespace tarn::catalog
