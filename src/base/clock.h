// Wall-clock time, injected so that tests can move it.
#pragma once
#include <atomic>
#include <chrono>
#include <cstdint>

namespace tarn {

inline constexpr int64_t kSecondMs = 1000;
inline constexpr int64_t kMinuteMs = 60 * kSecondMs;
inline constexpr int64_t kHourMs = 60 * kMinuteMs;
inline constexpr int64_t kDayMs = 24 * kHourMs;

class Clock {
 public:
  virtual ~Clock() = default;
  // Milliseconds since the Unix epoch.
  virtual int64_t NowMs() const = 0;
};

class SystemClock final : public Clock {
 public:
  int64_t NowMs() const override {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
  }
};

// The system's time plus however far a test has skipped ahead, so that it stays comparable with
// the times of real files.
class SkippingClock final : public Clock {
 public:
  int64_t NowMs() const override { return SystemClock().NowMs() + skipped_ms_; }
  void Skip(int64_t ms) { skipped_ms_ += ms; }

 private:
  std::atomic<int64_t> skipped_ms_ = 0;
};

}  // namespace tarn
