#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/test_failure.h"
#include "storage/stores.h"
#include "storage/test_store.h"

namespace tarn {
namespace {

class LocalStore : public testing::Test {
 protected:
  TempFolder folder;
  std::unique_ptr<ObjectStore> store = OpenLocalStore();
};

TEST_F(LocalStore, KeepsTheOldBytesWhenAWriteRunsOutOfRoom) {
  const std::string url = folder.url() + "/a";
  store->Put(url, "old");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{.rlim_cur = 1000, .rlim_max = before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto failed =
      FailsWith(ErrorCode::kStorage, url, [&] { store->Put(url, std::string(2000, 'x')); });
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(failed);
  EXPECT_EQ(store->Get(url), "old");
  EXPECT_EQ(store->List(folder.url(), "").size(), 1);
}

TEST_F(LocalStore, RefusesPathsThatCannotBeWritten) {
  store->Put(folder.url() + "/folder/file", "x");
  EXPECT_FAILS(kStorage, "Is a directory", store->Put(folder.url() + "/folder", ""));
  EXPECT_FAILS(kStorage, "Not a directory", store->Put(folder.url() + "/folder/file/a", ""));
  EXPECT_FAILS(kStorage, "too long", store->Put(folder.url() + "/" + std::string(5000, 'n'), ""));
  EXPECT_FAILS(kStorage, "", store->Get(folder.url() + std::string("/folder/file\0x", 14)));
  EXPECT_EQ(store->List(folder.url(), "").size(), 1);
}

TEST_F(LocalStore, ListsLinksAsTheirTargetsAndLeavesOutBrokenOnes) {
  store->Put(folder.url() + "/file", "12345");
  ASSERT_EQ(symlink("file", (folder.path() + "/link").c_str()), 0);
  ASSERT_EQ(symlink("nothing", (folder.path() + "/broken").c_str()), 0);
  ASSERT_EQ(symlink("loop", (folder.path() + "/loop").c_str()), 0);
  const std::vector<ObjectInfo> objects = store->List(folder.url(), "");
  ASSERT_EQ(objects.size(), 2);
  EXPECT_EQ(objects[1].name, "link");
  EXPECT_EQ(objects[1].size, 5);
}

TEST_F(LocalStore, DoesNotWaitOnANamedPipe) {
  ASSERT_EQ(mkfifo((folder.path() + "/pipe").c_str(), 0600), 0);
  std::string bytes(8, '\0');
  EXPECT_FAILS(kStorage, "pipe", store->ReadAt(folder.url() + "/pipe", 0, bytes));
}

}  // namespace
}  // namespace tarn
