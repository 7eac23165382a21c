#include "iceberg/table_commit.h"

#include <gtest/gtest.h>

#include "iceberg/test_commits.h"

namespace tarn::iceberg {
namespace {

using enum ErrorCode;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

Json JsonOf(const TableMetadata& table) { return ParseJson(ToJsonText(table)); }

std::vector<std::pair<int64_t, int64_t>> LogOf(const TableMetadata& table) {
  std::vector<std::pair<int64_t, int64_t>> log;
  for (const auto& e : table.snapshot_log)
    log.emplace_back(e.snapshot_id, e.timestamp_ms - kTestNowMs);
  return log;
}

// An update that adds a schema of the column id and then `more`.
std::string AddSchema(std::string_view more) {
  return fmt::format(R"({{'action': 'add-schema', 'schema': {{'schema-id': 77, 'fields': [
      {{'id': 1, 'name': 'id', 'required': true, 'type': 'long'}} {}]}}}})",
                     more);
}

std::string AddSpec(std::string_view fields) {
  return fmt::format("{{'action': 'add-spec', 'spec': {{'fields': [{}]}}}}", fields);
}

const std::string kUseSchema = ",{'action': 'set-current-schema', 'schema-id': -1}";
const std::string kUseSpec = ",{'action': 'set-default-spec', 'spec-id': -1}";
const std::string kByDay = "{'source-id': 2, 'name': 'day', 'transform': 'day'}";
const std::string kSortByName = R"({'action': 'add-sort-order', 'sort-order': {'fields': [
    {'source-id': 3, 'transform': 'identity', 'direction': 'asc', 'null-order': 'nulls-last'}]}},
    {'action': 'set-default-sort-order', 'sort-order-id': -1})";

TEST(NewTable, AssignsFreshIdsAsJavaDoes) {
  const Json table = JsonOf(NewTable(ParseTableDefinition(Quoted(R"({
    'schema': {'schema-id': 9, 'identifier-field-ids': [0], 'fields': [
      {'id': 50, 'name': 'm', 'required': false, 'type': {
        'type': 'map', 'key-id': 40, 'value-id': 30, 'value': 'int', 'value-required': true,
        'key': {'type': 'struct', 'fields': [{'id': 20, 'name': 'k', 'required': true, 'type': 'int'}]}}},
      {'id': 0, 'name': 'id', 'required': true, 'type': 'long', 'write-default': null}]},
    'partition-spec': {'spec-id': 4, 'fields': [
      {'source-id': 0, 'field-id': 1007, 'name': 'b', 'transform': 'bucket[4]'}]},
    'write-order': {'order-id': 8, 'fields': [
      {'source-id': 0, 'transform': 'identity', 'direction': 'ASC', 'null-order': 'nulls-last'}]},
    'location': 's3://b/own//', 'properties': {'format-version': '3', 'uuid': 'x', 'a': 'b'}})")),
                                     kTestOffer, 5));
  EXPECT_EQ(table, Quoted(R"({
    'format-version': 3, 'table-uuid': '9c12d441-03fe-4693-9a96-a0705ddf69c1',
    'location': 's3://b/own', 'last-updated-ms': 5, 'last-sequence-number': 0, 'next-row-id': 0,
    'last-column-id': 5, 'current-schema-id': 0,
    'schemas': [{'type': 'struct', 'schema-id': 0, 'identifier-field-ids': [2], 'fields': [
      {'id': 1, 'name': 'm', 'required': false, 'type': {
        'type': 'map', 'key-id': 3, 'value-id': 4, 'value': 'int', 'value-required': true,
        'key': {'type': 'struct', 'fields': [{'id': 5, 'name': 'k', 'required': true, 'type': 'int'}]}}},
      {'id': 2, 'name': 'id', 'required': true, 'type': 'long'}]}],
    'default-spec-id': 0, 'last-partition-id': 1000, 'partition-specs': [{'spec-id': 0, 'fields': [
      {'source-id': 2, 'field-id': 1000, 'name': 'b', 'transform': 'bucket[4]'}]}],
    'default-sort-order-id': 1, 'sort-orders': [{'order-id': 1, 'fields': [
      {'source-id': 2, 'transform': 'identity', 'direction': 'asc', 'null-order': 'nulls-last'}]}],
    'properties': {'a': 'b', 'write.parquet.compression-codec': 'zstd'},
    'current-snapshot-id': null, 'refs': {}, 'snapshots': [], 'snapshot-log': [], 'metadata-log': []})"));
}

