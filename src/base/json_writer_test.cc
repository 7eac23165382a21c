#include "base/json_writer.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <limits>
#include <vector>

#include "base/json.h"

namespace tarn {
namespace {

TEST(JsonWriter, PlacesCommasAndLeavesOutAbsentMembers) {
  JsonWriter out;
  out.BeginObject().Member("a", "x:").Member("absent", std::optional<int>()).Member("b", true);
  out.Key("c").Array(std::vector{std::numeric_limits<int64_t>::min(), int64_t{0}});
  out.Member("d", StringMap{}).MembersOf("").MembersOf("{ }").MembersOf(R"({"e":null})");
  EXPECT_EQ(out.EndObject().Take(),
            R"({"a":"x:","b":true,"c":[-9223372036854775808,0],"d":{},"e":null})");
}

TEST(JsonWriter, KeepsEveryCharacterAtEveryOffset) {
  for (const std::string special : {"\"", "\\", "\n", "\x1f", "\x7f", "é", "水", "🌊"}) {
    for (size_t offset = 0; offset < 20; ++offset) {
      const std::string text = std::string(offset, 'a') + special + "and some more";
      EXPECT_EQ(ParseJson(JsonWriter().Value(text).Take()), text);
    }
  }
}

TEST(JsonWriter, ReplacesWhatIsNotUtf8) {
  EXPECT_EQ(JsonWriter().Value("\xc0\x80|\xed\xa0\x80|\xe6\xb0").Take(), R"("��|���|��")");
}

RC_GTEST_PROP(JsonWriter, AnyBytesGiveValidJson, (const std::string& bytes)) {
  RC_ASSERT(ParseJson(JsonWriter().Value(bytes).Take()).is_string());
}

}  // namespace
}  // namespace tarn
