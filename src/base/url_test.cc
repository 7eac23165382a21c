#include "base/url.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace tarn {
namespace {

TEST(NormalizeUrl, GivesOneSpellingForEachPlace) {
  const struct {
    std::string_view text, want;
  } cases[] = {
      {"/a/b", "file:///a/b"},
      {"file:/a/b/", "file:///a/b"},
      {"file:///a//./b", "file:///a/b"},
      {"FILE://localhost/a/c/../b", "file:///a/b"},
      {"/a%20b/c:/d", "file:///a%20b/c:/d"},
      {"s3a://bucket/Key/", "s3://bucket/Key"},
      {"abfs://c@a.dfs.core.windows.net/t/", "abfss://c@a.dfs.core.windows.net/t"},
      {"S3://bucket", "s3://bucket"},
  };
  for (const auto& c : cases) EXPECT_EQ(NormalizeUrl(c.text), c.want) << c.text;
}

TEST(NormalizeUrl, RefusesWhatNamesNoPlace) {
  for (const std::string_view text : {"", "s3:///key", "s3:/bucket", "s3://", "file://host/a"}) {
    EXPECT_THROW(NormalizeUrl(text), Error) << text;
  }
}

TEST(PercentDecode, DecodesOnceAndKeepsTheRest) {
  EXPECT_EQ(PercentDecode("a%253Ab+c%20%C3%A9"), "a%3Ab+c é");
  EXPECT_EQ(PercentDecode("100%/%zz%4"), "100%/%zz%4");
}

TEST(IsWithin, NeedsAWholePathPartAndNoClimbing) {
  EXPECT_TRUE(IsWithin("s3://b/t", "s3://b/t"));
  EXPECT_TRUE(IsWithin("s3://b/t/..a", "s3://b/t"));
  EXPECT_FALSE(IsWithin("s3://b/t2/a", "s3://b/t"));
  EXPECT_FALSE(IsWithin("s3://b/t/../u/a", "s3://b/t"));
  EXPECT_FALSE(IsWithin("s3://b/t/..", "s3://b/t"));
}

}  // namespace
}  // namespace tarn
