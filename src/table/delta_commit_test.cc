#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <filesystem>
#include <set>
#include <thread>

#include "delta/state_loader.h"
#include "table/test_delta_table.h"

namespace tarn::table {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using enum Operation;

class DeltaWriting : public DeltaTableTest {
 protected:
  // Files a and b, whose ids start at 0 and 10.
  SnapshotPtr CreateTwo(StringMap properties = {}) {
    properties["delta.enableDeletionVectors"] = "true";
    return Create(Plain(properties), {File("a", 0), File("b", 10)});
  }

  Change Compaction(const Snapshot& base, std::string_view from, int64_t first) const {
    return {
        .operation = kOptimize, .added = {File("compacted", first)}, .removed = {Find(base, from)}};
  }

  // As DELETE ... WHERE id = `read`, which finds a row in file a.
  static Change Deletion(const Snapshot& base, int64_t read) {
    Change change = Marking(base, "a", {0});
    change.read = IdIs(read);
    return change;
  }
};

TEST_F(DeltaWriting, ACompactionOutlivesAnAppendButNotADelete) {
  const SnapshotPtr base = CreateTwo();
  Append("c");
  table->Commit(*base, Marking(*base, "b", {1}));
  EXPECT_FAILS(kConflict, "DELETE (version 2)", table->Commit(*base, Compaction(*base, "b", 10)));
  EXPECT_THAT(Files(table->Commit(*base, Compaction(*base, "a", 0)).snapshot),
              ElementsAre("b", "c", "compacted"));
  EXPECT_THAT(CommitText(3), testing::Not(HasSubstr(R"("dataChange":true)")));
  EXPECT_FAILS(kConflict, "OPTIMIZE", table->Commit(*base, Deletion(*base, 0)));
  EXPECT_EQ(table->Commit(*base, {.added = {File("d")}}).snapshot->version(), 4);
}

TEST_F(DeltaWriting, ConflictsOnlyOverRowsThatWereRead) {
  const SnapshotPtr base = CreateTwo();
  Append("blind", 20);
  table->Commit(*base, {.operation = kMerge, .added = {File("merged", 30)}});
  table->Commit(*base, Compaction(*base, "b", 10));
  const auto merge = [&](int64_t read) {
    return table->Commit(*base, {.operation = kMerge, .read = IdIs(read)});
  };
  EXPECT_NO_THROW(merge(25));
  EXPECT_NO_THROW(merge(15));
  EXPECT_FAILS(kConflict, "should have read", merge(35));
  const SnapshotPtr later = table->Load();
  table->Commit(*later, {.operation = kDelete, .removed = {Find(*later, "compacted")}});
  EXPECT_FAILS(kConflict, "deleted rows that this statement read", merge(15));
  EXPECT_NO_THROW(merge(5));
}

TEST_F(DeltaWriting, ASerializableTableMindsBlindAppends) {
  const SnapshotPtr base = CreateTwo({{"delta.isolationLevel", "serializable"}});
  Append("c", 20);
  EXPECT_FAILS(kConflict, "WRITE", table->Commit(*base, Deletion(*base, 25)));
}

TEST_F(DeltaWriting, LosesToAChangeOfRulesButNotOfProperties) {
  const SnapshotPtr base = CreateTwo();
  Set({{"owner", "ann"}});
  Alter(edit::SetClustering{{{"id"}}});
  table->Commit(*base, {.added = {File("c")}});
  const Edit constraint = edit::AddConstraint{"positive", "id >= 0"};
  EXPECT_FAILS(kConflict, "WRITE", table->Alter(*base, {&constraint, 1}, ""));
  Set({{"delta.appendOnly", "true"}});
  EXPECT_FAILS(kInvalidArgument, "appendOnly", table->Commit(*base, Deletion(*base, 0)));
  const Edit property = edit::SetProperties{{{"team", "x"}}};
  EXPECT_EQ(table->Alter(*base, {&property, 1}, "").snapshot->layout().properties.at("owner"),
            "ann");
  Alter(constraint);
  EXPECT_FAILS(kConflict, "ADD CONSTRAINT", table->Commit(*base, {.added = {File("d")}}));
}

TEST_F(DeltaWriting, CreatesOnceAndReplacesWhateverIsThere) {
  const SnapshotPtr late = table->Draft(Plain());
  const std::string id = DescribeDelta(*CreateTwo()).table_id;
  EXPECT_FAILS(kAlreadyExists, "just created", table->Commit(*late, {.operation = kCreate}));
  const SnapshotPtr draft = table->Draft({.columns = {ColumnOf("n", TypeKind::kInt)}});
  Append("c");
  EXPECT_FAILS(kConflict, "WRITE", table->Commit(*draft, {.operation = kCreate, .read = {}}));
  table->Commit(*draft, {.operation = kCreate, .added = {File("d")}});
  EXPECT_THAT(Files(LoadAfresh()), ElementsAre("d"));
  EXPECT_EQ(DescribeDelta(*LoadAfresh()).table_id, id);
  EXPECT_EQ(DescribeDelta(*LoadAfresh()).reader_version, 3);
}

TEST_F(DeltaWriting, MergesVectorsAndKeepsTagsAndRowIds) {
  CreateTwo({{"delta.enableRowTracking", "true"}, {"delta.checkpointInterval", "3"}});
  NewFile clustered = File("c");
  clustered.cluster_tag = "cube 7";
  SnapshotPtr base = table->Commit(*table->Load(), {.added = {clustered}}).snapshot;
  base = table->Commit(*base, Marking(*base, "c", {1, 2})).snapshot;
  base = table->Commit(*base, Marking(*base, "c", {9})).snapshot;
  EXPECT_EQ(base->LoadDeletedRows(Find(*base, "c")).Count(), 3);
  EXPECT_THAT(CommitText(3), HasSubstr(R"(\"tightBounds\":false)"));
  const DataFile file = Find(*LoadAfresh(3), "c");
  EXPECT_EQ(std::tie(file.cluster_tag, file.first_row_id, file.sequence_number, file.deleted_count),
            std::tuple("cube 7", 20, 1, 3));
  base = table->Commit(*base, Marking(*base, "c", {0, 3, 4, 5, 6, 7, 8})).snapshot;
  EXPECT_THAT(Files(base), ElementsAre("a", "b"));
  EXPECT_EQ(Find(*Append("d"), "d").first_row_id, 30);
}

TEST_F(DeltaWriting, WritesBoundsThatStillBound) {
  Create({.columns = {ColumnOf("s", TypeKind::kString), ColumnOf("t", TypeKind::kTimestampTz),
                      ColumnOf("d", TypeKind::kDouble), ColumnOf("unindexed", TypeKind::kInt)},
          .properties = {{"delta.dataSkippingStringPrefixLength", "3"},
                         {"delta.dataSkippingNumIndexedCols", "3"}}});
  NewFile file = File("a");
  file.stats = {{1, {0, std::string("abcd"), std::string("xyyy")}},
                {2, {1, int64_t{-1}, int64_t{1}}},
                {3, {2, -HUGE_VAL, 2.0}},
                {4, {3, int64_t{1}, int64_t{2}}}};
  table->Commit(*table->Load(), {.added = {file}});
  EXPECT_EQ(delta::LoadNewestState(*disk, location)->files[0]->stats,
            R"({"numRecords":10,"minValues":{"s":"abc","t":"1969-12-31T23:59:59.999Z"},)"
            R"("maxValues":{"s":"xyz","t":"1970-01-01T00:00:00.001Z","d":2.0},)"
            R"("nullCount":{"s":0,"t":1,"d":2}})");
}

TEST_F(DeltaWriting, RefusesAFeatureByName) {
  Create(Plain());
  CommitRaw("{'protocol':{'minReaderVersion':1,'minWriterVersion':7,'writerFeatures':['novel']}}");
  EXPECT_FAILS(kUnsupported, "novel", table->CheckWritable(*table->Load(), kVacuumStart));
  EXPECT_FAILS(kUnsupported, "novel", Set({{"a", "b"}}));
  EXPECT_FAILS(kUnsupported, "novel", table->Draft(Plain()));
  EXPECT_FAILS(kUnsupported, "novel", table->Restore({.version = 0}, ""));
}

TEST_F(DeltaWriting, ACheckpointKeepsTombstonesTransactionsAndDomains) {
  CreateTwo({{"delta.checkpointInterval", "4"}, {"delta.feature.domainMetadata", "supported"}});
  CommitRaw(
      "{'txn':{'appId':'x','version':7}}\n{'txn':{'appId':'y','version':1}}\n"
      "{'domainMetadata':{'domain':'kept','configuration':'1','removed':false}}\n"
      "{'domainMetadata':{'domain':'gone','configuration':'2','removed':false}}");
  CommitRaw(
      "{'txn':{'appId':'x','version':8}}\n{'remove':{'path':'b','deletionTimestamp':1}}\n"
      "{'domainMetadata':{'domain':'gone','configuration':'2','removed':true}}");
  table->Commit(*table->Load(), Marking(*table->Load(), "a", {0}));
  Append("c");
  const delta::StatePtr state = delta::LoadNewestState(*disk, LoadAfresh(4)->layout().location);
  EXPECT_EQ(state->transactions, (StringMap{{"x", R"({"appId":"x","version":8})"},
                                            {"y", R"({"appId":"y","version":1})"}}));
  EXPECT_EQ(state->domains, (StringMap{{"kept", "1"}}));
  ASSERT_EQ(state->tombstones.size(), 1);
  EXPECT_EQ(state->tombstones[0]->path, "a");
  EXPECT_EQ(state->files.size(), 2);
}

TEST_F(DeltaWriting, LetsGoOfOldCommitsAndOfAForgottenTable) {
  Create(Plain({{"delta.checkpointInterval", "100"}}), {File("a")});
  const auto first_file = [&] {
    return std::weak_ptr(delta::LoadNewestState(*disk, location)->files.at(0));
  };
  const auto early = first_file();
  for (int i = 0; i < 200; ++i) Set({{"n", std::to_string(i)}});
  EXPECT_FALSE(early.expired());
  for (int i = 0; i < 100; ++i) Set({{"n", std::to_string(i)}});
  EXPECT_TRUE(early.expired());

  const auto late = first_file();
  EXPECT_EQ(late.lock()->path, "a");
  delta::ForgetStates(location);
  EXPECT_TRUE(late.expired());
}

TEST_F(DeltaWriting, CleansTheLogUpToACheckpointThatHasExpired) {
  Create(Plain({{"delta.checkpointInterval", "3"},
                {"delta.enableInCommitTimestamps", "true"},
                {"delta.logRetentionDuration", "interval 5 days"}}));
  for (int version = 1; version <= 9; ++version) {
    if (version == 5) clock.Skip(7 * kDayMs);
    Append(fmt::format("f{}", version));
  }
  EXPECT_EQ(table->LoadHistory(100).back().version, 3);
  EXPECT_EQ(Files(table->Load({.version = 4})).size(), 4);
  EXPECT_FAILS(kNotFound, "versions 3 to 9", table->Load({.version = 2}));
}

TEST_F(DeltaWriting, RestoresFilesVectorsAndColumns) {
  const SnapshotPtr base = CreateTwo();
  table->Commit(*base, Marking(*base, "a", {0}));
  table->Commit(*base, {.operation = kDelete, .removed = {Find(*base, "b")}});
  Alter(edit::AddColumn{.column = ColumnOf("more", TypeKind::kInt)});
  Append("c");
  disk->Put(JoinUrl(location, "a"), "");
  EXPECT_FAILS(kNotFound, "t/b has been vacuumed", table->Restore({.version = 0}, ""));
  disk->Put(JoinUrl(location, "b"), "");
  table->Restore({.version = 0}, "");
  EXPECT_THAT(Files(LoadAfresh()), ElementsAre("a", "b"));
  EXPECT_EQ(Find(*LoadAfresh(), "a").deleted_count, 0);
  EXPECT_EQ(LoadAfresh()->layout().columns, base->layout().columns);
}

TEST_F(DeltaWriting, RacingAppendsAllLandWithRowIdsOfTheirOwn) {
  Create(Plain({{"delta.enableRowTracking", "true"}}));
  std::vector<std::jthread> writers;
  for (int writer = 0; writer < 4; ++writer) {
    writers.emplace_back([&, writer] {
      for (int i = 0; i < 6; ++i) Append(fmt::format("{}-{}", writer, i));
    });
  }
  writers.clear();
  std::set<int64_t> ids;
  for (const DataFile& file : LoadAfresh()->LoadFiles({})) ids.insert(*file.first_row_id / 10);
  EXPECT_EQ(ids.size(), 24);
}

// Hadoop checks that the name is free, and later renames its temporary file over whatever is there.
TEST_F(DeltaWriting, SurvivesSparksRenameOnLocalDisk) {
  const SnapshotPtr base = Create(Plain());
  const std::string log = folder.path() + "/t/_delta_log/";
  const std::string temporary = log + ".00000000000000000001.json.id.tmp";
  disk->Put("file://" + temporary, R"({"add":{"path":"spark","size":1}})");
  std::jthread spark([&] {
    while (!disk->Stat(delta::CommitUrl(location, 1))) std::this_thread::yield();
    std::filesystem::rename(temporary, log + "00000000000000000001.json");
  });
  table->Commit(*base, {.added = {File("tarn")}});
  EXPECT_THAT(Files(table->Load()), ElementsAre("spark", "tarn"));
  EXPECT_THAT(Files(LoadAfresh()), ElementsAre("spark", "tarn"));
}

TEST_F(DeltaWriting, ReadsBackACommitWhoseReplyWasLost) {
  const SnapshotPtr base = Create(Plain());
  store.FailAt(2, Fault::kAfter);  // after the two probes
  EXPECT_EQ(table->Commit(*base, {.added = {File("a")}}).snapshot->version(), 1);
  EXPECT_EQ(LoadAfresh()->version(), 1);
}

// Whatever fails, a commit that returns is in the log once, and one that throws any error but
// kOutcomeUnknown is not there.
RC_GTEST_FIXTURE_PROP(DeltaWriting, HoldsUnderAnyFaultOfStorage, ()) {
  const SnapshotPtr base = CreateTwo({{"delta.checkpointInterval", "1"}});
  const bool raced = *rc::gen::arbitrary<bool>();
  if (raced) Append("rival", 50);
  Change change = Deletion(*base, 0);
  change.added = {File("new")};
  store.FailAt(*rc::gen::resize(100, rc::gen::inRange(0, 14)),
               *rc::gen::element(Fault::kBefore, Fault::kAfter, Fault::kCrash));
  std::optional<ErrorCode> failure;
  try {
    table->Commit(*base, change);
  } catch (const Error& error) {
    failure = error.code();
  }
  store.Heal();
  const SnapshotPtr after = table->Load();
  const bool landed = std::ranges::count(Files(after), "new") == 1;
  RC_ASSERT(failure == ErrorCode::kOutcomeUnknown || landed == !failure);
  RC_ASSERT(*after->version() == int{raced} + int{landed});
  RC_ASSERT(after->LoadDeletedRows(Find(*after, "a")).Count() == int{landed});
  RC_ASSERT(Files(LoadAfresh()) == Files(after));
}

}  // namespace
}  // namespace tarn::table
