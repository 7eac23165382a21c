#include "delta/stats.h"

#include <random>

#include "delta/test_tables.h"
#include "schema/string_bounds.h"
#include "schema/test_values.h"

namespace tarn::delta {
namespace {

FileStats Parse(const Definition& definition, std::string_view json) {
  FileStats stats;
  StatsParser(definition).Parse(Quoted(json), stats);
  return stats;
}

ColumnStats Bounds(std::string_view type, std::string_view lower, std::string_view upper,
                   std::string_view more = "") {
  return Parse(ParseDefinition(Actions(Column("c", type), more)),
               fmt::format("{{'minValues':{{'c':{}}},'maxValues':{{'c':{}}}}}", lower, upper))
      .columns.at(0);
}

TEST(DeltaStats, WidensBoundsThatWritersCutOrRound) {
  const std::string full(32, 'a');
  const struct {
    std::string type, json;
    Value lower, upper;
  } cases[] = {
      {"boolean", "true", Long(1), Long(1)},
      {"long", "9007199254740993", Long(9007199254740993), Long(9007199254740993)},
      {"float", "1.1", double{1.1F}, double{1.1F}},
      {"date", "'1969-12-31'", Long(-1), Long(-1)},
      {"decimal(9,2)", "-1.5E1", Unscaled(-1500), Unscaled(-1500)},
      {"decimal(9,2)", "0.105", Unscaled(10), Unscaled(11)},
      {"decimal(30,0)", "1e20", Unscaled(PowerOfTen(20) - 1'000'000),
       Unscaled(PowerOfTen(20) + 1'000'000)},
      {"timestamp", "'2020-01-01T02:00:00.001+02:00'", Time("2020-01-01T00:00:00.001"),
       Time("2020-01-01T00:00:00.001999")},
      {"timestamp", "'1800-01-01T00:00:00.000-07:52'", Time("1800-01-01T07:50:59.999001"),
       Time("1800-01-01T07:53:00.000999")},
      {"timestamp_ntz", "'2020-01-01T00:00:00Z'", Time("2020-01-01"),
       Time("2020-01-01T00:00:00.000999")},
      {"string", R"('\u00e9\n')", Text("é\n"), Text("é\n")},
      {"string", "''", Text(""), Text("")},
      {"string", "'" + full.substr(1) + "'", Text(full.substr(1)), Text(full.substr(1))},
      {"string", "'" + full + "'", Text(full), Text(full.substr(1) + "b")},
      {"string", "'ab\uFFFD'", Text("ab"), Text("ac")},
  };
  for (const auto& c : cases) {
    const ColumnStats stats = Bounds(c.type, c.json, c.json);
    EXPECT_EQ(stats.lower, c.lower) << c.json;
    EXPECT_EQ(stats.upper, c.upper) << c.json;
  }
  EXPECT_TRUE(IsNan(Bounds("double", "0", "'NaN'").upper));
  const char* short_prefix = "'configuration':{'delta.dataSkippingStringPrefixLength':'2'}";
  EXPECT_EQ(Bounds("string", "''", "'ab'", short_prefix).upper, Text("ac"));
}

TEST(DeltaStats, DropsBoundsThatCannotBeTrusted) {
  const std::pair<const char*, const char*> cases[] = {{"integer", "2147483648"},
                                                       {"long", "1.5"},
                                                       {"long", "null"},
                                                       {"long", "{'a':['}']}"},
                                                       {"boolean", "1"},
                                                       {"string", "7"},
                                                       {"string", R"('\ud83d')"},
                                                       {"string", "'\xFF'"},
                                                       {"binary", "'YQ=='"},
                                                       {"date", "'soon'"},
                                                       {"timestamp", "'2020-01-01 00:00:00'"},
                                                       {"decimal(38,0)", "9223372036854775807"}};
  for (const auto& [type, json] : cases) {
    const ColumnStats stats = Bounds(type, json, json);
    EXPECT_TRUE(IsNull(stats.lower) && IsNull(stats.upper)) << type << " " << json;
  }
}

TEST(DeltaStats, BoundsADecimalThatPassedThroughADouble) {
  std::mt19937_64 random(1);
  const Definition definition = ParseDefinition(Actions(Column("c", "decimal(38,6)")));
  for (int i = 0; i < 1000; ++i) {
    const Int128 unscaled = Int128{static_cast<int64_t>(random())} * (random() >> 3) >> (i % 124);
    const ColumnStats stats =
        Parse(definition, fmt::format("{{'minValues':{{'c':{0}}},'maxValues':{{'c':{0}}}}}",
                                      std::stod(fmt::format("{}e-6", unscaled))))
            .columns[0];
    ASSERT_LE(std::get<Int128>(stats.lower), unscaled);
    ASSERT_GE(std::get<Int128>(stats.upper), unscaled);
  }
}

TEST(DeltaStats, BoundsAStringHoweverItsWriterCutIt) {
  constexpr std::string_view kCharacters[] = {"a", "z", "é", "\uFFFD", "😀", "\U0010FFFF"};
  std::mt19937 random(1);
  const Definition definition = ParseDefinition(Actions(Column("c", "string")));
  for (int i = 0; i < 1000; ++i) {
    std::string text = "a";
    for (int n = i % 45; n > 0; --n) text += kCharacters[random() % std::size(kCharacters)];
    const std::string cut(Utf16Prefix(text, 32));
    const std::string mark = std::array{"\x7F", "\uFFFD", "\U0010FFFF"}[i % 3];
    const std::string logged = cut == text ? text : cut + mark;
    const Value upper = Parse(definition, "{'maxValues':{'c':'" + logged + "'}}").columns[0].upper;
    ASSERT_GE(std::get<std::string>(upper), text);
  }
}

TEST(DeltaStats, MatchesKeysToColumnsInAnyOrder) {
  const Definition definition = ParseDefinition(
      Actions(Column("p", "long") + "," + Column("l", "{'type':'array','elementType':'long'}") +
                  "," + Column("s", Struct(Column("x", "long") + "," + Column("v", "variant"))) +
                  "," + Column("s.x", "long") + "," + Column("é", "long"),
              "'partitionColumns':['p']"));
  EXPECT_EQ(StatsFields(definition.columns, definition).size(), 3);
  const FileStats stats =
      Parse(definition, R"( { 'nullCount' : {'\u00e9':3, 's.x':2, 'l':9, 'p':9, 'gone':{'x':9},
                              's':{'v':9,'x':1} }, 'numRecords': 4 })");
  EXPECT_EQ(stats.num_records, 4);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(stats.columns.at(i).null_count, i + 1);
}

