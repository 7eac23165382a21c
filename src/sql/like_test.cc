#include "sql/like.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <regex>

namespace tarn::sql {
namespace {

std::string TextOf(const std::string& alphabet) {
  return *rc::gen::container<std::string>(rc::gen::elementOf(alphabet));
}

RC_GTEST_PROP(LikePattern, AgreesWithARegularExpression, ()) {
  const std::string pattern = TextOf("aB*.|").substr(0, 6);
  const std::string name = (TextOf("Ab") + 'b').substr(0, 4);  // no name is empty
  const std::regex expression(std::regex_replace(pattern, std::regex("\\*"), ".*"),
                              std::regex::icase);
  RC_ASSERT(LikePattern(pattern).Matches(name) == std::regex_match(name, expression));
}

TEST(LikePattern, CountsCharactersAndNeverBacktracksFar) {
  EXPECT_TRUE(LikePattern("É.é").Matches("é日É"));
  std::string stars;
  for (int i = 0; i < 200; ++i) stars += "*a";
  EXPECT_FALSE(LikePattern(stars + "b").Matches(std::string(255, 'a')));
}

}  // namespace
}  // namespace tarn::sql
