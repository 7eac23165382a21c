// When a streaming table or a materialized view is refreshed without being asked.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

namespace tarn::derived {

inline constexpr std::string_view kScheduleSetting = "refreshed.schedule";

struct Schedule {
  // Settings keep these numbers.
  enum class Kind : uint8_t { kManual = 0, kEvery = 1, kCron = 2, kOnUpdate = 3, kContinuous = 4 };

  Kind kind = Kind::kManual;
  int64_t interval_ms = 0;  // between refreshes; for kOnUpdate, at least
  int64_t since_ms = 0;     // when it was set, from which kEvery counts
  std::string zone;
  std::string cron;  // as Quartz has it: second, minute, hour, day, month, weekday and perhaps year

  bool FollowsSources() const { return kind >= Kind::kOnUpdate; }
  // For kEvery and kCron: the first time after this one, or nullopt if there is none. Throws
  // kInvalidArgument for a cron text or a zone that cannot be read.
  std::optional<int64_t> NextMs(int64_t after_ms) const;
  // As SQL spells it, or MANUAL.
  std::string Text() const;

  static Schedule In(const StringMap& settings);
  // One that is there already keeps its start.
  void StoreIn(StringMap& settings) const;
};

}  // namespace tarn::derived
