#include "iceberg/rules.h"

#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "iceberg/json_codec.h"
#include "iceberg/test_commits.h"

namespace tarn::iceberg {
namespace {

using enum ErrorCode;

// A schema of one optional column, with `changes` made to it.
Schema OneColumn(const std::string& changes, std::string_view more = "") {
  Json field = Quoted("{'id': 1, 'name': 'a', 'required': false, 'type': 'int'}");
  field.update(Quoted("{" + changes + "}"));
  return ParseSchema(Quoted(fmt::format("{{'fields': [{}{}]}}", ToText(field), more)));
}

TEST(CheckSchema, NamesTheColumnAtFault) {
  const std::string nested =
      "'type': {'type': 'struct', 'fields': [{'id': 2, 'name': 'b', 'required': true, 'type': "
      "'int'}]}";
  const struct {
    Schema schema;
    std::string want;
    int format_version = 3;
    std::vector<int32_t> identifiers;
  } cases[] = {
      {OneColumn("'name': ''"), "column 1 has no name"},
      {OneColumn("'id': 2147483448"), "is not 0 to 2147483447"},
      {OneColumn("'id': 2," + nested), "'a' and 'a.b' both have id 2"},
      {OneColumn(nested, ",{'id': 3, 'name': 'a.b', 'required': true, 'type': 'int'}"),
       "two columns are named 'a.b'"},
      {OneColumn("'type': 'variant'"), "column 'a': variant is not supported until v3", 2},
      {OneColumn("'initial-default': 1"), "not supported until v3", 2},
      {OneColumn("'type': 'unknown', 'required': true"), "must be optional"},
      {OneColumn("'type': 'decimal(2, 3)'"), "scale cannot exceed"},
      {OneColumn("'type': 'geography(srid:4326, flat)'"), "not an Iceberg type"},
      {OneColumn(""), "identifier field 7 is not in", 3, {7}},
      {OneColumn("'type': 'float', 'required': true"), "cannot be of type float", 3, {1}},
      {OneColumn(nested), "needs 'a' to be required", 3, {2}},
  };
  for (auto c : cases) {
    c.schema.identifier_field_ids = c.identifiers;
    EXPECT_THAT([&] { CheckSchema(c.schema, c.format_version); }, Fails(kInvalidArgument, c.want));
  }
}

TEST(CheckSchema, AcceptsOnlyDefaultsOfTheColumnsType) {
  const struct {
    std::string type, good;
    std::vector<std::string> bad;
  } cases[] = {
      {"boolean", "true", {"1"}},
      {"int", "-2147483648", {"2147483648", "'1'"}},
      {"long", "2147483648", {"1.5"}},
      {"float", "1.0", {"1", "1e39"}},
      {"double", "1e39", {"'NaN'"}},
      {"decimal(4, 2)", "'-14.20'", {"14.2", "'14.2'", "'140.20'", "'.20'"}},
      {"decimal(2, 2)", "'0.20'", {"'1.20'"}},
      {"date", "'2024-02-29'", {"'2023-02-29'", "'2024-2-9'", "1"}},
      {"time", "'22:31:08.123456'", {"'24:00:00'", "'22:31:08.'", "'22:60:00'"}},
      {"timestamp", "'2017-11-16T22:31:08'", {"'2017-11-16 22:31:08'", "'2017-11-16T22:31:08Z'"}},
      {"timestamptz", "'2017-11-16T22:31:08+00:00'", {"'2017-11-16T22:31:08+01:00'"}},
      {"timestamp_ns", "'2017-11-16T22:31:08.123456789'", {"'2300-01-01T00:00:00'"}},
      {"string", "''", {"1"}},
      {"uuid", "'f79c3e09-677c-4bbd-a479-3f349cb785e7'", {"'f79c3e09'"}},
      {"fixed[2]", "'00Ff'", {"'00'", "'zzzz'"}},
      {"binary", "''", {"'0'"}},
      {"variant", "null", {"{}", "'00'"}},
  };
  for (const auto& c : cases) {
    for (const std::string key : {"initial-default", "write-default"}) {
      const auto check = [&](const std::string& value) {
        CheckSchema(OneColumn(fmt::format("'type': '{}', '{}': {}", c.type, key, value)), 3);
      };
      EXPECT_NO_THROW(check(c.good)) << c.type;
      for (const auto& bad : c.bad)
        EXPECT_THAT([&] { check(bad); }, Fails(kInvalidArgument, key)) << bad;
    }
  }
}

TEST(CheckLoadable, RefusesAFileThatContradictsItself) {
  const Json good = ParseJson(ToJsonText(WithSnapshots(TestTable(), 2)));
  const struct {
    std::string pointer, value, want;
  } cases[] = {
      {"/table-uuid", "'t'", "not a UUID"},
      {"/last-column-id", "4", "above 'last-column-id'"},
      {"/last-sequence-number", "1", "above 'last-sequence-number'"},
      {"/last-updated-ms", "1", "ends after 'last-updated-ms'"},
      {"/snapshots/0/snapshot-id", "2", "snapshot id 2 is negative or repeated"},
      {"/snapshot-log/1/timestamp-ms", "1", "'snapshot-log' is out of order"},
      {"/partition-specs/1", "{'spec-id': 0, 'fields': []}", "spec id 0 is negative or repeated"},
      {"/sort-orders/1", "{'order-id': 1, 'fields': []}", "id 0 is for the unsorted order"},
      {"/refs/main/type", "'tag'", "must be a branch"},
  };
  for (const auto& c : cases) {
    Json json = good;
    json[Json::json_pointer(c.pointer)] = Quoted(c.value);
    EXPECT_THAT([&] { CheckLoadable(ParseTableMetadata(ToText(json))); },
                Fails(kInvalidArgument, c.want));
  }
}

// Its ids come from so few that updates often collide.
std::string AnyUpdate(const TableMetadata& table) {
  const auto pick = [](std::vector<std::string> choices) { return *rc::gen::elementOf(choices); };
  const auto number = [](int from, int to) {
    return *rc::gen::resize(100, rc::gen::inRange(from, to + 1));
  };
  const int id = number(1, 6);
  const std::string transform = pick({"identity", "void", "day", "bucket[2]", "truncate[2]"});
  const std::string ids = fmt::format("[{}]", number(0, 3));
  return pick({
      fmt::format("{{'action': 'upgrade-format-version', 'format-version': {}}}", number(1, 3)),
      fmt::format(R"({{'action': 'add-schema', 'schema': {{'fields': [
          {{'id': 1, 'name': 'id', 'required': true, 'type': 'long'}},
          {{'id': {}, 'name': '{}', 'required': false, 'type': '{}'}}]}}}})",
                  id, pick({"p", "q"}), pick({"date", "string", "double", "variant"})),
      fmt::format(R"({{'action': 'add-spec', 'spec': {{'fields': [
          {{'source-id': {}, 'name': '{}', 'transform': '{}'}}]}}}})",
                  number(1, 3), pick({"p", "id"}), transform),
      fmt::format(R"({{'action': 'add-sort-order', 'sort-order': {{'fields': [{{'source-id': {},
          'transform': '{}', 'direction': 'asc', 'null-order': 'nulls-last'}}]}}}})",
                  number(1, 3), transform),
      fmt::format("{{'action': 'set-current-schema', 'schema-id': {}}}", number(-1, 2)),
      fmt::format("{{'action': 'set-default-spec', 'spec-id': {}}}", number(-1, 2)),
      fmt::format("{{'action': 'set-default-sort-order', 'sort-order-id': {}}}", number(-1, 2)),
      "{'action': 'remove-schemas', 'schema-ids': " + ids + "}",
      "{'action': 'remove-partition-specs', 'spec-ids': " + ids + "}",
      "{'action': 'remove-snapshots', 'snapshot-ids': " + ids + "}",
      "{'action': 'remove-snapshot-ref', 'ref-name': '" + pick({"main", "b"}) + "'}",
      SetRef(pick({"main", "b"}), id, pick({"branch", "tag"})),
      AddSnapshot(id, fmt::format(R"('sequence-number': {}, 'timestamp-ms': {}, 'schema-id': {},
                                     'first-row-id': {}, 'added-rows': 2)",
                                  table.last_sequence_number + (table.format_version > 1),
                                  kTestNowMs + number(-4, 4) * 40'000, table.current_schema_id,
                                  table.next_row_id)) +
          "," + SetRef("main", id),
  });
}

