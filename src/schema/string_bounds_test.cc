#include "schema/string_bounds.h"

#include <gtest/gtest.h>

#include <random>

#include "schema/test_values.h"

namespace tarn {
namespace {

TEST(IsUtf8, RefusesBrokenSequencesAndSurrogates) {
  EXPECT_TRUE(IsUtf8("aé€😀"));
  for (const char* text : {"\xFF", "\xC3", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80"}) {
    EXPECT_FALSE(IsUtf8(text));
  }
}

TEST(Utf16Prefix, CountsAsJavaAndSplitsNoCharacter) {
  const char* want[] = {"", "é", "é€", "é€", "é€😀", "é€😀a", "é€😀a"};
  for (size_t units = 0; units < std::size(want); ++units) {
    EXPECT_EQ(Utf16Prefix("é€😀a", units), want[units]);
  }
}

TEST(StringAbove, TakesTheNextCharacter) {
  const std::pair<const char*, const char*> cases[] = {
      {"az", "a{"},         {"\x7F", "\u0080"},       {"\u07FF", "\u0800"},
      {"\uD7FF", "\uE000"}, {"\uFFFF", "\U00010000"}, {"a\U0010FFFF\U0010FFFF", "b"}};
  for (const auto& [prefix, want] : cases) EXPECT_EQ(StringAbove(prefix), Text(want));
  EXPECT_EQ(StringAbove(""), Value());
  EXPECT_EQ(StringAbove("\U0010FFFF"), Value());
}

TEST(StringAbove, IsTextAboveEveryContinuation) {
  constexpr std::string_view kCharacters[] = {{"\0", 1}, "a",      "\x7F", "é",         "\u07FF",
                                              "\uD7FF",  "\uFFFF", "😀",   "\U0010FFFF"};
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    std::string prefix = "a";
    while (random() % 4 != 0) prefix += kCharacters[random() % std::size(kCharacters)];
    const std::string above = std::get<std::string>(StringAbove(prefix));
    ASSERT_TRUE(IsUtf8(above));
    ASSERT_GT(above, prefix + "\U0010FFFF\U0010FFFF");
  }
}

TEST(BytesAbove, CarriesPastTheHighestByte) {
  EXPECT_EQ(BytesAbove("a\x7F"), Text("a\x80"));
  EXPECT_EQ(BytesAbove("a\xFF\xFF"), Text("b"));
  EXPECT_EQ(BytesAbove("\xFF"), Value());
}

}  // namespace
}  // namespace tarn
