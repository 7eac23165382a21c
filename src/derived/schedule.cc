#include "derived/schedule.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/split.h"

namespace tarn::derived {
namespace {

namespace chrono = std::chrono;
using Values = std::set<int>;

struct CronField {
  std::string_view name;
  int least = 0;
  int most = 0;
  std::string_view words;  // three letters for each value
};

constexpr CronField kSecond{"second", 0, 59};
constexpr CronField kMinute{"minute", 0, 59};
constexpr CronField kHour{"hour", 0, 23};
constexpr CronField kDay{"day of the month", 1, 31};
constexpr CronField kMonth{"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"};
constexpr CronField kWeekday{"day of the week", 1, 7, "sunmontuewedthufrisat"};
constexpr CronField kYear{"year", 1970, 2199};
constexpr CronField kWeekOfMonth{"week of the month", 1, 5};
constexpr int kSunday = 1;
constexpr int kSaturday = 7;

template <typename... Args>
[[noreturn]] void Refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::kInvalidArgument, format, std::forward<Args>(args)...)
      .WithHint(
          "CRON takes second, minute, hour, day of the month, month, day of the week and perhaps "
          "year, as in '0 30 2 ? * MON-FRI'");
}

int ParseValue(std::string_view text, const CronField& field) {
  for (size_t at = 0; at < field.words.size(); at += 3) {
    if (field.words.substr(at, 3) == text) return field.least + static_cast<int>(at / 3);
  }
  const int value = ParseInteger<int>(text).value_or(-1);
  if (value < field.least || value > field.most) {
    Refuse("'{:.20}' is no {}, which goes from {} to {}", text, field.name, field.least,
           field.most);
  }
  return value;
}

bool IsAny(std::string_view text) { return text == "*" || text == "?"; }

// A list of values and ranges, each perhaps with a step. A range may wrap, as FRI-MON does.
Values ParseValues(std::string_view text, const CronField& field) {
  Values values;
  const int count = field.most - field.least + 1;
  for (std::string_view range : Split(text, ',')) {
    const size_t slash = range.find('/');
    const bool steps = slash != std::string_view::npos;
    const int step = steps ? ParseValue(range.substr(slash + 1), {"step", 1, count}) : 1;
    range = range.substr(0, slash);
    const bool all = IsAny(range) || (steps && range.empty());
    const size_t dash = range.find('-');
    const int first = all ? field.least : ParseValue(range.substr(0, dash), field);
    int last = all || steps ? field.most : first;
    if (dash != std::string_view::npos) last = ParseValue(range.substr(dash + 1), field);
    for (int ahead = 0; ahead <= (last - first + count) % count; ahead += step) {
      values.insert(field.least + ((first - field.least + ahead) % count));
    }
  }
  return values;
}

struct Day {
  int number = 0;  // in its month
  int last = 0;    // of that month
  int weekday = 0;

  // True if it is the working day of its month that is nearest to that one.
  bool IsWorkdayNearest(int wanted) const {
    const int its_weekday = 1 + ((weekday - 1 + wanted - number + 35) % 7);
    if (wanted > last) return false;
    if (its_weekday == kSaturday) return number == (wanted == 1 ? 3 : wanted - 1);
    if (its_weekday == kSunday) return number == (wanted == last ? wanted - 2 : wanted + 1);
    return number == wanted;
  }
};
using DayTest = std::function<bool(const Day&)>;

DayTest ParseDays(std::string_view text) {
  const bool workday = text.ends_with('w');
  if (!workday && !text.starts_with('l')) {
    return [days = ParseValues(text, kDay)](const Day& day) { return days.contains(day.number); };
  }
  text.remove_suffix(workday ? 1 : 0);
  const bool from_end = text == "l" || text.starts_with("l-");
  const int number = text == "l" ? 0 : ParseValue(text.substr(from_end ? 2 : 0), kDay);
  return [=](const Day& day) {
    const int wanted = from_end ? day.last - number : number;
    return workday ? day.IsWorkdayNearest(wanted) : day.number == wanted;
  };
}

DayTest ParseWeekdays(std::string_view text) {
  if (const size_t hash = text.find('#'); hash != std::string_view::npos) {
    return [weekday = ParseValue(text.substr(0, hash), kWeekday),
            week = ParseValue(text.substr(hash + 1), kWeekOfMonth)](const Day& day) {
      return day.weekday == weekday && (day.number + 6) / 7 == week;
    };
  }
  if (text.size() > 1 && text.ends_with('l')) {
    return [weekday = ParseValue(text.substr(0, text.size() - 1), kWeekday)](const Day& day) {
      return day.weekday == weekday && day.number + 7 > day.last;
    };
  }
  return [days = ParseValues(text == "l" ? "sat" : text, kWeekday)](const Day& day) {
    return days.contains(day.weekday);
  };
}

