#include <gmock/gmock.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "base/test_failure.h"
#include "base/url.h"
#include "delta/discovery.h"
#include "iceberg/manifest.h"
#include "publish/retention.h"
#include "publish/test_table.h"
#include "storage/forwarding_store.h"

namespace tarn::publish {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<int64_t> Versions(const Publication& publication) {
  std::vector<int64_t> versions;
  for (const auto& snapshot : publication.metadata.snapshots) {
    versions.push_back(ParseInteger(snapshot->summary.at("delta-version")).value());
  }
  return versions;
}

TEST(Publisher, EverySnapshotOfARandomWalkHasItsVersionsRows) {
  const SystemClock clock;
  for (int seed = 0; seed < 4; ++seed) {
    std::mt19937 random(seed);
    TestTable table;
    const Options options{.table = table.url(), .format_version = 2 + (seed % 2), .history = true};
    std::optional<Publisher> publisher;
    for (int step = 0; step < 50; ++step) {
      table.CommitAtRandom(random);
      if (!publisher || random() % 5 == 0) publisher.emplace(table.store(), clock, options);
      if (random() % 2 == 0) publisher->Sync();
    }
    const auto publication = publisher->Sync();
    EXPECT_EQ(Versions(*publication).size(), 51) << seed;
    EXPECT_EQ(publication->data_files, std::ssize(table.LiveFiles())) << seed;
    EXPECT_TRUE(table.IsShownBy(publication->metadata_location)) << seed;
  }
}

class PublisherTest : public testing::Test {
 protected:
  void Append() {
    table_.Add();
    table_.Commit();
  }

  std::shared_ptr<const Publication> SyncAndTidy() {
    publisher_.Sync();
    publisher_.Tidy();
    return publisher_.Last();
  }

