#include "jobs/watcher.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "base/log.h"
#include "base/worker_pool.h"
#include "jobs/backoff.h"
#include "jobs/rota.h"

namespace tarn::jobs {
namespace {

// The budgets: 100 requests a second on local disk, and about 3 on an object store.
constexpr int64_t kLocalMsPerRequest = 10;
constexpr int64_t kRemoteMsPerRequest = 300;
// What each kind of work is taken to cost.
constexpr int64_t kPollRequests = 2;
constexpr int64_t kTidyRequests = 8;
constexpr int64_t kFailureRequests = 12;

constexpr size_t kThreads = 16;
// A table's first turn may be a whole publication, with the memory that that takes.
constexpr size_t kFirstTurnsAtOnce = 4;
constexpr int64_t kFavouredForMs = 10 * kMinuteMs;
constexpr int64_t kShortestTidyGapMs = 5 * kSecondMs;
constexpr int64_t kLongestSleepMs = 500;

struct Turn {
  int64_t requests = 0;  // the idle ones, which count against the budget
  int64_t delay_ms = 0;
  bool favoured = false;
  bool finished = false;  // no more turns are wanted
};

// Something that is looked at again and again, on one thread at a time.
class Chore {
 public:
  virtual ~Chore() = default;
  virtual Turn TakeTurn() = 0;

  // This server has reason to think that there is work. Any thread may set it.
  std::atomic<bool> nudged = false;
};

class Discovery final : public Chore {
 public:
  Discovery(catalog::Mount& mount, int64_t ms_per_request)
      : mount_(mount), ms_per_request_(ms_per_request) {}

  Turn TakeTurn() override {
    Turn turn{.requests = kFailureRequests, .favoured = true};
    const int64_t start_ms = SteadyMs();
    if (const auto error = Attempt([&] { turn.requests = mount_.Discover(); })) {
      Log(LogLevel::kError, "cannot list a mount").With("error", error->what());
      turn.delay_ms = backoff_.AfterFailure(SteadyMs() - start_ms);
      return turn;
    }
    const size_t tables = mount_.KnownTables().size();
    const bool changed = std::exchange(tables_, tables) != tables;
    if (changed) {
      Log(tables == 0 ? LogLevel::kWarning : LogLevel::kInfo, "mount listed")
          .With("url", mount_.spec().url)
          .With("tables", static_cast<int64_t>(tables));
    }
    // Discovery takes a quarter of the budget at most, and a two-hundredth of a thread.
    const int64_t listing_ms = changed ? 0 : SteadyMs() - start_ms;
    turn.delay_ms =
        std::max({changed ? backoff_.AfterChange() : backoff_.AfterNoChange(),
                  4 * turn.requests * ms_per_request_, std::min(200 * listing_ms, 30 * kSecondMs)});
    return turn;
  }

 private:
  catalog::Mount& mount_;
  const int64_t ms_per_request_;
  Backoff backoff_;
  std::optional<size_t> tables_;
};

class Upkeep final : public Chore {
 public:
  Upkeep(catalog::TablePtr table, const Clock& clock, const catalog::Replicas& replicas)
      : table_(std::move(table)), clock_(clock), replicas_(replicas) {}

  Turn TakeTurn() override {
    const int64_t start_ms = SteadyMs();
    const bool held = replicas_.Holds(table_->url());
    if (!table_->Status().retired) {
      // If another replica watches it, this one still lists it, and publishes its own commits to
      // it.
      if (!held) table_->IsPublished(/*last_look_will_do=*/false);
      if (nudged.exchange(false) || held) table_->Poll();
    }
    const catalog::TableStatus status = table_->Status();
    if (status.retired) return {.finished = true};

    Turn turn;
    const bool changed = NoteVersion(status.publication.get());
    if (status.failing || status.missing) {
      turn = {.requests = kFailureRequests,
              .delay_ms = backoff_.AfterFailure(SteadyMs() - start_ms)};
    } else if (changed) {
      turn = {.delay_ms = backoff_.AfterChange()};
    } else {
      turn = {.requests = kPollRequests, .delay_ms = backoff_.AfterNoChange()};
    }
    if (held && status.publication && !status.missing && TidyIfDue())
      turn.requests += kTidyRequests;
    turn.favoured = SteadyMs() < favoured_until_ms_;
    return turn;
  }

 private:
  // Returns true if commits were published since the last turn, whether by it or by a load.
  bool NoteVersion(const publish::Publication* publication) {
    if (publication == nullptr) return false;
    const std::pair version(publication->delta_version, publication->delta_timestamp_ms);
    if (version_ == version) return false;
    if (version_) favoured_until_ms_ = SteadyMs() + kFavouredForMs;
    version_ = version;
    tidy_due_ms_ = 0;
    return true;
  }

