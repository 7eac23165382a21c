// Threads for work that blocks, and for work that is due later.
#pragma once
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/error.h"

namespace tarn {

// Milliseconds on a clock that is never set back.
int64_t SteadyMs();

// Runs `work`, and returns what it threw, if anything.
std::optional<Error> Attempt(const std::function<void()>& work);

using Task = std::function<void()>;

// Runs tasks in order of arrival, and starts a thread only when all the others are busy. An idle
// thread ends, which frees the memory that the allocator keeps for it. What a task throws is
// logged.
class WorkerPool {
 public:
  explicit WorkerPool(size_t max_threads) : max_threads_(max_threads) {}
  ~WorkerPool() { Stop(); }

  void Post(Task task);

  // Waits for the running tasks. The rest, and any posted later, are dropped.
  void Stop();

 private:
  using Bell = std::shared_ptr<std::condition_variable>;
  using Threads = std::list<std::jthread>;

  void Work(Threads::iterator self);

  const size_t max_threads_;
  std::mutex mutex_;
  // The thread that finished last is woken first: its caches are warm, and the rest can end.
  std::vector<Bell> idle_;
  std::deque<Task> tasks_;
  bool stopped_ = false;
  Threads threads_;
  Threads ended_;  // the last to end, which the next one joins
};

// Runs tasks at their times on one thread, so they must not block.
class Timer {
 public:
  Timer() : thread_([this] { Work(); }) {}
  ~Timer() { Stop(); }

  void At(int64_t steady_ms, Task task);

  // Waits for the running task. No other runs after it.
  void Stop();

 private:
  void Work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<int64_t, Task> tasks_;
  bool stopped_ = false;
  std::jthread thread_;
};

}  // namespace tarn