TEST(NewTable, ComesFromACommitThatAssertsCreation) {
  const std::string create = "{'type': 'assert-create'}";
  const auto make = [](const std::string& updates, const std::string& requirements) {
    return NewTable(TestCommit(updates, requirements), kTestOffer, kTestNowMs);
  };
  const TableMetadata bare = make(AddSchema(""), create);
  CheckLoadable(bare);
  EXPECT_EQ(bare.table_uuid, kTestOffer.uuid);
  EXPECT_EQ(bare.location, kTestOffer.location);

  const TableMetadata full = make(
      R"({'action': 'assign-uuid', 'uuid': '00000000-0000-0000-0000-000000000001'},
         {'action': 'upgrade-format-version', 'format-version': 1},)" +
          AddSchema("") + kUseSchema + "," + AddSnapshot(1, "'sequence-number': 0") + "," +
          SetRef("main", 1),
      create);
  CheckLoadable(full);
  EXPECT_EQ(full.format_version, 1);
  EXPECT_EQ(full.table_uuid, "00000000-0000-0000-0000-000000000001");
  EXPECT_THAT(LogOf(full), ElementsAre(Pair(1, 1)));
  EXPECT_THAT(full.metadata_log, IsEmpty());

  EXPECT_TRUE(TestCommit("", create).Creates());
  EXPECT_FALSE(TestCommit("").Creates());
  EXPECT_THAT([&] { make("", create); }, Fails(kInvalidArgument, "must add a schema"));
  EXPECT_THAT([&] { make(AddSpec(""), create); }, Fails(kInvalidArgument, "added before a spec"));
  EXPECT_THAT([&] { make(AddSchema(""), create + ",{'type': 'assert-table-uuid', 'uuid': ''}"); },
              Fails(kInvalidArgument, "Invalid create requirements"));
}

TEST(ApplyCommit, ChecksEachRequirement) {
  const TableMetadata table = WithSnapshots(TestTable(), 1);
  const struct {
    std::string type, holds, fails, want;
  } cases[] = {
      {"table-uuid", "'uuid': '9C12D441-03fe-4693-9a96-a0705ddf69c1'", "'uuid': 'u'",
       "UUID does not match"},
      {"ref-snapshot-id", "'ref': 'main', 'snapshot-id': 1", "'ref': 'main', 'snapshot-id': 2",
       "branch main has changed: expected id 2 != 1"},
      {"ref-snapshot-id", "'ref': 'b', 'snapshot-id': null", "'ref': 'main'",
       "branch main was created concurrently"},
      {"ref-snapshot-id", "'ref': 'b'", "'ref': 'b', 'snapshot-id': 1",
       "branch or tag b is missing, expected 1"},
      {"last-assigned-field-id", "'last-assigned-field-id': 5", "'last-assigned-field-id': 4",
       "last assigned field id changed: expected id 4 != 5"},
      {"current-schema-id", "'current-schema-id': 0", "'current-schema-id': 1",
       "current schema changed"},
      {"last-assigned-partition-id", "'last-assigned-partition-id': 999",
       "'last-assigned-partition-id': 1000", "last assigned partition id changed"},
      {"default-spec-id", "'default-spec-id': 0", "'default-spec-id': 1",
       "default partition spec changed"},
      {"default-sort-order-id", "'default-sort-order-id': 0", "'default-sort-order-id': 1",
       "default sort order changed"},
  };
  for (const auto& c : cases) {
    const auto apply = [&](const std::string& members) {
      const auto commit =
          TestCommit("", fmt::format("{{'type': 'assert-{}', {}}}", c.type, members));
      return ApplyCommit(table, "f", commit, kTestNowMs);
    };
    EXPECT_FALSE(apply(c.holds).has_value()) << c.holds;
    EXPECT_THAT([&] { apply(c.fails); }, Fails(kConflict, "Requirement failed: " + c.want));
  }
  EXPECT_THAT([&] { ApplyCommit(table, "f", TestCommit("", "{'type': 'assert-create'}"), 0); },
              Fails(kConflict, "Requirement failed: table already exists"));
}

