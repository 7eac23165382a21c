#include "schema/value_text.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <random>

namespace tarn {
namespace {

TEST(ParseDecimal, ReadsEveryDigit) {
  const std::pair<const char*, Int128> at_scale_2[] = {
      {"0", 0},
      {"-12.5", -1250},
      {"+.5", 50},
      {"7.", 700},
      {"1.25E+3", 125000},
      {"1200e-4", 12},
      {"0E-18", 0},
      {"0e999", 0},
      {"0001.2300", 123},
      {"9007199254740993.01", Int128{900719925474099301}}};
  for (const auto& [text, want] : at_scale_2) {
    EXPECT_EQ(ParseDecimal(text, 2, Rounding::kExact), want) << text;
  }
  EXPECT_EQ(ParseDecimal(std::string(38, '9'), 0, Rounding::kExact), PowerOfTen(38) - 1);
  for (const char* text :
       {"", "-", ".", "e1", "1e", "1e1000", "1e36", "1.234", "1,5", "+-1", " 1"}) {
    EXPECT_EQ(ParseDecimal(text, 2, Rounding::kExact), std::nullopt) << text;
  }
}

TEST(ParseDecimal, RoundsToTheFloorOrTheCeiling) {
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    const int64_t number = static_cast<int32_t>(random()) >> (i % 31);
    const int dropped = i % 12;
    const std::string text = fmt::format("{}e-{}", number, dropped + 3);
    const auto divisor = static_cast<int64_t>(PowerOfTen(dropped));
    ASSERT_EQ(ParseDecimal(text, 3, Rounding::kDown), FloorDivide(number, divisor)) << text;
    ASSERT_EQ(ParseDecimal(text, 3, Rounding::kUp), -FloorDivide(-number, divisor)) << text;
  }
}

TEST(ParseFloating, ReadsWhatJavaAndRustPrint) {
  const std::pair<const char*, double> cases[] = {{"1.0E10", 1e10},
                                                  {"+2", 2},
                                                  {"4.9E-324", 5e-324},
                                                  {"Infinity", HUGE_VAL},
                                                  {"-inf", -HUGE_VAL}};
  for (const auto& [text, want] : cases) {
    EXPECT_EQ(ParseFloating(text, TypeKind::kDouble), want) << text;
  }
  EXPECT_TRUE(std::isnan(ParseFloating("NaN", TypeKind::kFloat).value()));
  EXPECT_TRUE(std::signbit(ParseFloating("-0.0", TypeKind::kDouble).value()));
  EXPECT_EQ(ParseFloating("1.1", TypeKind::kFloat), double{1.1F});
  EXPECT_EQ(ParseFloating("1.4E-45", TypeKind::kFloat), double{1.4e-45F});
  for (const char* text : {"", "1,5", "1x", "1e39", "+-1"}) {
    EXPECT_EQ(ParseFloating(text, TypeKind::kFloat), std::nullopt) << text;
  }
}

TEST(Dates, AgreeWithTheStandardLibrary) {
  for (int days = -1'000'000; days<3'500'000; days += days> - 800 && days < 12'000 ? 1 : 997) {
    const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
    const int year = static_cast<int>(date.year());
    const std::string text =
        fmt::format("{}{:04}-{:02}-{:02}", year < 0 ? "-" : "", std::abs(year),
                    static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
    ASSERT_EQ(FormatDate(days), text);
    ASSERT_EQ(ParseDate(text), days);
  }
}

TEST(Dates, SpanAnIntAndNoMore) {
  EXPECT_EQ(ParseDate("+5881580-07-11"), INT32_MAX);
  EXPECT_EQ(FormatDate(INT32_MIN), "-5877641-06-23");
  EXPECT_EQ(ParseDate("2024-1-5"), ParseDate("2024-01-05"));
  for (const char* text : {"5881580-07-12", "1900-02-29", "2023-04-31", "2023-13-01", "2023-00-01",
                           "23-01-01", "2023/01/01", "2023-01", "2023-01-01 ", ""}) {
    EXPECT_EQ(ParseDate(text), std::nullopt) << text;
  }
}

TEST(ParseTimestamp, KeepsTheClockAndTheOffsetApart) {
  constexpr int64_t kMinuteUs = 60 * kSecondUs;
  const struct {
    std::string_view text;
    int64_t local_us;
    std::optional<int64_t> offset_us;
  } cases[] = {
      {"1970-01-02", kDayUs, std::nullopt},
      {"1970-01-01 00:01", kMinuteUs, std::nullopt},
      {"1970-01-01T00:00:01.5Z", 1'500'000, 0},
      {"1969-12-31T23:59:59.9999999", -1, std::nullopt},
      {"1970-01-01T00:00:00+05:30", 0, 330 * kMinuteUs},
      {"1970-01-01T00:00:00-0800", 0, -480 * kMinuteUs},
      {"1970-01-01 00:00:00-07:52:58", 0, -28'378 * kSecondUs},
  };
  for (const auto& c : cases) {
    const TimestampText time = ParseTimestamp(c.text).value();
    EXPECT_EQ(time.local_us, c.local_us) << c.text;
    EXPECT_EQ(time.offset_us, c.offset_us) << c.text;
  }
  for (const char* text : {"1970-01-01T", "1970-01-01T24:00", "1970-01-01T00:60", "1970-01-01T00:",
                           "1970-01-01T00:00+", "1970-01-01T00:00 PST", "300000-01-01"}) {
    EXPECT_FALSE(ParseTimestamp(text)) << text;
  }
}

TEST(FormatTimestamp, ReadsBack) {
  EXPECT_EQ(FormatTimestamp(-1), "1969-12-31T23:59:59.999999");
  EXPECT_EQ(FormatTimestamp(INT64_MAX), "294247-01-10T04:00:54.775807");
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const int64_t us = static_cast<int64_t>(random()) >> (1 + (i % 63));
    ASSERT_EQ(ParseTimestamp(FormatTimestamp(us)).value().local_us, us);
  }
}

}  // namespace
}  // namespace tarn
