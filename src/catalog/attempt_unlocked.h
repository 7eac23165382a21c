// Runs work that blocks without a lock that is otherwise held.
#pragma once
#include <functional>
#include <mutex>
#include <optional>

#include "base/worker_pool.h"

namespace tarn::catalog {

template <typename Work>
std::optional<Error> AttemptUnlocked(std::unique_lock<std::mutex>& lock, const Work& work) {
  lock.unlock();
  std::optional<Error> error = Attempt(std::cref(work));
  lock.lock();
  return error;
}

}  // namespace tarn::catalog