  TestTable table_{R"("tarn.maxSnapshots":"5")"};
  FaultyStore store_{table_.store()};
  SkippingClock clock_;
  Publisher publisher_{store_, clock_, {.table = table_.url()}};
};

TEST_F(PublisherTest, AnIdleTableCostsTwoRequestsAndChangesNothing) {
  Append();
  const auto first = publisher_.Sync();
  const int64_t before = store_.calls();
  EXPECT_FALSE(publisher_.FindBacklog(/*check_output=*/false));
  EXPECT_EQ(store_.calls() - before, 2);
  EXPECT_EQ(publisher_.Sync(), first);
  Append();
  EXPECT_TRUE(publisher_.FindBacklog(/*check_output=*/false).value().since_ms);
}

TEST_F(PublisherTest, MetadataStaysBounded) {
  for (int commit = 0; commit < 150; ++commit) {
    Append();
    publisher_.Sync();
  }
  const auto last = SyncAndTidy();
  EXPECT_THAT(Versions(*last), ElementsAre(146, 147, 148, 149, 150));
  const std::string list =
      table_.store().Get(last->metadata.snapshots.back()->manifest_list).value();
  EXPECT_LT(iceberg::ParseManifestList(list).size(), 24);
  EXPECT_EQ(table_.ListOutput("metadata").size(), 101);

  const size_t files = table_.ListOutput("manifests").size();
  clock_.Skip(59 * kMinuteMs);
  publisher_.Tidy();
  EXPECT_EQ(table_.ListOutput("manifests").size(), files) << "a running reader may need them";
  clock_.Skip(16 * kMinuteMs);
  EXPECT_GT(publisher_.Tidy(), clock_.NowMs() + kDayMs);
  EXPECT_LT(table_.ListOutput("manifests").size(), 35);
  EXPECT_TRUE(table_.HasReadableView());
}

TEST_F(PublisherTest, SnapshotsExpireBeforeVacuumMayBreakThem) {
  Append();
  publisher_.Sync();
  table_.Remove(table_.LiveFiles()[0]);
  table_.Commit();
  clock_.Skip(6 * kDayMs);
  EXPECT_THAT(Versions(*SyncAndTidy()), ElementsAre(1, 2));
  clock_.Skip(kDayMs - kMinuteMs);
  EXPECT_THAT(Versions(*SyncAndTidy()), ElementsAre(2));
}

TEST_F(PublisherTest, ACopyLivesAsLongAsItsSource) {
  const std::string name = table_.Add(TestTable::Kind::kNeedsCopy);
  table_.Commit();
  EXPECT_EQ(SyncAndTidy()->copied_files, 1);
  table_.Remove(name);
  table_.Commit();
  EXPECT_EQ(SyncAndTidy()->copied_files, 0);
  EXPECT_TRUE(table_.HasReadableView());
  table_.Vacuum();
  clock_.Skip(kMinuteMs);
  SyncAndTidy();
  EXPECT_THAT(table_.ListOutput("data"), IsEmpty());
}

TEST_F(PublisherTest, HalfOfACopyThatAKillLeftIsDeleted) {
  table_.store().Put(table_.url() + "/_iceberg/tarn.json", R"({"format":1})");
  table_.store().Put(table_.url() + "/_iceberg/data/.tarn-1.tmp", "rows");
  publisher_.Sync();
  EXPECT_TRUE(publisher_.Tidy());
  clock_.Skip(2 * kHourMs);
  publisher_.Tidy();
  EXPECT_THAT(table_.ListOutput("data"), IsEmpty());
}

TEST_F(PublisherTest, ARecreatedTableIsANewOne) {
  table_.Add(TestTable::Kind::kNeedsCopy);
  table_.Commit();
  const auto before = SyncAndTidy();
  table_.Recreate();
  Append();
  EXPECT_TRUE(publisher_.FindBacklog(/*check_output=*/false));
  const auto after = publisher_.Sync();
  publisher_.Tidy();
  EXPECT_NE(after->metadata.table_uuid, before->metadata.table_uuid);
  EXPECT_THAT(after->warnings, ElementsAre(HasSubstr("re-created")));
  EXPECT_TRUE(table_.HasReadableView());
  EXPECT_THAT(table_.ListOutput("data"), IsEmpty());
}

TEST_F(PublisherTest, ABadVersionHoldsUpNoOther) {
  static constexpr std::string_view kProtocol =
      R"({{"protocol":{{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["{}"]}}}})";
  publisher_.Sync();
  Append();
  table_.AddLine(fmt::format(kProtocol, "teleportation"));
  table_.Commit();
  EXPECT_FAILS(kUnsupported, "teleportation", publisher_.Sync());
  EXPECT_EQ(table_.HintedVersion(), 1);
  table_.AddLine(fmt::format(kProtocol, "deletionVectors"));
  Append();
  const auto after = publisher_.Sync();
  EXPECT_THAT(Versions(*after), ElementsAre(0, 1, 3));
  EXPECT_THAT(after->warnings, Contains(HasSubstr("teleportation")));
  EXPECT_EQ(after->metadata.snapshot_log.size(), 1) << "version 2's time must not give version 1";
}

TEST_F(PublisherTest, AVacuumBetweenSyncsLeavesEveryVersionThatCanBeReadAndNoOther) {
  Append();
  publisher_.Sync();
  for (int overwrite = 0; overwrite < 2; ++overwrite) {
    table_.Remove(table_.LiveFiles()[0]);
    Append();
  }
  table_.Vacuum();
  Append();
  const auto after = publisher_.Sync();
  EXPECT_THAT(Versions(*after), ElementsAre(3, 4));
  EXPECT_THAT(after->warnings, ElementsAre(HasSubstr("versions 2 to 2 have no snapshot")));
  EXPECT_TRUE(table_.HasReadableView());
}

TEST_F(PublisherTest, HistoryHasTheFormatThatTheHeadNeeds) {
  Append();
  table_.AddColumn("variant");
  table_.Commit();
  const auto all = Publisher(store_, clock_, {.table = table_.url(), .history = true}).Sync();
  EXPECT_EQ(all->metadata.format_version, 3);
  EXPECT_THAT(Versions(*all), ElementsAre(0, 1, 2));
}

TEST_F(PublisherTest, TheRoomThatHistoryTakesIsGivenBack) {
  for (int commit = 0; commit < 8; ++commit) Append();
  const auto all = Publisher(store_, clock_, {.table = table_.url(), .history = true}).Sync();
  EXPECT_EQ(Versions(*all).size(), 9);
  const View view{.metadata = all->metadata, .history_ms = 0, .history_snapshots = 9};
  EXPECT_EQ(SnapshotRoom(view, 6 * kDayMs), 9);
  EXPECT_EQ(SnapshotRoom(view, 7 * kDayMs), 5);
}

TEST_F(PublisherTest, CopiesThatAreAboutToGoDoNotCountAgainstTheLimit) {
  const std::string name = table_.Add(TestTable::Kind::kNeedsCopy);
  table_.Commit();
  const int64_t limit = publisher_.Sync()->copied_bytes * 3 / 2;
  Publisher limited(store_, clock_, {.table = table_.url(), .copy_limit = limit});
  table_.Remove(name);
  table_.Add(TestTable::Kind::kNeedsCopy);
  table_.Commit();
  EXPECT_FAILS(kLimitExceeded, "--copy-limit", limited.Sync());
  table_.Vacuum();
  EXPECT_EQ(limited.Sync()->copied_files, 1);
  limited.Tidy();
  table_.Recreate();
  table_.Add(TestTable::Kind::kNeedsCopy);
  table_.Commit();
  EXPECT_EQ(limited.Sync()->copied_files, 1);
}

TEST_F(PublisherTest, ACommitThatChangesTheTablesIdKeepsEarlierSnapshotsCopies) {
  const std::string name = table_.Add(TestTable::Kind::kNeedsCopy);
  table_.Commit();
  publisher_.Sync();
  table_.Remove(name);
  table_.ChangeId();
  table_.Commit();
  EXPECT_THAT(Versions(*publisher_.Sync()), ElementsAre(1, 2));
  Publisher(store_, clock_, {.table = table_.url()}).Tidy();
  EXPECT_TRUE(table_.HasReadableView());
}

TEST_F(PublisherTest, AFileThatIsAddedAgainIsReadAgainAndKeepsItsRowIds) {
  Publisher publisher(store_, clock_, {.table = table_.url(), .format_version = 3});
  const std::string name = table_.Add();
  table_.Commit();
  publisher.Sync();
  table_.DeleteRow(name, 1);
  table_.Commit();
  table_.Restore(1);
  table_.Commit();
  table_.AddAgain(name);
  table_.Commit();
  const auto after = publisher.Sync();
  EXPECT_EQ(after->metadata.snapshots.back()->summary.at("added-data-files"), "1");
  EXPECT_EQ(after->metadata.next_row_id, 3);
  EXPECT_TRUE(table_.HasReadableView());
}

// As an object store, on which a request takes long enough for another thread to begin one.
class DistantStore final : public ForwardingStore {
 public:
  using ForwardingStore::ForwardingStore;

