#include "engine/engine.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <filesystem>

#include "base/log.h"
#include "base/long_waits.h"
#include "base/parallel.h"
#include "base/worker_pool.h"
#include "engine/fence.h"
#include "engine/lease.h"
#include "engine/slots.h"

namespace tarn::engine {
namespace {

// After this long with no work, only one spare is left.
constexpr int64_t kSpareMs = 30 * kSecondMs;
// DuckDB needs about this much for each thread that scans.
constexpr int64_t kBytesPerThread = 128 << 20;
constexpr size_t kWaitingThreadsPerCore = 8;

// A lease's slot. Others have it while the lease's thread waits long for another server.
class Seat {
 public:
  Seat(Slots& slots, Lease terms) : slots_(slots), terms_(std::move(terms)) {}

  // Waits for a slot, unless it has one.
  void Take() {
    if (const std::scoped_lock lock(mutex_); ticket_) return;
    std::stop_source either;
    const auto stop = [&] { either.request_stop(); };
    const std::stop_callback on_cancel(terms_.cancel, stop);
    const std::stop_callback on_shutdown(terms_.shutdown, stop);
    std::optional<Slots::Ticket> ticket;
    while (!ticket) {
      if (auto error = terms_.Interruption()) throw std::move(*error);
      ticket = slots_.Acquire(terms_.limits, either.get_token(), terms_.deadline_ms);
    }
    const std::scoped_lock lock(mutex_);
    ticket_ = ticket;
  }

  void Leave() {
    const std::scoped_lock lock(mutex_);
    if (const auto ticket = std::exchange(ticket_, std::nullopt)) slots_.Release(*ticket);
  }

 private:
  Slots& slots_;
  const Lease terms_;
  std::mutex mutex_;  // the worker may have passed to another thread
  std::optional<Slots::Ticket> ticket_;
};

}  // namespace

class Engine::Pool {
 public:
  Pool(ObjectStore& store, Presign presign, Settings settings)
      : store_(store), presign_(std::move(presign)), settings_(std::move(settings)) {
    std::error_code ignored;  // it shows when a worker needs the folder
    std::filesystem::remove_all(settings_.scratch_folder, ignored);
    std::filesystem::create_directories(settings_.scratch_folder, ignored);
    std::filesystem::permissions(settings_.scratch_folder, std::filesystem::perms::owner_all,
                                 ignored);
    if (!Fence::IsSupported()) {
      Log(LogLevel::kWarning, "this kernel has no Landlock, so only the allow-list confines SQL");
    }
  }

  std::unique_ptr<Worker> Take(const std::stop_token& stop, const Limits& wanted) {
    const Limits limits = Complete(wanted);
    Lease lease{.store = store_,
                .presign = presign_,
                .limits = limits,
                .most_threads = Threads(wanted, limits.memory_bytes, kWaitingThreadsPerCore),
                .deadline_ms = SteadyMs() + limits.time_ms,
                .scratch_folder = fmt::format("{}/{}", settings_.scratch_folder, ++leases_),
                .cancel = stop,
                .shutdown = shutdown_.get_token()};
    const auto seat = std::make_shared<Seat>(slots_, lease);
    seat->Take();
    lease.resume = [seat, turn = Turn([seat] { seat->Leave(); })] { seat->Take(); };
    lease.take = [this, background = limits.background] { return TakeSpare(background); };
    lease.give_back = [this, seat](std::unique_ptr<Process> process) {
      if (process) KeepSpare(std::move(process));
      seat->Leave();
    };
    return StartWorker(std::move(lease));
  }

  void Stop() { shutdown_.request_stop(); }

 private:
  struct Spare {
    std::unique_ptr<Process> process;
    int64_t since_ms = 0;
  };

  Limits Complete(Limits limits) const {
    if (limits.memory_bytes == 0) limits.memory_bytes = settings_.limits.memory_bytes;
    if (limits.memory_bytes == 0) limits.memory_bytes = kDefaultMemoryBytes;
    if (limits.time_ms == 0) limits.time_ms = settings_.limits.time_ms;
    if (limits.time_ms == 0) limits.time_ms = kDefaultTimeMs;
    limits.time_ms = std::min(limits.time_ms, 365 * kDayMs);
    limits.threads = Threads(limits, limits.memory_bytes, 1);
    return limits;
  }

  int Threads(const Limits& wanted, int64_t memory_bytes, size_t per_core) const {
    if (wanted.threads > 0) return wanted.threads;
    if (settings_.limits.threads > 0) return settings_.limits.threads;
    return static_cast<int>(
        std::clamp<size_t>(memory_bytes / kBytesPerThread, 1, per_core * CoreCount()));
  }

  // A process cannot regain its priority, so background work has spares of its own.
  std::unique_ptr<Process> TakeSpare(bool background) {
    const std::scoped_lock lock(mutex_);
    std::deque<Spare>& spares = spares_[background];
    if (spares.empty()) return std::make_unique<Process>(background);
    // The newest of those that are ready, so that the rest can expire; else the first to be ready.
    const auto ready = std::find_if(spares.rbegin(), spares.rend(),
                                    [](const Spare& spare) { return spare.process->HasSpoken(); });
    const auto chosen = ready == spares.rend() ? spares.begin() : std::prev(ready.base());
    std::unique_ptr<Process> process = std::move(chosen->process);
    spares.erase(chosen);
    // A statement that comes while this one runs, or just after it, finds a spare too.
    if (spares.empty() && !background && settings_.workers > 1) {
      Attempt([&] { spares.push_back({std::make_unique<Process>(false), SteadyMs()}); });
    }
    return process;
  }

  void KeepSpare(std::unique_ptr<Process> process) {
    const std::scoped_lock lock(mutex_);
    std::deque<Spare>& spares = spares_[process->background()];
    spares.push_back({std::move(process), SteadyMs()});
    if (!std::exchange(trim_due_, true)) timer_.At(SteadyMs() + kSpareMs, [this] { Trim(); });
  }

  void Trim() {
    std::vector<Spare> expired;  // they are reaped after the lock is released
    const std::scoped_lock lock(mutex_);
    trim_due_ = false;
    for (const bool background : {false, true}) {
      std::deque<Spare>& spares = spares_[background];
      const size_t kept = background ? 0 : 1;
      while (spares.size() > kept && spares.front().since_ms + kSpareMs <= SteadyMs()) {
        expired.push_back(std::move(spares.front()));
        spares.pop_front();
      }
      trim_due_ |= spares.size() > kept;
    }
    if (trim_due_) timer_.At(SteadyMs() + kSpareMs, [this] { Trim(); });
  }

  ObjectStore& store_;
  const Presign presign_;
  const Settings settings_;
  Slots slots_{settings_.workers};
  std::stop_source shutdown_;
  std::atomic<int64_t> leases_ = 0;

  std::mutex mutex_;
  std::deque<Spare> spares_[2];  // oldest first; the second are for background work
  bool trim_due_ = false;
  Timer timer_;
};

Engine::Engine(ObjectStore& store, Presign presign, Settings settings)
    : pool_(std::make_unique<Pool>(store, std::move(presign), std::move(settings))) {}

Engine::~Engine() = default;

std::unique_ptr<Worker> Engine::Take(const std::stop_token& stop, const Limits& limits) {
  return pool_->Take(stop, limits);
}

void Engine::Stop() { pool_->Stop(); }

}  // namespace tarn::engine