TEST(DeltaStats, KeepsWideNullCountsOnlyForNoneOrAll) {
  const Definition definition = ParseDefinition(Actions(Column("c", "long")));
  const auto nulls = [&](int count, bool tight) {
    const auto json =
        fmt::format("{{'nullCount':{{'c':{}}},'tightBounds':{},'numRecords':5}}", count, tight);
    return Parse(definition, json).columns[0].null_count;
  };
  EXPECT_EQ(nulls(2, true), 2);
  EXPECT_EQ(nulls(2, false), std::nullopt);
  EXPECT_EQ(nulls(0, false), 0);
  EXPECT_EQ(nulls(5, false), 5);
  EXPECT_EQ(nulls(-1, true), std::nullopt);
}

TEST(DeltaStats, TextCutAnywhereLeavesNothingKnown) {
  const StatsParser parser(ParseDefinition(Actions(Column("c", "long"))));
  const std::string json = Quoted("{'numRecords':12,'maxValues':{'c':345},'x':['\\'']}");
  FileStats stats;
  for (size_t size = 0; size < json.size(); ++size) {
    parser.Parse(json, stats);
    ASSERT_EQ(stats.columns.at(0).upper, Long(345));
    parser.Parse(json.substr(0, size), stats);
    ASSERT_TRUE(!stats.num_records && IsNull(stats.columns.at(0).upper)) << size;
  }
}

}  // namespace
}  // namespace tarn::delta
