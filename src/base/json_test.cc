#include "base/json.h"

#include "base/test_failure.h"

namespace tarn {
namespace {

std::string Nested(int depth) { return std::string(depth, '[') + std::string(depth, ']'); }

TEST(ParseJson, BoundsDepthButNotInStrings) {
  EXPECT_TRUE(ParseJson(Nested(kMaxJsonDepth)).is_array());
  EXPECT_FAILS(kInvalidArgument, "levels deep", ParseJson(Nested(kMaxJsonDepth + 1)));
  EXPECT_TRUE(ParseJson(R"("\")" + Nested(1000) + '"').is_string());
  EXPECT_FAILS(kInvalidArgument, "levels deep", ParseJson(R"(["\\",)" + Nested(1000) + "]"));
}

TEST(ParseJson, RefusesWhatIsNotOneValue) {
  for (const std::string_view text : std::initializer_list<std::string_view>{"",
                                                                             "{",
                                                                             "{} {}",
                                                                             "{'a':1}",
                                                                             "[1,]",
                                                                             "NaN",
                                                                             "1e999",
                                                                             "\"\xFF\"",
                                                                             R"("\ud800")",
                                                                             {"{}\0{", 4}}) {
    EXPECT_FAILS(kInvalidArgument, "not valid JSON", ParseJson(text)) << text;
  }
}

TEST(JsonMembers, IntegersMustFitExactly) {
  const Json json = ParseJson(R"({"max":9223372036854775807,"over":9223372036854775808,
      "min":-2147483648,"wide":2147483648,"real":1.0,"text":"1"})");
  EXPECT_EQ(GetInt64(json, "max"), INT64_MAX);
  EXPECT_EQ(GetInt32(json, "min"), INT32_MIN);
  EXPECT_FAILS(kInvalidArgument, "'wide' must be a 32-bit", FindInt32(json, "wide"));
  for (const char* key : {"over", "real", "text"}) {
    EXPECT_FAILS(kInvalidArgument, fmt::format("'{}' must be a 64-bit", key), GetInt64(json, key));
  }
}

TEST(JsonMembers, NullCountsAsAbsent) {
  const Json json = ParseJson(R"({"a":null,"map":{"k":"v","gone":null}})");
  EXPECT_EQ(FindString(json, "a"), std::nullopt);
  EXPECT_EQ(FindBool(json, "b"), std::nullopt);
  EXPECT_TRUE(FindArray(json, "a").empty());
  EXPECT_EQ(FindStringMap(json, "map"), (StringMap{{"k", "v"}}));
  EXPECT_FAILS(kInvalidArgument, "'a' is missing", GetString(json, "a"));
}

TEST(JsonMembers, AWrongTypeNamesItsKey) {
  const Json json = ParseJson(R"({"list":["a",1],"map":{"k":1}})");
  EXPECT_FAILS(kInvalidArgument, "'list' must be an array of strings", FindStrings(json, "list"));
  EXPECT_FAILS(kInvalidArgument, "'list' must be an object", FindStringMap(json, "list"));
  EXPECT_FAILS(kInvalidArgument, "'k' must be a string", FindStringMap(json, "map"));
  EXPECT_FAILS(kInvalidArgument, "'map' must be an array", FindArray(json, "map"));
  EXPECT_FAILS(kInvalidArgument, "'map' must be true or false", GetBool(json, "map"));
  EXPECT_FAILS(kInvalidArgument, "an object with 'x', not array", FindMember(json["list"], "x"));
}

TEST(ToText, ReplacesWhatIsNotUtf8) { EXPECT_EQ(ToText("é\xFF"), "\"é\uFFFD\""); }

}  // namespace
}  // namespace tarn
