// What every store must do, on local disk and on an emulator of each cloud.
#include "storage/object_store.h"

#include <algorithm>
#include <atomic>

#include "base/clock.h"
#include "base/ids.h"
#include "base/parallel.h"
#include "base/test_failure.h"
#include "base/url.h"
#include "storage/test_servers.h"
#include "storage/test_store.h"

namespace tarn {
namespace {

using Names = std::vector<std::string>;

class AnyStore : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const auto cloud = std::ranges::find(TestClouds(), GetParam(), &TestCloud::name);
    const bool local = cloud == TestClouds().end();
    store = local ? OpenLocalStore() : cloud->StoreAt(cloud->port());
    root = local ? folder_.url() : JoinUrl(cloud->bucket, RandomUuid());
  }

  std::string Url(std::string_view name) const { return JoinUrl(root, name); }

  // A folder's name ends in a slash.
  Names List(std::string_view folder, std::string_view after = "") const {
    Names names;
    for (const ObjectInfo& object : store->List(folder, after)) {
      names.push_back(object.name + (object.is_folder ? "/" : ""));
    }
    return names;
  }

  std::optional<std::string> Read(std::string_view name, int64_t offset, size_t length) const {
    std::string bytes(length, '?');
    const std::optional<size_t> count = store->ReadAt(Url(name), offset, bytes);
    return count ? std::optional(bytes.substr(0, *count)) : std::nullopt;
  }

  std::unique_ptr<ObjectStore> store;
  std::string root;

 private:
  TempFolder folder_;
};

INSTANTIATE_TEST_SUITE_P(Storage, AnyStore, testing::Values("disk", "minio", "azurite", "fakegcs"),
                         [](const auto& info) { return info.param; });

