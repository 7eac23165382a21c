#include "derived/policy_folder.h"

#include <gtest/gtest.h>

#include <set>

#include "base/url.h"
#include "base/worker_pool.h"
#include "storage/test_store.h"

namespace tarn::derived {
namespace {

using Urls = std::set<std::string>;

// Snapshot n holds the files that `sources` gives for it. A copy's content is its source's name.
class PolicyFolderTest : public testing::Test {
 protected:
  PolicyFolderTest() {
    layout.columns.fields = {{1, "id", {.kind = TypeKind::kLong}}};
    source.schemas.emplace_back(iceberg::Schema{.columns = layout.columns});
    for (const int64_t id : {1, 2}) source.snapshots.emplace_back(iceberg::Snapshot{id});
    for (const char* name : {"a", "b", "c"}) disk->Put(Raw(name), "raw");
    Restart();
  }

  std::string Raw(std::string_view name) const {
    return fmt::format("{}/raw/{}", temp.url(), name);
  }
  void Restart() { folder.emplace(store, clock, temp.url() + "/p", temp.url() + "/index"); }

  std::vector<std::vector<CopyFile>> Make(std::span<const table::DataFile> files) {
    std::vector<std::vector<CopyFile>> parts;
    for (const table::DataFile& file : files) {
      parts.push_back({{JoinUrl(folder->copies().data_folder(), RandomUuid()), 1, 1}});
      store.Put(parts.back().front().url, BaseName(file.url));
      ++made;
    }
    return parts;
  }

  catalog::ViewPtr View(int64_t id) {
    const auto gather = [&](const iceberg::Snapshot&) {
      std::vector<table::DataFile> files;
      // So large that each takes a pass of its own.
      for (const std::string& name : sources.at(id)) files.push_back({Raw(name), 1 << 30});
      const auto make = [&](auto pass) { return Make(pass); };
      return SnapshotCopies{folder->copies().Cover(files, {layout, layout.columns}, make, {})};
    };
    return folder->MakeView(std::to_string(id), SanitisedMetadata(source, folder->location()),
                            {&id, 1}, gather);
  }

  // What a client finds by following the snapshot's manifest list.
  Urls Read(int64_t id) {
    Urls names;
    const std::string list =
        disk->Get(View(id)->metadata().FindSnapshot(id)->manifest_list).value();
    for (const iceberg::ManifestFile& manifest : iceberg::ParseManifestList(list)) {
      const iceberg::EntryBatch batch = ParseManifest(disk->Get(manifest.path).value(), manifest);
      for (const auto& entry : batch.entries) names.insert(disk->Get(entry.file_path).value());
    }
    return names;
  }

  std::multiset<std::string> Stored() {
    std::multiset<std::string> names;
    const std::string& data = folder->copies().data_folder();
    for (const auto& file : disk->List(data, ""))
      names.insert(*disk->Get(JoinUrl(data, file.name)));
    return names;
  }

  size_t Tidy() { return folder->Tidy({Raw("b"), Raw("c")}, kHourMs, {}); }

  const std::map<int64_t, Urls> sources = {{1, {"a", "b"}}, {2, {"b", "c"}}};
  const std::multiset<std::string> newest = {"b", "c"};
  TempFolder temp;
  std::unique_ptr<ObjectStore> disk = OpenStorage();
  FaultyStore store{*disk};
  SkippingClock clock;
  table::Layout layout;
  iceberg::TableMetadata source;
  std::optional<PolicyFolder> folder;
  int made = 0;
};

TEST_F(PolicyFolderTest, CopiesEachFileOnceEvenOverARestart) {
  EXPECT_EQ(Read(1), sources.at(1));
  Restart();
  EXPECT_EQ(Read(2), sources.at(2));
  EXPECT_EQ(Read(1), sources.at(1));
  EXPECT_EQ(made, 3);
}

TEST_F(PolicyFolderTest, KeepsAnOlderSnapshotsCopiesUntilTheyHaveLainIdle) {
  Read(1);
  for (const size_t deleted : {0, 1}) {
    clock.Skip(31 * kMinuteMs);
    Read(2);
    EXPECT_EQ(Tidy(), deleted);
  }
  EXPECT_EQ(Stored(), newest);
  EXPECT_EQ(folder->FindView("1"), nullptr);
  EXPECT_EQ(Read(1), sources.at(1));
}

TEST_F(PolicyFolderTest, MakesAgainWhatWasLostOrDamaged) {
  Read(1);
  const std::string index = temp.url() + "/index";
  disk->Put(JoinUrl(index, disk->List(index, "").front().name), "\xff");
  disk->Delete(folder->copies().List().front()->files.front().url);
  Restart();
  EXPECT_EQ(Read(1), sources.at(1));
}

TEST_F(PolicyFolderTest, RecoversFromAFaultAtAnyCall) {
  const auto work = [&] {
    View(1);
    View(2);
    disk->Delete(Raw("a"));
    Tidy();
  };
  for (const Fault fault : {Fault::kBefore, Fault::kAfter, Fault::kCrash}) {
    for (int64_t call = 0, failed = 1; failed != 0; ++call) {
      folder->Clear({});
      Restart();
      disk->Put(Raw("a"), "raw");
      store.FailAt(call, fault);
      failed = Attempt(work) ? 1 : 0;
      store.Heal();
      if (fault == Fault::kCrash) Restart();
      disk->Delete(Raw("a"));
      ASSERT_EQ(Read(2), sources.at(2)) << call;
      Tidy();
      ASSERT_EQ(Stored(), newest) << call;
      ASSERT_EQ(Read(2), sources.at(2)) << call;
    }
  }
}

}  // namespace
}  // namespace tarn::derived
