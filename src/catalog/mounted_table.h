// One Delta table as Iceberg readers get it: whether it is published, and the rules that keep them
// from stale data.
#pragma once
#include <condition_variable>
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
#include "publish/uniform_switch.h"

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
  // Null before the first. It has the converted Delta version and its timestamp.
  std::shared_ptr<const publish::Publication> publication;
  int64_t lag_ms = 0;  // as far as the last look could tell
  std::optional<int64_t> looked_at_ms;
  bool published = false;
  bool paused = false;
  bool failing = false;
  std::string error;  // why it is failing, with the cure
  ErrorCode error_code = ErrorCode::kInternal;
  std::string breach;  // how it breaks its contract, if it does
  // The most that the contract, or else the table's own property, allows.
  std::optional<int64_t> max_lag_ms;
  bool schema_only_grows = false;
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
  std::string OutputUrl() const;
  TableStatus Status() const;

  // Gives a view with every commit made before the call. If that fails or takes too long, it gives
  // an older one that is within the table's maximum lag, or else the cause. It gives null
  // if the table is not published or no longer exists, and it never blocks.
  void Load(Callback<ViewPtr> done);

  // For background work: these two block, and step aside if the table is already being worked on.

  // Publishes any new commits. Status() tells how that went.
  void Poll();
  // Returns when to tidy next, as Publisher::Tidy does, or a time soon if that could not run.
  std::optional<int64_t> Tidy();

  Terms terms() const;
  void SetTerms(Terms terms);
  // Takes the terms that another replica has stored, perhaps with a commit that turns it on or off.
  void FollowTerms(Terms terms);
  // Has the table looked at soon, and any failure tried again.
  void NoteCommit();

  // The next four block.

  // Reads the log if its properties decide, unless `last_look_will_do` and there has been one.
  bool IsPublished(bool last_look_will_do);
  // Decides that again, and deletes the view of a table that is no longer published.
  void Settle();
  // Deletes the view, so that the next catch-up starts from nothing.
  void Redo();
  // Deletes the view of a table that was retired for good. It does not throw.
  void Withdraw();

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
  void AwaitIdle(Lock& lock);
  bool IsInDoubt() const;
  std::optional<Error> Decide(Lock& lock);
  std::optional<Error> DiscardView(Lock& lock);
  void FollowLog();
  void LookForWaiters(Lock& lock);
  Outcome<bool> IsCurrent(bool check_output, Lock& lock);
  void NoteCurrent(int64_t at_ms);
  void NoteFailure(const Error& error, int64_t attempt_ms);
  void FinishWork();
  void CatchUp(Lock& lock);
  void StandStill(Lock& lock);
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
  publish::UniformSwitch switch_;

  mutable std::mutex mutex_;
  Terms terms_;
  bool published_;
  bool decided_ = false;
  // What is to become of the view in storage. One that is suspect may have been unpublished while
  // the server was down, or may be the work of `tarn sync`.
  enum class Fate : uint8_t { kKeep, kSuspect, kDiscard } fate_ = Fate::kKeep;
  bool discarding_ = false;
  bool saw_property_ = false;
  std::string schema_breach_;

  std::condition_variable idle_;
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
