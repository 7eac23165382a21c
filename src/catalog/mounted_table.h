// One Delta table that the server publishes, and the rules that keep its readers from stale data.
#pragma once
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/error.h"
#include "catalog/context.h"
#include "catalog/table_view.h"
#include "publish/publisher.h"

namespace tarn::catalog {

// How far the served snapshot is behind the Delta log: "0" when it is current.
inline constexpr std::string_view kLagProperty = "tarn.lag-ms";

// The end of a request that had to wait for storage.
template <typename T>
struct Outcome {
  T value{};
  std::optional<Error> error;
};

// Called once, on any thread, perhaps before the request's own call returns. It must not block.
template <typename T>
using Callback = std::function<void(const Outcome<T>&)>;

struct TableStatus {
  std::shared_ptr<const publish::Publication> publication;  // null before the first
  int64_t lag_ms = 0;                                       // as far as the last look could tell
  std::optional<int64_t> looked_at_ms;
  bool failing = false;
  bool missing = false;  // its log was not there at the last look
  bool retired = false;  // it is no longer served under this name
};

// Safe to share between threads.
class MountedTable : public std::enable_shared_from_this<MountedTable> {
 public:
  // An empty `output` means <url>/_iceberg.
  MountedTable(Context& context, RelationName name, std::string url, std::string output);

  const RelationName& relation() const { return name_; }
  const std::string& url() const { return url_; }
  std::string_view name() const { return name_.name; }
  std::string FullName() const;
  TableStatus Status() const;

  // Gives a view with every commit made before the call. If that fails or takes too long, it gives
  // an older one that is within the table's maximum lag, or else the cause. It gives null
  // if the table no longer exists, and it never blocks.
  void Load(Callback<ViewPtr> done);

  // For background work: these two block, and step aside if the table is already being worked on.

  // Publishes any new commits. Status() tells how that went.
  void Poll();
  // Returns when to tidy next, as Publisher::Tidy does, or a time soon if that could not run.
  std::optional<int64_t> Tidy();

  void Retire();

  // Answers the loads that are still waiting, with `error`.
  void Abandon(const Error& error);

 private:
  using Lock = std::unique_lock<std::mutex>;
  // Loads are numbered as they arrive. Work that begins when the next number is n can answer the
  // loads below n and no others, since a later one may follow a commit that the work missed.
  using Ticket = uint64_t;

  struct Waiter {
    Ticket ticket;
    int64_t deadline_ms;
    Callback<ViewPtr> done;
  };

  publish::Options PublisherOptions();
  void NoteProgress(const publish::Progress& progress);
  void PostLook();

  // The rest are called with the lock held. Those that take it release it for a while.
  void LookForWaiters(Lock& lock);
  Outcome<bool> IsCurrent(bool check_output, Lock& lock);
  void NoteCurrent(int64_t at_ms);
  void NoteFailure(const Error& error, int64_t attempt_ms);
  void FinishWork();
  void CatchUp(Lock& lock);
  void FailCatchUp(const Error& error, int64_t attempt_ms, Ticket covered, Lock& lock);
  void WatchDeadline();
  void ExpireWaiters(Lock& lock);
  bool IsAwaited(Ticket below) const;
  void Answer(Ticket below, const Outcome<ViewPtr>& outcome, Lock& lock);

  ViewPtr CurrentView();
  ViewPtr MakeView(const publish::Publication& publication, int64_t lag_ms) const;
  Outcome<ViewPtr> StaleViewOr(const Error& cause) const;

  Context& context_;
  const RelationName name_;
  const std::string url_;
  const std::string output_;
  publish::Publisher publisher_;

  mutable std::mutex mutex_;
  std::deque<Waiter> waiters_;
  Ticket next_ticket_ = 0;
  bool looking_ = false;
  bool working_ = false;  // a catch-up or a tidy is running, or is about to
  bool catch_up_wanted_ = false;
  bool deadline_watched_ = false;
  std::string progress_;

  bool behind_ = false;
  // The last moment at which the newest publication is known to have been current. Absent if the
  // log does not continue from it: its files may then be gone, so it is not served at all.
  std::optional<int64_t> current_until_ms_;
  std::optional<int64_t> looked_at_ms_;
  std::optional<Error> failure_;
  int64_t retry_at_ms_ = 0;
  bool missing_ = false;
  bool retired_ = false;

  std::shared_ptr<const publish::Publication> viewed_;
  ViewPtr view_;
};

}  // namespace tarn::catalog
