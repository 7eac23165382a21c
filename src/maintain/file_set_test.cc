#include "maintain/file_set.h"

#include <gtest/gtest.h>

#include "storage/test_store.h"

namespace tarn::maintain {
namespace {

void ExpectSame(const std::string& table, std::initializer_list<std::string> spellings) {
  for (const std::string& spelling : spellings) {
    FileSet files(table);
    files.AddWithTargets(spelling);
    EXPECT_TRUE(files.Has(table + "/a b/f")) << spelling;
    EXPECT_FALSE(files.Has(table + "/a b/g") || files.Has(table + "/a/f")) << spelling;
  }
}

TEST(FileSet, KnowsAnObjectByAnySpelling) {
  ExpectSame("s3://b/t", {"s3a://b/t/a b/f", "S3N://b/t/a%20b/f", "s3://b//t/./a b//f", "a b/f",
                          "s3://alias/t/a%2520b/f", "/t/x/../a b/f"});
}

TEST(FileSet, KnowsALocalFileByAnySpelling) {
  const TempFolder folder;
  const std::string table = folder.path() + "/t";
  std::filesystem::create_directories(table + "/a b");
  std::filesystem::create_symlink(table, folder.path() + "/a link");
  std::filesystem::create_symlink("t/a b/f", folder.path() + "/near");
  std::filesystem::create_symlink("near", folder.path() + "/far");
  ExpectSame(
      "file://" + table,
      {"file:" + table + "/a b/f", "file://localhost" + table + "/a%20b/f", table + "//a b/f",
       folder.url() + "/a link/a b/f", folder.url() + "/a%20link/a%20b/f", folder.url() + "/far"});
}

}  // namespace
}  // namespace tarn::maintain
