#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace tarn {

size_t CoreCount() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void ParallelFor(size_t count, size_t threads, const std::function<void(size_t, size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::once_flag failed;
  std::exception_ptr failure;
  const auto run = [&](size_t worker) {
    try {
      for (size_t index = 0; (index = next++) < count;) work(index, worker);
    } catch (...) {
      next = count;
      std::call_once(failed, [&] { failure = std::current_exception(); });
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (size_t worker = 1; worker < std::min(threads, count); ++worker) {
      helpers.emplace_back(run, worker);
    }
    run(0);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tarn
