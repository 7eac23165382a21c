#include <gmock/gmock.h>

#include "table/test_delta_table.h"

namespace tarn::table {
namespace {

using DeltaAlter = DeltaTableTest;
using testing::ElementsAre;
using testing::HasSubstr;

const StringMap kUniForm = {{"delta.enableIcebergCompatV2", "true"},
                            {"delta.universalFormat.enabledFormats", "iceberg"}};

// Such as "1 7 rowTracking", without the features that every table has.
std::string ProtocolOf(const SnapshotPtr& snapshot) {
  const DeltaDetail detail = DescribeDelta(*snapshot);
  std::string text = fmt::format("{} {}", detail.reader_version, detail.writer_version);
  for (const std::string& feature : detail.features) {
    if (detail.writer_version == 7 && feature != "appendOnly" && feature != "invariants")
      text += " " + feature;
  }
  return text;
}

Definition Nested() {
  const Field x{.name = "x", .type = {TypeKind::kInt}};
  const Field y{.name = "y", .type = {TypeKind::kInt}};
  const Field element{.name = "element", .type = {.kind = TypeKind::kStruct, .fields = {x, y}}};
  return {.columns = {ColumnOf("id", TypeKind::kLong),
                      ColumnOf("points", TypeKind::kList, {element}),
                      ColumnOf("s", TypeKind::kStruct, {x, y})}};
}

// Such as "id=1 s.x=3".
std::string Ids(const SnapshotPtr& snapshot) {
  std::string text;
  VisitFields(snapshot->layout().columns, [&](const Field& field, const std::string& path) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", path, field.id);
  });
  return text;
}

TEST_F(DeltaAlter, ANewTableHasTheLowestProtocolThatServes) {
  const std::pair<StringMap, std::string> cases[] = {
      {{}, "1 2"},
      {{{"delta.enableDeletionVectors", "FALSE"}, {"delta.appendOnly", "true"}}, "1 2"},
      {{{"DELTA.enablechangedatafeed", "True"}}, "1 4"},
      {{{"delta.columnMapping.mode", "id"}}, "2 5"},
      {{{"delta.minReaderVersion", "2"}, {"delta.minWriterVersion", "5"}}, "2 5"},
      {{{"delta.minReaderVersion", "3"}}, "3 7"},
      {{{"delta.enableDeletionVectors", "true"}}, "3 7 deletionVectors"},
      {{{"delta.feature.ROWTRACKING", "supported"}}, "1 7 domainMetadata rowTracking"},
      {{{"delta.checkpointPolicy", "v2"}}, "3 7 v2Checkpoint"},
      {kUniForm, "2 7 columnMapping icebergCompatV2"},
      {{{"delta.enableIcebergCompatV3", "true"}},
       "2 7 columnMapping domainMetadata icebergCompatV3 rowTracking"},
  };
  for (const auto& [properties, protocol] : cases)
    EXPECT_EQ(ProtocolOf(table->Draft(Plain(properties))), protocol);
  EXPECT_EQ(ProtocolOf(table->Draft({.columns = {ColumnOf("t", TypeKind::kTimestamp)}})),
            "3 7 timestampNtz");
}

TEST_F(DeltaAlter, RefusesPropertiesThatDeltaWould) {
  Create(Plain());
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"delta.novel", "1", "not a Delta property"},
      {"delta.appendOnly", "yes", "'true' or 'false'"},
      {"delta.checkpointInterval", "0", "at least 1"},
      {"delta.logRetentionDuration", "30d", "interval 7 days"},
      {"delta.logRetentionDuration", "interval 1 month", "weeks or smaller"},
      {"delta.columnMapping.maxColumnId", "9", "kept by"},
      {"delta.columnMapping.mode", "id", "from 'none' to 'id'"},
      {"delta.constraints.c", "id > 0", "ADD CONSTRAINT"},
      {"delta.dataSkippingStatsColumns", "id, nope", "no column nope"},
      {"delta.universalFormat.enabledFormats", "iceberg", "enableIcebergCompatV2"},
      {"tarn.partitionTimeZone", "Mars/Olympus", "not a time zone"},
  };
  for (const auto& [key, value, words] : cases)
    EXPECT_FAILS(kInvalidArgument, words, Set({{key, value}})) << key;
  EXPECT_FAILS(kUnsupported, "catalogManaged",
               Set({{"delta.feature.catalogManaged", "supported"}}));
  EXPECT_EQ(table->Load()->version(), 0);
}

TEST_F(DeltaAlter, UniFormMapsColumnsUnderTheirOldNames) {
  Create(Nested(), {File("a")});
  const Committed upgrade = Set(kUniForm);
  EXPECT_THAT(upgrade.notices,
              ElementsAre(HasSubstr("one-way"), HasSubstr("readers that lack columnMapping"),
                          HasSubstr("QueryBuilder"), HasSubstr("icebergCompatV2")));
  const Layout& layout = upgrade.snapshot->layout();
  EXPECT_EQ(Ids(LoadAfresh()),
            "id=1 points=2 points.element=8 points.element.x=3 points.element.y=4 s=5 s.x=6 s.y=7");
  EXPECT_EQ(layout.columns.fields[1].physical_name, "points");
  EXPECT_TRUE(layout.writes_element_ids && layout.writes_partition_columns);
  EXPECT_EQ(IcebergCompatVersion(Find(*Append("b"), "b")), 2);
  EXPECT_EQ(IcebergCompatVersion(Find(*table->Load(), "a")), 0);
  EXPECT_THAT(Set(kUniForm).notices, ElementsAre());
  const SnapshotPtr off = Alter(edit::UnsetProperties{{"delta.ENABLEIcebergCompatV2"}}).snapshot;
  EXPECT_FALSE(off->layout().properties.contains("delta.universalFormat.enabledFormats"));
  EXPECT_FAILS(kInvalidArgument, "to 'none'",
               Alter(edit::UnsetProperties{{"delta.columnMapping.mode"}}));
}

