// A wait that a request to stop cuts short.
#pragma once
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace tarn {

// Returns false if a stop has been requested.
inline bool SleepUnlessStopped(std::chrono::duration<double, std::milli> time,
                               const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time,
                                                 [&] { return stop.stop_requested(); });
}

}  // namespace tarn