RC_GTEST_PROP(ApplyCommit, LeavesALoadableTableWhateverItIsSent, ()) {
  TableMetadata table = TestTable(*rc::gen::element(1, 2, 3));
  for (int step = 0; step < 30; ++step) {
    std::vector<std::string> updates(*rc::gen::element(1, 1, 2, 3));
    for (std::string& update : updates) update = AnyUpdate(table);
    const TableCommit commit = TestCommit(fmt::format("{}", fmt::join(updates, ",")));
    std::optional<TableMetadata> next;
    try {
      next = ApplyCommit(table, "f", commit, kTestNowMs + *rc::gen::element(-90'000, 0, 90'000));
    } catch (const Error& error) {
      RC_ASSERT(error.code() == kInvalidArgument || error.code() == kConflict);
    }
    if (!next) continue;
    CheckLoadable(ParseTableMetadata(ToJsonText(*next)));
    RC_ASSERT(next->last_sequence_number >= table.last_sequence_number);
    RC_ASSERT(next->last_column_id >= table.last_column_id);
    RC_ASSERT(next->last_partition_id >= table.last_partition_id);
    RC_ASSERT(next->next_row_id >= table.next_row_id);
    for (const auto& snapshot : next->snapshots)
      RC_ASSERT(!!next->FindSchema(*snapshot->schema_id));
    for (const auto& entry : next->snapshot_log) RC_ASSERT(!!next->FindSnapshot(entry.snapshot_id));
    if (const Snapshot* current = next->CurrentSnapshot()) {
      RC_ASSERT(next->snapshot_log.back().snapshot_id == current->snapshot_id);
    }
    table = *std::move(next);
  }
}

}  // namespace
}  // namespace tarn::iceberg