TEST(ApplyCommit, MakesEachChange) {
  const TableMetadata table = WithSnapshots(TestTable(), 2);
  const std::string file = "'snapshot-id': 2, 'statistics-path': 's', 'file-size-in-bytes': 3";
  const std::string blobs = ", 'file-footer-size-in-bytes': 1, 'blob-metadata': [], 'x': 1";
  const std::string key = "{'key-id': 'k', 'encrypted-key-metadata': 'AA=='}";
  const struct {
    std::string updates, pointer, want, undo;
  } cases[] = {
      {"{'action': 'upgrade-format-version', 'format-version': 3}", "/next-row-id", "0"},
      {"{'action': 'set-location', 'location': 's3://b/u/'}", "/location", "'s3://b/u'",
       "'set-location', 'location': 's3://b/t'"},
      {"{'action': 'set-properties', 'updates': {'a': 'b'}}", "/properties/a", "'b'",
       "'remove-properties', 'removals': ['a', 'absent']"},
      {AddSchema(""), "/schemas/1/schema-id", "1", "'remove-schemas', 'schema-ids': [1, 9]"},
      {AddSchema("") + kUseSchema, "/current-schema-id", "1"},
      {AddSchema("") + kUseSchema, "/last-column-id", "5"},
      {AddSchema(",{'id': 9, 'name': 'n', 'required': false, 'type': 'int'}"), "/last-column-id",
       "9"},
      {AddSpec(kByDay) + kUseSpec, "/default-spec-id", "1"},
      {AddSpec(kByDay), "/last-partition-id", "1000"},
      {kSortByName, "/default-sort-order-id", "1"},
      {"{'action': 'set-snapshot-ref', 'ref-name': 'v', 'snapshot-id': 1, 'type': 'tag', 'x': 1}",
       "/refs/v", "{'snapshot-id': 1, 'type': 'tag', 'x': 1}",
       "'remove-snapshot-ref', 'ref-name': 'v'"},
      {"{'action': 'remove-snapshot-ref', 'ref-name': 'main'}", "/current-snapshot-id", "-1"},
      {AddSnapshot(3, "'x': [1]"), "/snapshots/2/x", "[1]"},
      {AddSnapshot(7), "/last-sequence-number", "7"},
      {AddSnapshot(7, "'sequence-number': 1, 'parent-snapshot-id': null"), "/last-sequence-number",
       "2"},
      {"{'action': 'set-statistics', 'statistics': {" + file + blobs + "}}", "/statistics",
       "[{" + file + blobs + "}]", "'remove-statistics', 'snapshot-id': 2"},
      {"{'action': 'set-partition-statistics', 'partition-statistics': {" + file + "}}",
       "/partition-statistics", "[{" + file + "}]",
       "'remove-partition-statistics', 'snapshot-id': 2"},
      {"{'action': 'add-encryption-key', 'encryption-key': " + key + "}", "/encryption-keys/0", key,
       "'remove-encryption-key', 'key-id': 'k'"},
  };
  for (const auto& c : cases) {
    const TableMetadata changed = After(table, c.updates);
    EXPECT_EQ(JsonOf(changed).at(Json::json_pointer(c.pointer)), Quoted(c.want)) << c.updates;
    if (c.undo.empty()) continue;
    TableMetadata undone = After(changed, "{'action': " + c.undo + "}");
    undone.metadata_log = table.metadata_log;
    EXPECT_EQ(ToJsonText(undone), ToJsonText(table)) << c.undo;
  }
}

TEST(ApplyCommit, ReusesWhatTheTableHas) {
  const std::string updates = AddSchema(
                                  ",{'id': 2, 'name': 'at', 'required': false, 'type': 'date'}"
                                  ",{'id': 3, 'name': 'n', 'required': false, 'type': 'string'}") +
                              kUseSchema + "," + AddSpec(kByDay) + kUseSpec + "," + kSortByName +
                              "," + SetRef("b", 1);
  const TableMetadata table = After(WithSnapshots(TestTable(), 1), updates);
  EXPECT_FALSE(ApplyCommit(table, "f", TestCommit(updates), kTestNowMs).has_value());
}

