// Shows how long work is going, on stderr, if that is a terminal.
#pragma once
#include <chrono>
#include <cstdint>
#include <string_view>

namespace tarn::cli {

// Work that ends within half a second shows nothing. The bar is erased with the object.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // One call at a time.
  void Show(std::string_view activity, int64_t done, int64_t total);

 private:
  using Time = std::chrono::steady_clock;
  Time::time_point next_draw_ = Time::now() + std::chrono::milliseconds(500);
  bool drawn_ = false;
};

}  // namespace tarn::cli
