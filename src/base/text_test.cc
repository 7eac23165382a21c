#include "base/text.h"

#include <random>

#include "base/test_failure.h"

namespace tarn {
namespace {

TEST(ParseInteger, TakesAllOfTheTextOrNothing) {
  EXPECT_EQ(ParseInteger("-9223372036854775808"), INT64_MIN);
  EXPECT_EQ(ParseInteger("007"), 7);
  EXPECT_EQ(ParseInteger<uint8_t>("fF", 16), 255);
  EXPECT_EQ(ParseInteger<uint8_t>("256"), std::nullopt);
  for (const char* text : {"", "-", "+1", " 1", "1 ", "1.0", "0x1", "9223372036854775808"}) {
    EXPECT_EQ(ParseInteger(text), std::nullopt) << text;
  }
}

TEST(Text, ChangesOnlyAscii) {
  EXPECT_EQ(AsciiLower("@AZ[É"), "@az[É");
  EXPECT_EQ(Trim(" \t\r\na b\u00A0\r\n"), "a b\u00A0");
  EXPECT_EQ(Trim(" \n"), "");
}

TEST(Lookup, TellsEmptyFromAbsent) {
  const StringMap map = {{"a", ""}};
  EXPECT_EQ(Lookup(map, "a"), "");
  EXPECT_EQ(Lookup(map, "A"), std::nullopt);
}

TEST(ParseByteSize, ReadsDecimalAndBinaryUnits) {
  const std::pair<const char*, int64_t> cases[] = {
      {"0", 0},          {"12", 12},      {"12 bytes", 12},         {"500MB", 500'000'000},
      {"1.5kib", 1536},  {"2m", 2 << 20}, {" 10 GiB ", 10LL << 30}, {"1TB", 1'000'000'000'000},
      {"3 T", 3LL << 40}};
  for (const auto& [text, want] : cases) EXPECT_EQ(ParseByteSize(text), want) << text;
  for (const char* text :
       {"", "MB", "-1", "1e3", "1,000", "inf", "nan", "1 MB 2", "5 parsecs", "9999999TiB"}) {
    EXPECT_FAILS(kInvalidArgument, "like 500MB", ParseByteSize(text)) << text;
  }
}

TEST(FormatByteSize, GivesALimitThatIsEnoughAndLittleMore) {
  EXPECT_EQ(FormatByteSize(1023), "1023B");
  EXPECT_EQ(FormatByteSize(1025), "1.1KiB");
  EXPECT_EQ(FormatByteSize(10LL << 30), "10GiB");
  std::mt19937_64 random(1);
  for (int i = 0; i < 5000; ++i) {
    const auto bytes = static_cast<int64_t>(random() >> (14 + (i % 50)));
    const int64_t limit = ParseByteSize(FormatByteSize(bytes));
    ASSERT_GE(limit, bytes);
    ASSERT_LE(limit, bytes + (bytes / 10) + 1);
  }
}

TEST(ParseDurationMs, ReadsWhatUsersAndDeltaWrite) {
  const std::pair<const char*, int64_t> cases[] = {{"0", 0},
                                                   {"250ms", 250},
                                                   {"1.5s", 1500},
                                                   {"1h30m", 5'400'000},
                                                   {"1 hour 30 MINS", 5'400'000},
                                                   {"interval 7 days", 604'800'000},
                                                   {"INTERVAL 1 week", 604'800'000},
                                                   {"2000 microseconds", 2}};
  for (const auto& [text, want] : cases) EXPECT_EQ(ParseDurationMs(text), want) << text;
  for (const char* text :
       {"", "30", "interval", "-1s", "1 month", "1s and", "s", "99999999999999 weeks"}) {
    EXPECT_FAILS(kInvalidArgument, "like 30s", ParseDurationMs(text)) << text;
  }
}

}  // namespace
}  // namespace tarn
