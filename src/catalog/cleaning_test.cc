#include "catalog/cleaning.h"

#include <atomic>
#include <filesystem>
#include <thread>

#include "catalog/test_files.h"
#include "maintain/expiry.h"

namespace tarn::catalog {
namespace {

using table::Format;

class CleaningTest : public FilesTest, public testing::WithParamInterface<Format> {
 protected:
  void CreateLoosely() {
    Create(GetParam(), {{std::string(maintain::kShortRetentionProperty), "true"}});
  }

  maintain::Vacuumed Clean(maintain::VacuumOptions options = {}) {
    return Vacuum(*catalog_, caller_, name_, std::move(options));
  }

  maintain::Vacuumed CleanAll() {
    clock_.Skip(kSecondMs);
    return Clean({.retention_ms = 0});
  }

  static Kind RelationKind() { return GetParam() == Format::kDelta ? Kind::kDelta : Kind::kTable; }
  bool Exists(const std::string& url) { return disk_->Stat(url).has_value(); }
};

INSTANTIATE_TEST_SUITE_P(Formats, CleaningTest, testing::Values(Format::kDelta, Format::kIceberg));

TEST_P(CleaningTest, AFileGoesSevenDaysAfterItsRemovalAndAnOrphanAfterItsWriting) {
  Create(GetParam());
  const int64_t first = Append(1);
  const std::string removed = File(1).url;
  const std::string orphan = Write(2).url;
  clock_.Skip(6 * kDayMs);
  Remove(1);
  Append(3);
  EXPECT_TRUE(Clean().files.empty());
  clock_.Skip(2 * kDayMs);
  Clean();
  EXPECT_FALSE(Exists(orphan));
  EXPECT_EQ(Live({.version = first}), Numbers{1});
  clock_.Skip(6 * kDayMs);
  EXPECT_TRUE(EstimateCleaning(*catalog_, caller_, name_).vacuum_may_help);
  EXPECT_FALSE(Clean({.dry_run = true}).files.empty());
  EXPECT_TRUE(Exists(removed));
  Clean();
  EXPECT_FALSE(Exists(removed));
  EXPECT_EQ(Live(), Numbers{3});
}

TEST_P(CleaningTest, AWriteInFlightSurvivesARetentionOfZero) {
  CreateLoosely();
  Append(1);
  const table::SnapshotPtr base = table_->Load();
  const table::Change in_flight{.added = {Write(2)}};
  const std::string removed = File(1).url;
  Remove(1);
  CleanAll();
  EXPECT_FALSE(Exists(removed));
  table_->Commit(*base, in_flight);
  EXPECT_EQ(Live(), Numbers{2});
}

TEST_P(CleaningTest, NoFailureOfStorageCostsALiveFile) {
  CreateLoosely();
  Append(1);
  Append(2);
  const std::string removed = File(2).url;
  Remove(2);
  clock_.Skip(2 * kDayMs);
  int64_t call = 0;
  for (bool failed = true; failed; ++call) {
    store_.FailAt(call, call % 2 == 0 ? Fault::kBefore : Fault::kCrash);
    failed = Attempt([&] { CleanAll(); }).has_value();
    store_.Heal();
    ASSERT_EQ(Live(), Numbers{1});
  }
  EXPECT_GT(call, 5);
  EXPECT_FALSE(Exists(removed));
}

// The file comes back just before each of the vacuum's calls in turn, until it is too late.
TEST_P(CleaningTest, ACommitThatRacesTheVacuumKeepsItsFiles) {
  int64_t moment = 0;
  for (bool in_time = true; in_time; ++moment) {
    CreateLoosely();
    Append(1);
    const table::NewFile old = Write(2);
    clock_.Skip(2 * kDayMs);
    std::atomic<int64_t> lists = 0;
    in_time = false;
    store_.before_call = [&](std::string_view method, std::string_view url) {
      if (method != "List" || !IsWithin(url, ParentUrl(old.url)) || url.ends_with("_delta_log") ||
          url.find("_iceberg") != std::string_view::npos || lists++ != moment) {
        return;
      }
      in_time = true;
      Commit({.added = {old}});
    };
    CleanAll();
    store_.before_call = nullptr;
    EXPECT_EQ(Live(), (in_time ? Numbers{1, 2} : Numbers{1}));
    EXPECT_EQ(Exists(old.url), in_time);
  }
  EXPECT_GT(moment, 1);
}

TEST_P(CleaningTest, ARestoreThatRacesTheVacuumSucceedsWholeOrFails) {
  CreateLoosely();
  for (int64_t round = 1; round <= 10; ++round) {
    const int64_t version = Append(round);
    Remove(round);
    std::jthread restorer([&] {
      std::this_thread::sleep_for(std::chrono::microseconds(500 * round));
      Caller caller{.principal = {.id = "admin", .name = "admin", .is_admin = true}};
      Attempt([&] { OpenTable(*catalog_, caller, name_)->Restore({.version = version}, ""); });
    });
    CleanAll();
    restorer.join();
    for (const int64_t number : Live()) Remove(number);
  }
}

TEST_P(CleaningTest, LinksHiddenFoldersAndOtherTablesAreLeftAlone) {
  CreateLoosely();
  table::NewFile linked = Write(1);
  const std::string target = std::exchange(linked.url, JoinUrl(ParentUrl(linked.url), "1-link"));
  std::filesystem::create_symlink(SplitUrl(target).path, SplitUrl(linked.url).path);
  Commit({.added = {linked}});
  std::vector<std::string> kept = {target, folder_.url() + "/elsewhere/file"};
  for (const char* path : {"_checkpoints/0", "inner/_delta_log/0.json", "inner/file"}) {
    kept.push_back(JoinUrl(Location(), path));
  }
  for (const std::string& url : kept) disk_->Put(url, "x");
  std::filesystem::create_symlink(folder_.path() + "/elsewhere",
                                  SplitUrl(Location() + "/out").path);
  const std::string orphan = JoinUrl(Location(), "_part=1/file");
  const std::string checksum = JoinUrl(Location(), "_part=1/.file.crc");
  for (const std::string& url : {orphan, checksum}) disk_->Put(url, "x");
  clock_.Skip(2 * kDayMs);
  CleanAll();
  for (const std::string& url : kept) EXPECT_TRUE(Exists(url)) << url;
  EXPECT_FALSE(Exists(orphan) || Exists(checksum));
}

TEST_P(CleaningTest, ADroppedManagedTableIsDeletedAfterSevenDays) {
  Create(GetParam());
  Append(1);
  const std::string file = File(1).url;
  const std::string location = Location();
  catalog_->relations().Drop(caller_, RelationKind(), name_, Removal::kPurgeIfManaged);
  clock_.Skip(kRecoveryMs - kHourMs);
  catalog_->Expire();
  EXPECT_TRUE(Exists(file));
  clock_.Skip(kHourMs);
  catalog_->Expire();
  EXPECT_TRUE(disk_->List(location, "").empty());
}

TEST_P(CleaningTest, ADroppedManagedTableStaysForAsLongAsACloneNamesItsFiles) {
  Create(GetParam());
  const table::NewFile shared = Write(1);
  Commit({.added = {shared}});
  const RelationName source = name_;
  Create(Format::kDelta);
  Commit({.added = {shared}});
  catalog_->relations().Drop(caller_, RelationKind(), source, Removal::kPurgeIfManaged);
  clock_.Skip(kRecoveryMs);
  catalog_->Expire();
  EXPECT_TRUE(Exists(shared.url));

  catalog_->relations().Drop(caller_, Kind::kDelta, name_, Removal::kPurgeIfManaged);
  clock_.Skip(kHourMs);
  catalog_->Expire();
  EXPECT_TRUE(Exists(shared.url)) << "the clone is recoverable";
  for (const int64_t ms : {kRecoveryMs, kHourMs}) {
    clock_.Skip(ms);
    catalog_->Expire();
  }
  EXPECT_FALSE(Exists(shared.url));
}

TEST_P(CleaningTest, ADroppedExternalTableIsNeverDeleted) {
  table_ = OpenNewTable(*catalog_, caller_, {name_.space, "outside"},
                        {.format = GetParam(), .location = settings_.storage + "/outside"});
  table_->Commit(*table_->Draft(Defined({})), {.operation = table::Operation::kCreate});
  Append(1);
  const std::string file = File(1).url;
  catalog_->relations().Drop(caller_, RelationKind(), {name_.space, "outside"},
                             Removal::kPurgeIfManaged);
  clock_.Skip(10 * kRecoveryMs);
  catalog_->Expire();
  EXPECT_TRUE(Exists(file));
}

}  // namespace
}  // namespace tarn::catalog