  size_t RequestsPerCore(std::string_view) override { return 4; }
  void Stage(std::string_view url, std::string_view bytes) override {
    if (url.find("/deletes/") != std::string_view::npos) {
      std::unique_lock lock(mutex_);
      most_at_once = std::max(most_at_once, ++waiting_);
      arrived_.notify_all();
      arrived_.wait_for(lock, std::chrono::seconds(5), [&] { return most_at_once == 4; });
      --waiting_;
    }
    ForwardingStore::Stage(url, bytes);
  }

  int most_at_once = 0;

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  int waiting_ = 0;
};

TEST_F(PublisherTest, ACommitsDeletionVectorsAreWrittenManyAtOnce) {
  for (int file = 0; file < 4; ++file) table_.Add();
  table_.Commit();
  DistantStore store(table_.store());
  Publisher publisher(store, clock_, {.table = table_.url()});
  publisher.Sync();
  for (const std::string& name : table_.LiveFiles()) table_.DeleteRow(name, 0);
  table_.Commit();
  EXPECT_TRUE(table_.IsShownBy(publisher.Sync()->metadata_location));
  EXPECT_EQ(store.most_at_once, 4);
}

TEST_F(PublisherTest, AFolderThatCannotBeReadHidesNoOtherTable) {
  const std::string lake(ParentUrl(table_.url()));
  store_.Put(lake + "/locked/file", "");
  store_.before_call = [](std::string_view, std::string_view url) {
    if (url.find("/locked") != std::string_view::npos) throw Error(ErrorCode::kForbidden, "no");
  };
  const delta::Finds finds = delta::FindTables(store_, lake);
  EXPECT_THAT(finds.tables, ElementsAre(table_.url()));
  EXPECT_THAT(finds.unreadable, ElementsAre(testing::Key(lake + "/locked")));
}

TEST_F(PublisherTest, APreviewWritesNothing) {
  table_.Add(TestTable::Kind::kNeedsCopy);
  Append();
  const Publication preview = Preview(store_, clock_, {.table = table_.url()});
  EXPECT_EQ(preview.data_files, 2);
  EXPECT_EQ(preview.copied_files, 1);
  EXPECT_FAILS(kLimitExceeded, "--copy-limit",
               Preview(store_, clock_, {.table = table_.url(), .copy_limit = 0}));
  EXPECT_THAT(table_.ListOutput(""), IsEmpty());
}

}  // namespace
}  // namespace tarn::publish
