#include "catalog/names.h"

#include "base/test_failure.h"
#include "catalog/settings.h"

namespace tarn::catalog {
namespace {

TEST(FoldName, IgnoresCaseInEveryScriptAndKeepsStrayBytes) {
  const struct {
    std::string_view name, want;
  } cases[] = {
      {"Sales_2", "sales_2"}, {"SÜD", "süd"}, {"ΟΔΌΣ", "οδόσ"},           {"οδός", "οδόσ"},
      {"表", "表"},           {"ß", "ß"},     {"A\xff\xc3", "a\xff\xc3"},
  };
  for (const auto& c : cases) EXPECT_EQ(FoldName(c.name), c.want);
}

TEST(RelationName, KeysTellLevelsApart) {
  const RelationName nested{{"main", {"a", "b"}}, "t"};
  EXPECT_EQ(nested.Key(), (RelationName{{"main", {"A", "B"}}, "T"}.Key()));
  for (const RelationName& other :
       {RelationName{{"main", {"a.b"}}, "t"}, RelationName{{"main", {"a"}}, "b.t"},
        RelationName{{"main", {"a"}}, "b\x1ft"}, RelationName{{"other", {"a", "b"}}, "t"}}) {
    EXPECT_NE(other.Key(), nested.Key()) << other.Text();
  }
}

TEST(RelationName, CheckRefusesWhatCouldNotBeAskedFor) {
  RelationName{{"main", std::vector<std::string>(8, "a/b.c d")}, std::string(255, 'x')}.Check();
  for (const std::string& name :
       std::vector<std::string>{"", "..", "a\x1f", std::string(256, 'x')}) {
    EXPECT_FAILS(kInvalidArgument, "cannot be a name", RelationName{{"main", {"n"}}, name}.Check());
    EXPECT_FAILS(kInvalidArgument, "cannot be a name", NamespaceName{"main", {name}}.Check());
  }
  EXPECT_FAILS(kInvalidArgument, "1 to 8 levels",
               NamespaceName{"main", std::vector<std::string>(9, "n")}.Check());
}

TEST(ParseMountSpec, FoldsTheNamesAndLeavesThePathItsOwnMarks) {
  const MountSpec mount = ParseMountSpec("Main.Sales=s3a://b/day=1.2/");
  EXPECT_EQ(std::tie(mount.catalog, mount.schema, mount.url),
            std::tuple("main", "sales", "s3://b/day=1.2"));
  for (const char* text : {"main.sales", "main=/a.b", "a.b.c=/d", ".b=/d"}) {
    EXPECT_FAILS(kInvalidArgument, "", ParseMountSpec(text)) << text;
  }
}

}  // namespace
}  // namespace tarn::catalog
