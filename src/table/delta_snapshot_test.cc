#include <gmock/gmock.h>

#include <filesystem>

#include "table/test_delta_table.h"

namespace tarn::table {
namespace {

using DeltaReading = DeltaTableTest;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

TEST_F(DeltaReading, AnUnchangedTableCostsAProbe) {
  Create(Plain());
  for (int i = 0; i < 12; ++i) Append(fmt::format("f{}", i));
  int64_t before = store.calls();
  EXPECT_EQ(OpenDeltaTable(store, clock, location, {})->Load()->version(), 12);
  EXPECT_EQ(store.calls() - before, 2);
  CommitRaw("{'remove':{'path':'f3'}}");
  before = store.calls();
  EXPECT_EQ(Files(table->Load()).size(), 11);
  EXPECT_EQ(store.calls() - before, 5);
}

TEST_F(DeltaReading, NoticesARecreatedTable) {
  const SnapshotPtr old = Create(Plain(), {File("a")});
  std::string text = CommitText(0);
  text.replace(text.find(R"("path":"a")"), 10, R"("path":"b")");
  std::filesystem::remove_all(folder.path() + "/t");
  EXPECT_FAILS(kNotFound, "not a Delta table", table->Load());
  EXPECT_FAILS(kConflict, "re-created", table->Commit(*old, {.added = {File("c")}}));
  disk->Put(delta::CommitUrl(location, 0), text);
  EXPECT_THAT(Files(table->Load({.version = 0})), ElementsAre("b"));
  EXPECT_THAT(Files(table->Load()), ElementsAre("b"));
  EXPECT_FAILS(kConflict, "re-created", table->Commit(*old, {.added = {File("c")}}));
}

TEST_F(DeltaReading, TravelsByVersionAndByInCommitTimestamp) {
  Create(Plain());
  Append("a");
  clock.Skip(kHourMs);
  Set({{"delta.enableInCommitTimestamps", "true"}});
  clock.Skip(kHourMs);
  Append("b");
  clock.Skip(-kDayMs);
  Append("c");
  const std::vector<HistoryEntry> history = table->LoadHistory(100);
  ASSERT_EQ(history.size(), 5);
  EXPECT_EQ(history[0].timestamp_ms, history[1].timestamp_ms + 1);
  EXPECT_EQ(history[2].user, "ann");
  EXPECT_EQ(history[0].metrics.at("numOutputRows"), "10");
  for (const HistoryEntry& entry : history) {
    EXPECT_EQ(table->Load({.timestamp_ms = entry.timestamp_ms})->version(), entry.version);
    const AsOf sooner{.timestamp_ms = entry.timestamp_ms - 1};
    if (entry.version > 0) {
      EXPECT_EQ(table->Load(sooner)->version(), entry.version - 1);
    }
  }
  const StringMap properties = table->Load()->layout().properties;
  EXPECT_EQ(properties.at("delta.inCommitTimestampEnablementVersion"), "2");
  EXPECT_EQ(properties.at("delta.inCommitTimestampEnablementTimestamp"),
            std::to_string(history[2].timestamp_ms));
  EXPECT_THAT(Files(table->Load({.version = 3})), ElementsAre("a", "b"));
  EXPECT_FAILS(kNotFound, "versions 0 to 4", table->Load({.version = 5}));
  EXPECT_FAILS(kNotFound, "no version -1", table->Load({.version = -1}));
  EXPECT_FAILS(kNotFound, "as old as", table->Load({.timestamp_ms = INT64_MIN}));
  EXPECT_FAILS(kNotFound, "future", table->Load({.timestamp_ms = INT64_MAX}));
}

TEST_F(DeltaReading, PrunesOnlyByWhatStatisticsPromise) {
  Create({.columns = {ColumnOf("id", TypeKind::kLong), ColumnOf("s", TypeKind::kString),
                      ColumnOf("t", TypeKind::kTimestampTz), ColumnOf("d", TypeKind::kDouble)}});
  const std::string cut(32, 'm');
  CommitRaw(fmt::format(
      R"({{'add':{{'path':'a','size':1,'stats':'{{\'numRecords\':2,\'minValues\':{{\'id\':1,\'d\':1}},)"
      R"(\'maxValues\':{{\'id\':5,\'s\':\'{}\',\'t\':\'1970-01-01T00:00:01.000Z\',\'d\':\'NaN\'}}}}'}}}})",
      cut));
  using enum Predicate::Op;
  const struct {
    Predicate filter;
    bool kept;
  } cases[] = {
      {IdIs(5), true},
      {IdIs(6), false},
      {{kEq, 2, "", {cut + "zz"}}, true},
      {{kEq, 2, "", {std::string("n")}}, false},
      {{kEq, 3, "", {int64_t{1'000'999}}}, true},
      {{kEq, 3, "", {int64_t{1'001'000}}}, false},
      {{kEq, 4, "", {1e300}}, true},
      {{kLt, 4, "", {0.5}}, false},
      {{kIsNull, 1}, true},
  };
  for (const auto& c : cases)
    EXPECT_EQ(Files(table->Load(), c.filter).size(), c.kept) << &c - cases;
}

TEST_F(DeltaReading, ChecksEveryPathOutsideTheTable) {
  Create(Plain(), {File("a")});
  const auto refuse = [](std::string_view url) { throw Error(ErrorCode::kForbidden, "{}", url); };
  const TablePtr guarded = OpenDeltaTable(store, clock, location, {.check_path = refuse});
  EXPECT_THAT(Files(guarded->Load()), ElementsAre("a"));
  CommitRaw("{'add':{'path':'../other/b','size':1}}");
  EXPECT_FAILS(kForbidden, "other/b", Files(guarded->Load()));
  CommitRaw(
      "{'remove':{'path':'../other/"
      "b'}}\n{'add':{'path':'c','size':1,'deletionVector':{'storageType':"
      "'u','pathOrInlineDv':'..^-aqEH.-t@S}K{vb[*k^','sizeInBytes':1,'cardinality':1}}}");
  EXPECT_FAILS(kForbidden, "deletion_vector_", Files(guarded->Load()));
  EXPECT_FAILS(kForbidden, "other/b", guarded->Restore({.version = 1}, ""));
}

TEST_F(DeltaReading, PartitionValuesAndPathsComeBackAsTheyWent) {
  const std::vector<std::pair<Type, Value>> columns = {
      {{TypeKind::kString}, std::string("a/b %c")},
      {{TypeKind::kDecimal, 20, 3}, Int128{-5}},
      {{TypeKind::kTimestampTz}, int64_t{-1}},
      {{TypeKind::kTimestamp}, int64_t{1}},
      {{TypeKind::kFloat}, double{0.1F}},
      {{TypeKind::kDouble}, -HUGE_VAL},
      {{TypeKind::kDate}, int64_t{-400}},
      {{TypeKind::kBoolean}, int64_t{1}},
      {{TypeKind::kInt}, Value()},
  };
  Definition definition =
      Plain({{"delta.checkpointInterval", "1"}, {"delta.checkpoint.writeStatsAsStruct", "true"}});
  NewFile file = File("x=1:2 %41+é.parquet");
  for (const auto& [type, value] : columns) {
    const std::string name = fmt::format("p{}", file.partition.size());
    definition.columns.push_back({.field = {.name = name, .type = type}});
    definition.partition_by.push_back({.column = {name}});
    file.partition.push_back(value);
  }
  table->Commit(*Create(definition), {.added = {file}});
  EXPECT_THAT(CommitText(1), HasSubstr(R"("p1":"-0.005","p2":"1969-12-31T23:59:59.999999Z")"));
  EXPECT_EQ(Find(*LoadAfresh(1), "x=1:2 %41+é.parquet").partition, file.partition);
}

TEST_F(DeltaReading, TellsWhichFilesARetentionNeeds) {
  Create(
      Plain({{"delta.enableInCommitTimestamps", "true"}, {"delta.enableChangeDataFeed", "true"}}),
      {File("a"), File("b"), File("c")});
  const auto remove = [&](const std::string& name) {
    const SnapshotPtr base = table->Load();
    table->Commit(*base, {.operation = Operation::kDelete,
                          .removed = {Find(*base, name)},
                          .change_data = {File("changes-" + name)}});
  };
  remove("a");
  clock.Skip(kDayMs);
  remove("b");
  const auto url = [&](std::string_view name) { return JoinUrl(location, name); };
  const DeltaFileUse use = LoadDeltaFileUse(*table->Load(), clock.NowMs() - kHourMs);
  EXPECT_THAT(use.needed, UnorderedElementsAre(url("b"), url("changes-b"), url("c")));
  EXPECT_THAT(use.removed_ms, ElementsAre(testing::Key(url("a"))));
  clock.Skip(30 * kDayMs);
  Append("d");
  Append("e");  // by now the tombstones have expired
  EXPECT_EQ(LoadDeltaFileUse(*table->Load(), 0).needed.size(), 7);
}

}  // namespace
}  // namespace tarn::table