TEST_P(AnyStore, GivesBackWhatWasPut) {
  const std::string error_page = "<?xml version=\"1.0\"?><Error><Code>NoSuchKey</Code></Error>";
  for (const std::string& bytes :
       {std::string("a\0b", 3), std::string(), error_page, RandomBytes(300'000)}) {
    store->Put(Url("new/folders/a"), bytes);
    EXPECT_EQ(store->Get(Url("new/folders/a")), bytes);
  }
  EXPECT_EQ(List(Url("new/folders")), Names{"a"});
}

TEST_P(AnyStore, TakesFoldersAndWhatIsBeneathAFileForAbsent) {
  store->Put(Url("folder/file"), "x");
  for (const char* name :
       {"nothing", "no/such/file", "folder", "folder/file/beneath", "folder/fil"}) {
    EXPECT_EQ(store->Get(Url(name)), std::nullopt) << name;
    EXPECT_EQ(store->Stat(Url(name)), std::nullopt) << name;
    EXPECT_EQ(Read(name, 0, 1), std::nullopt) << name;
    store->Delete(Url(name));
  }
  EXPECT_EQ(List(Url("nothing")), Names{});
  EXPECT_EQ(List(Url("folder/file")), Names{});
  EXPECT_EQ(store->Get(Url("folder/file")), "x");
  store->Delete(Url("folder/file"));
  EXPECT_EQ(store->Get(Url("folder/file")), std::nullopt);
}

TEST_P(AnyStore, ReadsRangesUpToTheEnd) {
  store->Put(Url("digits"), "0123456789");
  store->Put(Url("empty"), "");
  EXPECT_EQ(Read("digits", 0, 10), "0123456789");
  EXPECT_EQ(Read("digits", 3, 4), "3456");
  EXPECT_EQ(Read("digits", 8, 100), "89");
  EXPECT_EQ(Read("digits", 10, 1), "");
  EXPECT_EQ(Read("digits", int64_t{1} << 40, 1), "");
  EXPECT_EQ(Read("digits", 3, 0), "");
  EXPECT_EQ(Read("empty", 0, 5), "");
  EXPECT_FAILS(kStorage, "digits", Read("digits", -2, 1));
}

TEST_P(AnyStore, DescribesAnObjectAlikeInStatAndList) {
  std::vector<std::string> tags;
  for (const char* bytes : {"one", "two", "six"}) {
    store->Put(Url("a"), bytes);
    const ObjectInfo object = store->Stat(Url("a")).value();
    EXPECT_EQ(object.name, "a");
    EXPECT_EQ(object.size, 3);
    EXPECT_LT(std::abs(object.modified_ms - SystemClock().NowMs()), kMinuteMs);
    EXPECT_TRUE(store->List(root, "") == std::vector{object});
    EXPECT_EQ(std::ranges::count(tags, object.tag), 0);
    tags.push_back(object.tag);
  }
}

TEST_P(AnyStore, ListsByNameAfterAName) {
  // As keys, "a-b" and "a.b" come before "a/".
  for (const char* name : {"b", "a/x", "a/y/z", "a.b", "a-b", "B", "é", "a0"})
    store->Put(Url(name), "");
  store->Put(root + "/a2/x", "");
  EXPECT_EQ(List(root), (Names{"B", "a/", "a-b", "a.b", "a0", "a2/", "b", "é"}));
  EXPECT_EQ(List(root, "a"), (Names{"a-b", "a.b", "a0", "a2/", "b", "é"}));
  EXPECT_EQ(List(root, "a-b"), (Names{"a.b", "a0", "a2/", "b", "é"}));
  EXPECT_EQ(List(root, "a1"), (Names{"a2/", "b", "é"}));
  EXPECT_EQ(List(root, "é"), Names{});
  EXPECT_EQ(List(Url("a")), (Names{"x", "y/"}));
}

TEST_P(AnyStore, ListsMoreThanAPage) {
  Names names;
  for (int i = 0; i < 1010; ++i) names.push_back(fmt::format("{:020}.json", i));
  ParallelFor(names.size(), 8, [&](size_t i, size_t) { store->Put(Url(names[i]), ""); });
  EXPECT_EQ(List(root), names);
  EXPECT_EQ(List(root, names[4]), Names(names.begin() + 5, names.end()));
}

TEST_P(AnyStore, TakesOddNamesLiterally) {
  Names names = {"a b",     "a+b",       "a%20b",   "a%2Fb",  "100%",
                 "a?b=c&d", "a#b",       "a=b:c",   "<&'\">", "[{(|^`)}]",
                 "a;b,c",   "~!$@*",     "é日本😀", " edge ", "..a",
                 "a.",      "tab\there", "a\x01",   "a\nb",   std::string(255, 'n')};
  if (GetParam() == "azurite") std::erase(names, "a\x01");  // it cannot list what XML cannot carry
  std::ranges::sort(names);
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    const std::string folder = Url(name);
    const std::string url = JoinUrl(folder, name);
    EXPECT_EQ(store->PutIfAbsent(url, name), PutOutcome::kCreated);
    EXPECT_EQ(store->Get(url), name);
    EXPECT_EQ(store->Stat(url).value_or(ObjectInfo()).name, name);
    EXPECT_EQ(List(folder), Names{name});
    EXPECT_EQ(List(folder, name), Names{});
  }
  Names folders = List(root);
  for (std::string& folder : folders) folder.pop_back();
  EXPECT_EQ(folders, names);
  for (const std::string& name : names) {
    store->Delete(JoinUrl(Url(name), name));
    EXPECT_EQ(List(Url(name)), Names{}) << name;
  }
}

TEST_P(AnyStore, LetsOneRacerCreateAnObject) {
  constexpr size_t kRacers = 8;
  for (int round = 0; round < 15; ++round) {
    const std::string url = Url(fmt::format("{}/v1", round));
    std::atomic<int> winners = 0;
    std::atomic<size_t> winner = 0;
    ParallelFor(kRacers, kRacers, [&](size_t racer, size_t) {
      if (store->PutIfAbsent(url, std::to_string(racer)) != PutOutcome::kCreated) return;
      ++winners;
      winner = racer;
    });
    ASSERT_EQ(winners, 1);
    EXPECT_EQ(store->Get(url), std::to_string(winner));
    EXPECT_EQ(List(ParentUrl(url)), Names{"v1"});
  }
}

TEST_P(AnyStore, LosesNoRacingUpdate) {
  ParallelFor(40, 4, [&](size_t, size_t) {
    store->Update(Url("new/count"), [](const std::optional<std::string>& old) {
      return std::to_string(std::stoi(old.value_or("0")) + 1);
    });
  });
  EXPECT_EQ(store->Get(Url("new/count")), "40");
}

TEST_P(AnyStore, LeavesAloneWhatAnUpdateDeclines) {
  const auto decline = [](const std::optional<std::string>&) { return std::nullopt; };
  store->Update(Url("a"), decline);
  EXPECT_EQ(store->Get(Url("a")), std::nullopt);
  store->Put(Url("a"), "kept");
  const std::optional<ObjectInfo> before = store->Stat(Url("a"));
  store->Update(Url("a"), decline);
  EXPECT_TRUE(store->Stat(Url("a")) == before);
}

TEST_P(AnyStore, NeverShowsHalfAWrite) {
  const auto filled = [](size_t i) { return std::string(100'000 + i, static_cast<char>('a' + i)); };
  store->Put(Url("a"), filled(0));
  ParallelFor(48, 4, [&](size_t i, size_t) {
    if (i % 3 == 0) return store->Put(Url("a"), filled(i / 3));
    const std::string bytes = store->Get(Url("a")).value();
    EXPECT_TRUE(bytes == filled(bytes.at(0) - 'a'));
  });
}

TEST_P(AnyStore, ShowsAnUploadOnlyOnceCommitted) {
  // The longest takes three parts in a cloud.
  for (const size_t size : {size_t{0}, size_t{10}, (size_t{32} << 20) + 1}) {
    const std::string bytes = RandomBytes(size);
    const std::string url = Url(std::to_string(size));
    const std::unique_ptr<Upload> upload = store->StartUpload(url);
    upload->Append(std::string_view(bytes).substr(0, size / 3));
    upload->Append(std::string_view(bytes).substr(size / 3));
    EXPECT_EQ(store->Stat(url), std::nullopt);
    upload->Commit();
    EXPECT_TRUE(store->Get(url) == bytes) << size;
  }
}

TEST_P(AnyStore, LeavesNothingOfADroppedUpload) {
  store->Put(Url("a"), "old");
  for (const size_t size : {size_t{10}, size_t{17} << 20}) {
    store->StartUpload(Url("a"))->Append(std::string(size, 'x'));
  }
  EXPECT_EQ(List(root), Names{"a"});
  EXPECT_EQ(store->Get(Url("a")), "old");
}

TEST(OpenStorage, RefusesUnknownSchemes) {
  EXPECT_FAILS(kUnsupported, "dbfs://a/b", OpenStorage()->Get("dbfs://a/b"));
}

}  // namespace
}  // namespace tarn
