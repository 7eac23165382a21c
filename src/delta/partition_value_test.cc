#include "delta/partition_value.h"

#include "delta/test_tables.h"
#include "schema/test_values.h"

namespace tarn::delta {
namespace {

Definition PartitionedBy(std::string_view type) {
  return ParseDefinition(Actions(Column("p", type), "'partitionColumns':['p']"));
}

Value Parse(const PartitionParser& parser, std::string_view text, std::string_view key = "p") {
  const PartitionValue value{.column = key, .text = text};
  std::vector<Value> values;
  parser.Parse({.url = "f", .partition_values = {&value, 1}}, values);
  return values.at(0);
}

Value Parse(std::string_view type, std::string_view text, std::string_view zone = "UTC") {
  return Parse(PartitionParser(PartitionedBy(type), zone), text);
}

TEST(PartitionParser, ReadsEachTypesText) {
  const struct {
    std::string_view type, text;
    Value want;
  } cases[] = {
      {"string", " a%20 ", Text(" a%20 ")},
      {"string", "", Value()},
      {"string", "null", Text("null")},
      {"string", "__HIVE_DEFAULT_PARTITION__", Text("__HIVE_DEFAULT_PARTITION__")},
      {"long", "__HIVE_DEFAULT_PARTITION__", Value()},
      {"long", "", Value()},
      {"long", "-9223372036854775808", Long(INT64_MIN)},
      {"short", "007", Long(7)},
      {"boolean", "False", Long(0)},
      {"float", "1.1", double{1.1F}},
      {"double", "-1.0E-5", -1e-5},
      {"decimal(5,2)", "12", Unscaled(1200)},
      {"decimal(5,2)", "-999.99", Unscaled(-99999)},
      {"date", "+10000-01-01", Long(2'932'897)},
      {"timestamp", "1970-01-01T00:00:00.123456Z", Long(123'456)},
      {"timestamp_ntz", "1970-01-02", Long(kDayUs)},
      {"binary", "\x01é", Text("\x01é")},
      {"binary", R"(\u0001\u00FF)", Text("\x01\xFF")},
      {"binary", R"(\u0001x)", Text(R"(\u0001x)")},
  };
  for (const auto& c : cases) EXPECT_EQ(Parse(c.type, c.text), c.want) << c.type << " " << c.text;
}

TEST(PartitionParser, RefusesTextThatIsNotOfTheType) {
  const std::pair<const char*, const char*> cases[] = {
      {"integer", "2147483648"}, {"long", "9223372036854775808"},
      {"long", "1.5"},           {"long", "null"},
      {"boolean", "1"},          {"decimal(5,2)", "1000"},
      {"decimal(5,2)", "0.001"}, {"date", "01/02/2020"},
      {"timestamp", "noon"}};
  for (const auto& [type, text] : cases) {
    EXPECT_FAILS(kCorrupt, fmt::format("'{}' for partition column p", text), Parse(type, text));
  }
}

TEST(PartitionParser, FindsAKeyInAnyCaseAndTakesAMissingOneAsNull) {
  const PartitionParser parser(PartitionedBy("long"), "UTC");
  EXPECT_EQ(Parse(parser, "1", "P"), Long(1));
  EXPECT_EQ(Parse(parser, "1", "other"), Value());
}

TEST(PartitionParser, AppliesTheWritersZoneAsJavaDoes) {
  EXPECT_EQ(Parse("timestamp", "2020-01-01 05:30:00", "+05:30"), Time("2020-01-01"));
  EXPECT_EQ(Parse("timestamp_ntz", "2020-01-01 00:00:00", "+05:30"), Time("2020-01-01"));
  const std::pair<const char*, const char*> paris[] = {
      {"2020-01-01 12:00:00", "2020-01-01T11:00"},
      {"2020-07-01 12:00:00", "2020-07-01T10:00"},
      {"2020-03-29 02:30:00", "2020-03-29T01:30"},   // skipped by the clocks
      {"2020-10-25 02:30:00", "2020-10-25T00:30"}};  // repeated
  for (const auto& [local, utc] : paris) {
    EXPECT_EQ(Parse("timestamp", local, "Europe/Paris"), Time(utc)) << local;
  }
  for (const char* zone : {"Mars/Olympus", "", "+25:00", "5", ":00Z", ".5Z"}) {
    EXPECT_FAILS(kInvalidArgument, "is not a time zone", CheckTimeZone(zone)) << zone;
  }
}

TEST(PartitionParser, NotesWhenTheZoneMattered) {
  const PartitionParser parser(PartitionedBy("timestamp"), "+01:00");
  EXPECT_EQ(Parse(parser, "1970-01-01T00:00:00Z"), Long(0));
  EXPECT_FALSE(parser.UsedTimeZone());
  EXPECT_EQ(Parse(parser, "1970-01-01 01:00:00"), Long(0));
  EXPECT_TRUE(parser.UsedTimeZone());
}

}  // namespace
}  // namespace tarn::delta