TEST(ApplyCommit, KeepsPartitionFieldIdsFromSpecToSpec) {
  TableMetadata table = After(TestTable(), AddSpec(kByDay));
  table =
      After(table, AddSpec("{'source-id': 1, 'name': 'id', 'transform': 'identity'}," + kByDay) +
                       ",{'action': 'remove-partition-specs', 'spec-ids': [1]}");
  EXPECT_EQ(table.FindSpec(1), nullptr);
  EXPECT_EQ(table.FindSpec(2)->fields[0].field_id, 1001);
  EXPECT_EQ(table.FindSpec(2)->fields[1].field_id, 1000);
}

TEST(ApplyCommit, RefusesWhatEnginesCouldNotLoad) {
  const TableMetadata table =
      After(WithSnapshots(TestTable(), 2), AddSpec(kByDay) + kUseSpec + "," + kSortByName);
  const std::string at = ",{'id': 2, 'name': 'at', 'required': false, 'type': 'timestamp'}";
  const std::string ref = "{'action': 'set-snapshot-ref', 'ref-name': 'r', 'snapshot-id': 1, ";
  const auto set = [](std::string_view property) {
    return fmt::format("{{'action': 'set-properties', 'updates': {{{}}}}}", property);
  };
  const struct {
    std::string updates, want;
    ErrorCode code = kInvalidArgument;
  } cases[] = {
      {"{'action': 'add-view-version'}", "updates[0]: 'add-view-version' is not an update"},
      {"{'action': 'set-properties'}", "'updates' is missing"},
      {"{'action': 'assign-uuid', 'uuid': '00000000-0000-0000-0000-000000000001'}", "reassign"},
      {"{'action': 'assign-uuid', 'uuid': '1'}", "not a UUID"},
      {"{'action': 'upgrade-format-version', 'format-version': 1}",
       "Cannot downgrade v2 table to v1"},
      {"{'action': 'upgrade-format-version', 'format-version': 4}", "Unsupported format version"},
      {"{'action': 'set-location', 'location': '/'}", "must name a folder"},
      {set("'commit.retry.num-retries': '-1'"), "whole number"},
      {set("'schema.name-mapping.default': '[{}]'"), "'names' is missing"},
      {kUseSchema.substr(1), "no schema has been added"},
      {"{'action': 'set-current-schema', 'schema-id': 5}", "unknown schema: 5"},
      {"{'action': 'set-default-spec', 'spec-id': 5}", "unknown spec: 5"},
      {"{'action': 'set-default-sort-order', 'sort-order-id': 5}", "unknown order: 5"},
      {"{'action': 'remove-schemas', 'schema-ids': [0]}", "Cannot remove the current schema"},
      {"{'action': 'remove-partition-specs', 'spec-ids': [1]}", "Cannot remove the default"},
      {AddSchema("") + kUseSchema, "partition field 'day': Cannot find source column 2"},
      {AddSchema(at) + kUseSchema, "Cannot find source column 3 for sort field"},
      {AddSchema(at + ",{'id': 3, 'name': 'day', 'required': false, 'type': 'int'}") + kUseSchema,
       "a column other than its source"},
      {AddSchema(at + ",{'id': 3, 'name': 'n', 'required': false, 'type': 'int'}") + kUseSchema +
           ",{'action': 'remove-schemas', 'schema-ids': [0]}",
       "snapshot 1 needs schema 0", kConflict},
      {AddSpec("{'source-id': 1, 'field-id': 1000, 'name': 'i', 'transform': 'identity'}"),
       "which spec 1 gave to 'day'"},
      {AddSpec(kByDay + ",{'source-id': 1, 'field-id': 1001, 'name': 'i', 'transform': 'void'}"),
       "or none"},
      {AddSpec(kByDay + "," + kByDay), "more than once"},
      {AddSpec("{'source-id': 5, 'name': 'p', 'transform': 'identity'}"), "inside a list"},
      {AddSpec("{'source-id': 4, 'name': 'p', 'transform': 'identity'}"),
       "Invalid source type list"},
      {AddSpec("{'source-id': 3, 'name': 'p', 'transform': 'hour'}"), "Invalid source type string"},
      {AddSpec("{'source-id': 3, 'name': 'p', 'transform': 'bucket[0]'}"), "positive number"},
      {AddSpec("{'source-id': 3, 'name': 'p', 'transform': 'zorder'}"), "not an Iceberg transform"},
      {AddSnapshot(2), "Snapshot already exists for id: 2"},
      {AddSnapshot(3, "'sequence-number': 2"),
       "sequence number 2 older than last sequence number 2", kConflict},
      {AddSnapshot(3, "'schema-id': 4"), "snapshot 3 needs schema 4", kConflict},
      {AddSnapshot(3, "'snapshot-id': -1"), "negative"},
      {AddSnapshot(3, "'timestamp-ms': -1"), "not a time"},
      {AddSnapshot(3, "'summary': {}"), "needs a summary"},
      {AddSnapshot(3, "'summary': {'operation': 'merge'}"), "must be append"},
      {AddSnapshot(3, "'manifest-list': null, 'manifests': []"), "needs a 'manifest-list'"},
      {AddSnapshot(3, "'first-row-id': 0"), "without 'added-rows'"},
      {AddSnapshot(3, "'parent-snapshot-id': 4") + "," + AddSnapshot(4), "after its parent"},
      {SetRef("b", 9), "Cannot set b to unknown snapshot: 9"},
      {SetRef("main", 1, "tag"), "must be a branch"},
      {ref + "'type': 'tag', 'min-snapshots-to-keep': 1}", "cannot have"},
      {ref + "'type': 'branch', 'max-ref-age-ms': 0}", "greater than 0"},
      {"{'action': 'remove-snapshots', 'snapshot-ids': [2]}", "branch 'main' is at it", kConflict},
      {"{'action': 'remove-snapshots', 'snapshot-ids': [1]}," + SetRef("b", 1), "unknown snapshot"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT([&] { After(table, c.updates); }, Fails(c.code, c.want)) << c.updates;
  }
}

TEST(ApplyCommit, HoldsFormat1ToItsOwnRules) {
  const TableMetadata table = TestTable(1);
  EXPECT_THAT([&] { After(table, AddSnapshot(1)); }, Fails(kInvalidArgument, "must be 0 in v1"));
  EXPECT_THAT(
      [&] {
        After(table,
              AddSpec("{'source-id': 1, 'field-id': 1001, 'name': 'p', 'transform': 'void'}"));
      },
      Fails(kInvalidArgument, "sequential IDs"));
  EXPECT_EQ(JsonOf(After(table, AddSpec(kByDay) + kUseSpec))["partition-spec"][0]["field-id"],
            1000);
}

TEST(ApplyCommit, GivesEachRowItsOwnId) {
  const auto rows = [](int id, int64_t first) {
    return AddSnapshot(id, fmt::format("'first-row-id': {}, 'added-rows': 10", first));
  };
  const TableMetadata table = After(TestTable(3), rows(1, 0) + "," + rows(2, 15));
  EXPECT_EQ(table.next_row_id, 25);
  EXPECT_THAT([&] { After(table, rows(3, 24)); }, Fails(kConflict, "next-row-id: 24 < 25"));
  EXPECT_THAT([&] { After(table, rows(3, INT64_MAX)); }, Fails(kInvalidArgument, "highest row id"));
  EXPECT_THAT([&] { After(table, AddSnapshot(3)); },
              Fails(kInvalidArgument, "first-row-id is null"));
}

TEST(ApplyCommit, LogsWhenEachSnapshotBecameCurrent) {
  TableMetadata table = WithSnapshots(TestTable(), 1);
  table = After(table, AddSnapshot(2) + "," + SetRef("main", 2) + "," + AddSnapshot(3) + "," +
                           SetRef("main", 3));
  table = After(table, SetRef("main", 1), kTestNowMs + 50);
  // Writers whose clocks are far behind and far ahead, and then the catalog's own goes back.
  table =
      After(table, AddSnapshot(4, "'timestamp-ms': 1") + "," + SetRef("main", 4), kTestNowMs + 60);
  table = After(table, AddSnapshot(900'000) + "," + SetRef("main", 900'000), kTestNowMs + 70);
  table = After(table, SetRef("main", 4), 0);
  EXPECT_THAT(LogOf(table), ElementsAre(Pair(1, 1), Pair(3, 3), Pair(1, 50), Pair(4, 60),
                                        Pair(900'000, 70), Pair(4, 70)));
}

TEST(ApplyCommit, ExpiresASnapshotWithItsStatisticsAndTheLogBeforeIt) {
  TableMetadata table = WithSnapshots(TestTable(), 4);
  table.partition_statistics = {{2, "p", R"({"file-size-in-bytes":1})"}};
  table = After(After(table, SetRef("v", 2, "tag")), R"(
      {'action': 'remove-snapshots', 'snapshot-ids': [2, 99]},
      {'action': 'remove-snapshot-ref', 'ref-name': 'v'})");
  EXPECT_EQ(table.snapshots.size(), 3);
  EXPECT_THAT(table.partition_statistics, IsEmpty());
  EXPECT_THAT(LogOf(table), ElementsAre(Pair(3, 3), Pair(4, 4)));
}

TEST(ApplyCommit, TrimsTheMetadataLog) {
  TableMetadata table = TestTable();
  const TableCommit touch = TestCommit("{'action': 'remove-properties', 'removals': ['a']}");
  for (int i = 1; i <= 102; ++i)
    table = *ApplyCommit(table, std::to_string(i), touch, kTestNowMs + i);
  ASSERT_EQ(table.metadata_log.size(), 100);
  EXPECT_EQ(table.metadata_log.front().metadata_file, "3");
  EXPECT_EQ(table.metadata_log.back().timestamp_ms, kTestNowMs + 101);
  table = After(
      table,
      "{'action': 'set-properties', 'updates': {'write.metadata.previous-versions-max': '0'}}");
  ASSERT_EQ(table.metadata_log.size(), 1);
  EXPECT_EQ(table.metadata_log[0].metadata_file, "old.json");
}

TEST(ApplyCommit, KeepsAMemberOfABranchThatItsWriterDoesNotKnow) {
  TableMetadata table = WithSnapshots(TestTable(), 2);
  table.refs["main"].other_json = table.other_json = R"({"x":1})";
  const Json moved = JsonOf(After(table, SetRef("main", 1)));
  EXPECT_EQ(moved["x"], 1);
  EXPECT_EQ(moved["refs"]["main"]["x"], 1);
}

TEST(ApplyCommit, TakesAnyNumberOfSnapshotUpdatesButNotOfLayoutUpdates) {
  constexpr int kCount = 50'000;
  TableCommit grow = TestCommit(AddSnapshot(1));
  TableCommit shrink;
  for (int id = 2; id <= kCount; ++id) {
    auto& added =
        std::get<update::AddSnapshot>(grow.updates.emplace_back(grow.updates[0])).snapshot;
    added.snapshot_id = added.sequence_number = id;
    shrink.updates.emplace_back(update::RemoveSnapshots{{id}});
  }
  const TableMetadata big = *ApplyCommit(TestTable(), "f", grow, kTestNowMs);
  EXPECT_EQ(big.snapshots.size(), kCount);
  EXPECT_EQ(ApplyCommit(big, "f", shrink, kTestNowMs)->snapshots.size(), 1);
  const TableCommit many{.updates = std::vector<TableUpdate>(1001, update::SetCurrentSchema{0})};
  EXPECT_THAT([&] { ApplyCommit(big, "f", many, 0); }, Fails(kInvalidArgument, "at most 1000"));
}

TEST(WithReferencedSnapshots, KeepsTheLogWhole) {
  const auto table =
      WithReferencedSnapshots(After(WithSnapshots(TestTable(), 3), SetRef("v", 1, "tag")));
  EXPECT_EQ(table.snapshots.size(), 2);
  EXPECT_EQ(table.FindSnapshot(2), nullptr);
  EXPECT_EQ(table.snapshot_log.size(), 3);
}

}  // namespace
}  // namespace tarn::iceberg