TEST_F(DeltaAlter, V2WaitsUntilNoVectorIsLive) {
  const SnapshotPtr base = Create(Plain({{"delta.enableDeletionVectors", "true"}}), {File("a")});
  EXPECT_FAILS(kInvalidArgument, "they are enabled", Set(kUniForm));
  table->Commit(*base, Marking(*base, "a", {0}));
  const SnapshotPtr marked = Set({{"delta.enableDeletionVectors", "false"}}).snapshot;
  EXPECT_FAILS(kInvalidArgument, "APPLY (PURGE)", Set(kUniForm));
  table->Commit(
      *marked,
      {.operation = Operation::kReorg, .added = {File("b")}, .removed = {Find(*marked, "a")}});
  Set(kUniForm);
  EXPECT_FAILS(kInvalidArgument, "V3", Set({{"delta.enableDeletionVectors", "true"}}));
  const SnapshotPtr v3 =
      Set({{"delta.enableIcebergCompatV3", "true"}, {"delta.enableDeletionVectors", "true"}})
          .snapshot;
  EXPECT_EQ(v3->layout().properties.at("delta.enableIcebergCompatV2"), "false");
  EXPECT_TRUE(v3->layout().row_lineage);
  EXPECT_EQ(Find(*LoadAfresh(), "b").first_row_id, 0);
}

TEST_F(DeltaAlter, ColumnsKeepTheirIdsAndNeverReuseOne) {
  Create(Nested());
  EXPECT_FAILS(kInvalidArgument, "columnMapping.mode", Alter(edit::DropColumn{{"s"}}));
  EXPECT_FAILS(kInvalidArgument, "needs column mapping",
               Alter(edit::AddColumn{.column = ColumnOf("a b", TypeKind::kInt)}));
  Set({{"delta.columnMapping.mode", "name"}, {"delta.dataSkippingStatsColumns", "s.x,s.y"}});
  Alter(edit::DropColumn{{"S", "Y"}});
  Alter(edit::RenameColumn{{"s"}, "a b"});
  Alter(edit::DropColumn{{"points"}});
  Alter(edit::AddColumn{.parent = {"a b"}, .column = ColumnOf("y", TypeKind::kInt), .first = true});
  const SnapshotPtr after = LoadAfresh();
  EXPECT_EQ(Ids(after), "id=1 a b=5 a b.y=8 a b.x=6");
  EXPECT_THAT(after->layout().columns.fields[1].type.fields[0].physical_name, HasSubstr("col-"));
  EXPECT_EQ(after->layout().properties.at("delta.dataSkippingStatsColumns"), "`a b`.x");
  EXPECT_FAILS(kInvalidArgument, "already", Alter(edit::RenameColumn{{"id"}, "A B"}));
  table->Restore({.version = 1}, "");
  EXPECT_EQ(table->Load()->layout().properties.at("delta.columnMapping.maxColumnId"), "8");
  EXPECT_EQ(Ids(Create(Plain())), "id=9 text=10");
}

TEST_F(DeltaAlter, AColumnStaysWhileSomethingDependsOnIt) {
  Definition definition = Nested();
  definition.properties = {{"delta.columnMapping.mode", "name"}};
  definition.cluster_by = {{"s", "y"}};
  definition.columns.push_back(
      {ColumnOf("twice", TypeKind::kLong).field, {.generated_as = "`ID` * 2"}});
  Create(definition);
  Alter(edit::AddConstraint{"Sane", "s . x > length('twice')"});
  EXPECT_FAILS(kInvalidArgument, "DROP CONSTRAINT sane", Alter(edit::RenameColumn{{"s"}, "t"}));
  EXPECT_FAILS(kInvalidArgument, "generated column twice", Alter(edit::DropColumn{{"id"}}));
  EXPECT_FAILS(kInvalidArgument, "clustered", Alter(edit::DropColumn{{"s", "y"}}));
  Alter(edit::RenameColumn{{"s", "y"}, "z"});
  Alter(edit::DropColumn{{"twice"}});
  Alter(edit::DropColumn{{"points", "element", "x"}});
  Alter(edit::DropConstraint{"SANE"});
  EXPECT_THAT(LoadAfresh()->layout().cluster_by, ElementsAre(7));
  Alter(edit::SetClustering{});
  EXPECT_THAT(LoadAfresh()->layout().cluster_by, ElementsAre());
  EXPECT_FAILS(kInvalidArgument, "no bounds", Alter(edit::SetClustering{{{"points"}}}));
}

}  // namespace
}  // namespace tarn::table