  // A catch-up cannot run during a tidy, so tidying gets a hundredth of the table's time at most.
  bool TidyIfDue() {
    const int64_t start_ms = SteadyMs();
    if (!tidy_due_ms_ || clock_.NowMs() < *tidy_due_ms_ || start_ms < tidy_allowed_ms_)
      return false;
    tidy_due_ms_ = table_->Tidy();
    const int64_t end_ms = SteadyMs();
    tidy_allowed_ms_ = end_ms + std::clamp(100 * (end_ms - start_ms), kShortestTidyGapMs, kHourMs);
    return true;
  }

  const catalog::TablePtr table_;
  const Clock& clock_;
  const catalog::Replicas& replicas_;
  Backoff backoff_;
  std::optional<std::pair<int64_t, int64_t>> version_;
  int64_t favoured_until_ms_ = 0;
  std::optional<int64_t> tidy_due_ms_;  // on the wall clock, unlike the others
  int64_t tidy_allowed_ms_ = 0;
};

}  // namespace

class Watcher::State {
 public:
  State(catalog::Catalog& catalog, const Clock& clock) : catalog_(catalog), clock_(clock) {
    for (const auto& mount : catalog.mounts()) {
      Rota<Key>& rota = RotaOf(mount->spec().url);
      auto discovery = std::make_unique<Discovery>(*mount, rota.ms_per_request());
      entries_.emplace(mount.get(), Entry{.chore = std::move(discovery), .rota = &rota});
      first_turns_.push_back(mount.get());
    }
    thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
  }

 private:
  using Key = const void*;  // the mount or the table

  struct Entry {
    std::unique_ptr<Chore> chore;
    Rota<Key>* rota = nullptr;
    bool in_rota = false;
  };

  Rota<Key>& RotaOf(std::string_view url) { return url.starts_with("file:") ? local_ : remote_; }

  void Run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      for (const catalog::TablePtr& table : catalog_.TakeActiveTables()) Adopt(table);
      StartTurns();
      const int64_t next_ms = std::min(local_.NextMs(), remote_.NextMs());
      const int64_t sleep_ms = running_ < kThreads ? next_ms - SteadyMs() : kLongestSleepMs;
      turn_ended_.wait_for(lock, stop,
                           std::chrono::milliseconds(std::min(sleep_ms, kLongestSleepMs)),
                           [this] { return std::exchange(rescheduled_, false); });
    }
  }

  void Adopt(const catalog::TablePtr& table) {
    const auto [found, is_new] = entries_.try_emplace(table.get());
    Entry& entry = found->second;
    if (!is_new) entry.chore->nudged = true;
    if (is_new) {
      entry = {.chore = std::make_unique<Upkeep>(table, clock_, catalog_.replicas()),
               .rota = &RotaOf(table->url())};
      first_turns_.push_back(table.get());
    } else if (entry.in_rota && !table->Status().failing) {
      entry.rota->Put(table.get(), SteadyMs(), /*favoured=*/true);
    }
  }

  // First turns are outside the budget: they are work that has to be done, and done once.
  void StartTurns() {
    for (; !first_turns_.empty() && running_first_ < kFirstTurnsAtOnce; first_turns_.pop_front()) {
      Start(first_turns_.front(), /*first=*/true);
    }
    for (Rota<Key>* rota : {&local_, &remote_}) {
      while (running_ < kThreads) {
        const auto key = rota->Take(SteadyMs());
        if (!key) break;
        rota->Spend(kPollRequests, SteadyMs());  // on account
        Start(*key, /*first=*/false);
      }
    }
  }

  void Start(Key key, bool first) {
    Entry& entry = entries_.at(key);
    entry.in_rota = false;
    ++(first ? running_first_ : running_);
    workers_.Post([this, key, &entry, first] {
      const Turn turn = entry.chore->TakeTurn();
      const std::scoped_lock lock(mutex_);
      --(first ? running_first_ : running_);
      if (!first) entry.rota->Spend(turn.requests - kPollRequests, SteadyMs());
      if (turn.finished) {
        entries_.erase(key);
      } else {
        entry.rota->Put(key, SteadyMs() + turn.delay_ms, turn.favoured);
        entry.in_rota = true;
      }
      rescheduled_ = true;
      turn_ended_.notify_one();
    });
  }

  catalog::Catalog& catalog_;
  const Clock& clock_;

  std::mutex mutex_;
  std::condition_variable_any turn_ended_;
  bool rescheduled_ = false;
  std::map<Key, Entry> entries_;
  std::deque<Key> first_turns_;
  Rota<Key> local_{kLocalMsPerRequest};
  Rota<Key> remote_{kRemoteMsPerRequest};
  size_t running_ = 0;
  size_t running_first_ = 0;

  // Last, so that they stop first.
  WorkerPool workers_{kThreads + kFirstTurnsAtOnce};
  std::jthread thread_;
};

Watcher::Watcher(catalog::Catalog& catalog, const Clock& clock)
    : state_(std::make_unique<State>(catalog, clock)) {}

Watcher::~Watcher() = default;

}  // namespace tarn::jobs
