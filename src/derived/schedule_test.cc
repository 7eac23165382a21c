#include "derived/schedule.h"

#include <gtest/gtest.h>

#include <chrono>

namespace tarn::derived {
namespace {

using namespace std::chrono_literals;

int64_t Ms(std::chrono::year_month_day day, std::chrono::minutes time = {}) {
  return std::chrono::milliseconds((std::chrono::sys_days(day) + time).time_since_epoch()).count();
}

TEST(Schedule, FindsTheNextTimeOfACron) {
  const struct {
    const char *why, *cron, *zone;
    int64_t after_ms, want_ms;
  } cases[] = {
      {"strictly after", "0 0 * * * ?", "UTC", Ms(2024y / 5 / 1, 3h), Ms(2024y / 5 / 1, 4h)},
      {"a step", "0 5/20 * * * ?", "UTC", Ms(2024y / 5 / 1, 46min), Ms(2024y / 5 / 1, 65min)},
      {"weekdays", "0 0 9 ? * mon-FRI", "UTC", Ms(2024y / 5 / 4), Ms(2024y / 5 / 6, 9h)},
      {"1 is Sunday", "0 0 0 ? * 1", "UTC", Ms(2024y / 5 / 1), Ms(2024y / 5 / 5)},
      {"a range wraps", "0 0 0 1 NOV-FEB ?", "UTC", Ms(2024y / 12 / 2), Ms(2025y / 1 / 1)},
      {"the last day", "0 0 0 L * ?", "UTC", Ms(2024y / 2 / 1), Ms(2024y / 2 / 29)},
      {"before the last", "0 0 0 L-2 * ?", "UTC", Ms(2024y / 2 / 1), Ms(2024y / 2 / 27)},
      {"the last workday", "0 0 0 LW * ?", "UTC", Ms(2024y / 3 / 1), Ms(2024y / 3 / 29)},
      {"within its month", "0 0 0 1W * ?", "UTC", Ms(2024y / 5 / 2), Ms(2024y / 6 / 3)},
      {"the third Friday", "0 0 0 ? * 6#3", "UTC", Ms(2024y / 5 / 1), Ms(2024y / 5 / 17)},
      {"the last Friday", "0 0 0 ? * 6L", "UTC", Ms(2024y / 5 / 1), Ms(2024y / 5 / 31)},
      {"a year", "0 0 0 29 2 ? 2025/1", "UTC", Ms(2024y / 1 / 1), Ms(2028y / 2 / 29)},
      {"a zone", "0 0 9 * * ?", "Asia/Kolkata", Ms(2024y / 5 / 1), Ms(2024y / 5 / 1, 3h + 30min)},
      {"a skipped hour", "0 30 2 * * ?", "Europe/Paris", Ms(2024y / 3 / 31),
       Ms(2024y / 3 / 31, 90min)},
      {"a repeated hour runs once", "0 30 2 * * ?", "Europe/Paris", Ms(2024y / 10 / 27, 30min),
       Ms(2024y / 10 / 28, 90min)},
      {"unless every hour does", "0 30 * * * ?", "Europe/Paris", Ms(2024y / 10 / 27, 30min),
       Ms(2024y / 10 / 27, 90min)},
  };
  for (const auto& c : cases) {
    StringMap settings;
    Schedule{.kind = Schedule::Kind::kCron, .zone = c.zone, .cron = c.cron}.StoreIn(settings);
    EXPECT_EQ(Schedule::In(settings).NextMs(c.after_ms), c.want_ms) << c.why;
  }
}

TEST(Schedule, CountsIntervalsFromWhenItWasFirstSet) {
  StringMap settings;
  for (const int64_t since_ms : {500, 900}) {
    Schedule{.kind = Schedule::Kind::kEvery, .interval_ms = 2000, .since_ms = since_ms}.StoreIn(
        settings);
  }
  EXPECT_EQ(Schedule::In(settings).NextMs(4500), 6500);
}

}  // namespace
}  // namespace tarn::derived
