// How long to wait before looking at a table again.
#pragma once
#include <algorithm>
#include <cstdint>

#include "base/clock.h"

namespace tarn::jobs {

// Report each look's outcome, and get the milliseconds until the next.
class Backoff {
 public:
  static constexpr int64_t kShortestMs = 200;
  static constexpr int64_t kLongestIdleMs = 10 * kSecondMs;
  static constexpr int64_t kLongestRetryMs = 5 * kMinuteMs;

  int64_t AfterChange() { return delay_ms_ = kShortestMs; }

  // The delay grows gently: it stays near a tenth of the time since the last change.
  int64_t AfterNoChange() {
    return delay_ms_ = std::min(delay_ms_ + delay_ms_ / 10, kLongestIdleMs);
  }

  // A table that keeps failing is worked on for about a tenth of the time at most.
  int64_t AfterFailure(int64_t attempt_ms) {
    delay_ms_ = std::clamp(2 * delay_ms_, kSecondMs, kLongestRetryMs);
    return std::max(delay_ms_, 10 * attempt_ms);
  }

 private:
  int64_t delay_ms_ = kShortestMs;
};

}  // namespace tarn::jobs