class Cron {
 public:
  Cron(std::string_view text, const std::string& zone) {
    std::vector<std::string> fields;
    std::istringstream words(AsciiLower(text));
    for (std::string word; words >> word;) fields.push_back(word);
    if (fields.size() == 6) fields.emplace_back("*");
    if (fields.size() != 7) Refuse("this CRON has {} fields", fields.size());
    if (!IsAny(fields[3]) && !IsAny(fields[5])) {
      Refuse("a CRON names days of the month or days of the week, and has ? for the other");
    }
    seconds_ = ParseValues(fields[0], kSecond);
    minutes_ = ParseValues(fields[1], kMinute);
    hours_ = ParseValues(fields[2], kHour);
    is_day_ = IsAny(fields[5]) ? ParseDays(fields[3]) : ParseWeekdays(fields[5]);
    months_ = ParseValues(fields[4], kMonth);
    years_ = ParseValues(fields[6], kYear);
    try {
      zone_ = chrono::locate_zone(zone);
    } catch (const std::runtime_error&) {
      throw Error(ErrorCode::kInvalidArgument, "'{:.60}' is not a time zone", zone)
          .WithHint("name one such as 'UTC' or 'America/New_York'");
    }
  }

  std::optional<chrono::sys_seconds> Next(chrono::sys_seconds after) const {
    const chrono::local_days end(chrono::year(*years_.rbegin() + 1) / 1 / 1);
    for (auto day = floor<chrono::days>(zone_->to_local(after)); day < end;
         day += chrono::days(1)) {
      if (!Runs(day)) continue;
      if (const auto time = NextOn(day, after)) return time;
    }
    return std::nullopt;
  }

 private:
  bool Runs(chrono::local_days day) const {
    const chrono::year_month_day date(day);
    const auto number = [](auto part) { return static_cast<int>(static_cast<unsigned>(part)); };
    return years_.contains(static_cast<int>(date.year())) &&
           months_.contains(number(date.month())) &&
           is_day_({number(date.day()), number((date.year() / date.month() / chrono::last).day()),
                    number(chrono::weekday(day).c_encoding()) + 1});
  }

  // An hour that the clocks skip runs with the next. One that they repeat runs once, unless the
  // schedule is for every hour.
  std::optional<chrono::sys_seconds> NextOn(chrono::local_days day,
                                            chrono::sys_seconds after) const {
    for (const int hour : hours_) {
      for (const chrono::choose pass : {chrono::choose::earliest, chrono::choose::latest}) {
        const chrono::sys_seconds start = zone_->to_sys(day + chrono::hours(hour), pass);
        if (pass == chrono::choose::latest && std::ssize(hours_) <= kHour.most) continue;
        for (const int minute : minutes_) {
          const chrono::sys_seconds time = start + chrono::minutes(minute);
          const auto second = seconds_.upper_bound(
              static_cast<int>(std::clamp<int64_t>((after - time).count(), -1, kSecond.most)));
          if (second != seconds_.end()) return time + chrono::seconds(*second);
        }
      }
    }
    return std::nullopt;
  }

  Values seconds_;
  Values minutes_;
  Values hours_;
  DayTest is_day_;
  Values months_;
  Values years_;
  const chrono::time_zone* zone_ = nullptr;
};

std::string IntervalText(int64_t ms) {
  constexpr auto kUnits = std::to_array<std::pair<int64_t, std::string_view>>(
      {{7 * kDayMs, "WEEKS"}, {kDayMs, "DAYS"}, {kHourMs, "HOURS"}, {kMinuteMs, "MINUTES"}});
  for (const auto& [unit_ms, name] : kUnits) {
    if (ms % unit_ms == 0) return fmt::format("{} {}", ms / unit_ms, name);
  }
  return fmt::format("{} SECONDS", ms / kSecondMs);
}

}  // namespace

std::optional<int64_t> Schedule::NextMs(int64_t after_ms) const {
  if (kind == Kind::kEvery) {
    return since_ms + ((std::max<int64_t>(after_ms - since_ms, 0) / interval_ms + 1) * interval_ms);
  }
  const auto next =
      Cron(cron, zone).Next(chrono::sys_seconds(chrono::seconds(after_ms / kSecondMs)));
  return next ? std::optional(next->time_since_epoch().count() * kSecondMs) : std::nullopt;
}

std::string Schedule::Text() const {
  switch (kind) {
    case Kind::kEvery:
      return "EVERY " + IntervalText(interval_ms);
    case Kind::kCron:
      return fmt::format("CRON '{}' AT TIME ZONE '{}'", cron, zone);
    case Kind::kOnUpdate:
      return "TRIGGER ON UPDATE AT MOST EVERY INTERVAL " + IntervalText(interval_ms);
    case Kind::kContinuous:
      return "TRIGGER CONTINUOUS";
    default:
      return "MANUAL";
  }
}

Schedule Schedule::In(const StringMap& settings) {
  Schedule schedule;
  const auto text = Lookup(settings, kScheduleSetting);
  if (!text) return schedule;
  std::istringstream words{std::string(*text)};
  int number = 0;
  words >> number >> schedule.interval_ms >> schedule.since_ms >> schedule.zone >> std::ws;
  std::getline(words, schedule.cron, '\0');
  schedule.kind = static_cast<Kind>(number);
  return schedule;
}

void Schedule::StoreIn(StringMap& settings) const {
  if (In(settings).Text() == Text()) return;
  const std::string key(kScheduleSetting);
  settings[key] =
      fmt::format("{} {} {} {} {}", static_cast<int>(kind), interval_ms, since_ms, zone, cron);
  if (kind == Kind::kManual) settings.erase(key);
}

}  // namespace tarn::derived
