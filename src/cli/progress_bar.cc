#include "cli/progress_bar.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <tuple>

namespace tarn::cli {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";
constexpr int64_t kWidth = 24;

}  // namespace

ProgressBar::~ProgressBar() {
  if (drawn_) std::ignore = std::fputs(kEraseLine, stderr);
}

void ProgressBar::Show(std::string_view activity, int64_t done, int64_t total) {
  if (total <= 0 || Time::now() < next_draw_) return;
  next_draw_ = Time::now() + std::chrono::milliseconds(100);
  if (isatty(STDERR_FILENO) == 0) return;
  const int64_t filled = kWidth * done / total;
  fmt::print(stderr, "{}[{:=<{}}{: <{}}] {:3}% {} ({} of {})", kEraseLine, "", filled, "",
             kWidth - filled, 100 * done / total, activity, done, total);
  drawn_ = true;
}

}  // namespace tarn::cli
