#include "base/worker_pool.h"

#include <chrono>

#include "base/log.h"

namespace tarn {
namespace {

constexpr std::chrono::seconds kLongestIdle(15);

// Takes the task, so that whatever it holds is also released outside the lock.
void RunUnlocked(Task& task, std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  if (const auto error = Attempt(std::exchange(task, nullptr))) {
    Log(LogLevel::kError, "task failed").With("error", error->what());
  }
  lock.lock();
}

}  // namespace

int64_t SteadyMs() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

std::optional<Error> Attempt(const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return Error(ErrorCode::kInternal, "{}", error.what());
  }
}

void WorkerPool::Post(Task task) {
  std::unique_lock lock(mutex_);
  if (stopped_) return;
  tasks_.push_back(std::move(task));
  if (!idle_.empty()) {
    const Bell bell = std::move(idle_.back());
    idle_.pop_back();
    lock.unlock();
    bell->notify_one();
  } else if (threads_.size() < max_threads_) {
    Threads added(1);
    added.front() = std::jthread([this, self = added.begin()] { Work(self); });
    threads_.splice(threads_.end(), added);
  }
}

void WorkerPool::Stop() {
  std::deque<Task> dropped;
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
    dropped.swap(tasks_);
    for (const Bell& bell : idle_) bell->notify_one();
  }
  threads_.clear();
  ended_.clear();
}

void WorkerPool::Work(Threads::iterator self) {
  const Bell bell = std::make_shared<std::condition_variable>();
  std::unique_lock lock(mutex_);
  for (bool wanted = true; !stopped_;) {
    if (!tasks_.empty()) {
      Task task = std::move(tasks_.front());
      tasks_.pop_front();
      RunUnlocked(task, lock);
      wanted = true;
    } else if (wanted) {
      idle_.push_back(bell);
      wanted = bell->wait_for(lock, kLongestIdle) == std::cv_status::no_timeout;
      std::erase(idle_, bell);
    } else {
      ended_.clear();
      ended_.splice(ended_.end(), threads_, self);
      return;
    }
  }
}

void Timer::At(int64_t steady_ms, Task task) {
  const std::scoped_lock lock(mutex_);
  const auto added = tasks_.emplace(steady_ms, std::move(task));
  if (added == tasks_.begin()) changed_.notify_one();
}

void Timer::Stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Timer::Work() {
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    if (tasks_.empty()) {
      changed_.wait(lock);
    } else if (const int64_t wait_ms = tasks_.begin()->first - SteadyMs(); wait_ms > 0) {
      changed_.wait_for(lock, std::chrono::milliseconds(wait_ms));
    } else {
      RunUnlocked(tasks_.extract(tasks_.begin()).mapped(), lock);
    }
  }
}

}  // namespace tarn
