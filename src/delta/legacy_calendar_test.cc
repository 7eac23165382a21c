#include "delta/legacy_calendar.h"

#include "base/test_failure.h"
#include "schema/value_text.h"

namespace tarn::delta {
namespace {

LegacyCalendar Noted(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) {
  LegacyCalendar calendar;
  for (const auto& [key, value] : pairs)
    calendar.Note(fmt::format("org.apache.spark.{}", key), value);
  return calendar;
}

// Counts the Julian calendar's days one by one, back from its last.
TEST(RebaseJulianDay, KeepsTheDateAsItIsWritten) {
  int64_t day = ParseDate("1582-10-15").value();
  EXPECT_EQ(RebaseJulianDay(day), day);
  for (int year = 1582; year >= -100; --year) {
    const int lengths[] = {31, year % 4 == 0 ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (int month = year == 1582 ? 10 : 12; month >= 1; --month) {
      for (int date = year == 1582 && month == 10 ? 4 : lengths[month - 1]; date >= 1; --date) {
        // A 29 February that the Gregorian calendar lacks runs over into 1 March.
        ASSERT_EQ(RebaseJulianDay(--day), DaysFromCivil(year, month, 1) + date - 1) << day;
      }
    }
  }
}

TEST(LegacyCalendar, GoesByTheFooter) {
  const struct {
    LegacyCalendar calendar;
    bool dates, int96;
  } cases[] = {{Noted({}), false, false},
               {Noted({{"version", "2.4.8"}}), true, true},
               {Noted({{"version", "3.0.1"}}), false, true},
               {Noted({{"version", "3.5.0"}}), false, false},
               {Noted({{"legacyDateTime", ""}, {"version", "3.5.0"}}), true, false},
               {Noted({{"version", "3.5.0"}, {"legacyINT96", ""}}), false, true}};
  for (const auto& c : cases) {
    EXPECT_EQ(c.calendar.Covers(TypeKind::kDate, false), c.dates);
    EXPECT_EQ(c.calendar.Covers(TypeKind::kTimestampTz, false), c.dates);
    EXPECT_EQ(c.calendar.Covers(TypeKind::kTimestampTz, true), c.int96);
    EXPECT_FALSE(c.calendar.Covers(TypeKind::kTimestamp, false));
  }
}

TEST(LegacyCalendar, ConvertsOldTimestampsOnlyInUtc) {
  const auto us = [](std::string_view text) { return ParseTimestamp(text).value().local_us; };
  const LegacyCalendar paris = Noted({{"timeZone", "Europe/Paris"}});
  EXPECT_EQ(
      Noted({{"timeZone", "Etc/UTC"}}).Convert(TypeKind::kTimestampTz, us("1582-10-14T10:00")),
      us("1582-10-04T10:00"));
  EXPECT_EQ(paris.Convert(TypeKind::kTimestampTz, us("1900-01-01")), us("1900-01-01"));
  EXPECT_EQ(paris.Convert(TypeKind::kDate, -719'164), ParseDate("0001-01-01"));
  EXPECT_FAILS(kUnsupported, "Europe/Paris",
               paris.Convert(TypeKind::kTimestampTz, us("1899-12-31")));
}

}  // namespace
}  // namespace tarn::delta
