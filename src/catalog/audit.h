// The record of every decision and every change: who, what, when, through which door, from where.
#pragma once
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "catalog/caller.h"
#include "metastore/metastore.h"

namespace tarn::catalog {

// Events are JSON lines, stored in compressed batches, so one costs about a microsecond. Safe to
// share between threads.
class Audit {
 public:
  enum class Outcome : uint8_t { kAllowed, kDenied, kApplied };

  Audit(metastore::Metastore& metastore, const Clock& clock)
      : metastore_(metastore), clock_(clock) {}

  // Holds an event for the next Flush, and never blocks. Throws kUnavailable if so many are waiting
  // that the metastore must be failing: what cannot be recorded is not allowed.
  void Record(const Caller& caller, std::string_view action, std::string_view object,
              Outcome outcome, std::string_view detail = "");
  // Writes the caller's changes, in the transaction that makes them.
  void RecordChanges(metastore::Connection& db, const Caller& caller) const;

  // These block.
  void Flush();
  // The last `count` events, newest first.
  std::vector<std::string> Latest(int64_t count);
  // Visits batches of lines, newest first, for as long as `visit` returns true. No event in a
  // batch, or in a later one of the visit, is newer than `written_ms`.
  using Visitor = std::function<bool(int64_t written_ms, std::string_view lines)>;
  void Visit(const Visitor& visit);
  // Deletes some of the events before `ms`. Returns false once there are none.
  bool ForgetSomeBefore(int64_t ms);

 private:
  std::string Line(const Caller& caller, std::string_view action, std::string_view object,
                   Outcome outcome, std::string_view detail) const;
  void Insert(metastore::Connection& db, std::string_view lines) const;

  metastore::Metastore& metastore_;
  const Clock& clock_;
  std::mutex flush_mutex_;
  std::mutex mutex_;
  std::string waiting_;
};

}  // namespace tarn::catalog
