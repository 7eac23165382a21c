#include "delta/legacy_calendar.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "schema/value_text.h"

namespace tarn::delta {
namespace {

constexpr int64_t kFirstGregorianDay = -141'427;  // 1582-10-15
// Until then Java's old and new classes also disagree on most zones' offsets.
constexpr int64_t kYear1900Us = -25'567 * kDayUs;
constexpr int64_t kDaysFromJulianYearZeroMarchTo1970 = 719'470;
constexpr int64_t kDaysIn4Years = 1461;

bool IsUtc(std::string_view zone) {
  constexpr auto kSpellings =
      std::to_array<std::string_view>({"UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00"});
  return std::ranges::count(kSpellings, zone) > 0;
}

}  // namespace

void LegacyCalendar::Note(std::string_view key, std::string_view value) {
  // Spark compares its versions as text too.
  const bool version = key == "org.apache.spark.version";
  covers_others_ |= key == "org.apache.spark.legacyDateTime" || (version && value < "3.0.0");
  covers_int96_ |= key == "org.apache.spark.legacyINT96" || (version && value < "3.1.0");
  if (key == "org.apache.spark.timeZone") zone_ = value;
}

int64_t LegacyCalendar::FirstModernValue(TypeKind kind) {
  return kind == TypeKind::kDate ? kFirstGregorianDay : kYear1900Us;
}

bool LegacyCalendar::Covers(TypeKind stored, bool int96) const {
  if (int96) return covers_int96_;
  return covers_others_ && (stored == TypeKind::kDate || stored == TypeKind::kTimestampTz);
}

int64_t LegacyCalendar::Convert(TypeKind stored, int64_t value) const {
  if (value >= FirstModernValue(stored)) return value;
  if (stored == TypeKind::kDate) return RebaseJulianDay(value);
  if (!IsUtc(zone_)) {
    throw Error(ErrorCode::kUnsupported,
                "it has timestamps before 1900, in Spark's legacy calendar for {}", zone_)
        .WithHint(
            "rewrite it with spark.sql.parquet.datetimeRebaseModeInWrite and "
            "spark.sql.parquet.int96RebaseModeInWrite set to CORRECTED");
  }
  const int64_t day = FloorDivide(value, kDayUs);
  int64_t converted = 0;
  if (__builtin_add_overflow(value, (RebaseJulianDay(day) - day) * kDayUs, &converted)) {
    throw Error(ErrorCode::kCorrupt, "it has a timestamp out of range");
  }
  return converted;
}

// Years here start in March, which puts the leap day last. One that the Gregorian calendar lacks
// becomes 1 March, as in Spark.
int64_t RebaseJulianDay(int64_t day) {
  if (day >= kFirstGregorianDay) return day;
  const int64_t since_year_zero = day + kDaysFromJulianYearZeroMarchTo1970;
  const int64_t year = FloorDivide((4 * since_year_zero) + 3, kDaysIn4Years);
  return DaysFromCivil(year, 3, 1) + since_year_zero - FloorDivide(year * kDaysIn4Years, 4);
}

}  // namespace tarn::delta
