#include "iceberg/filter_json.h"

#include "base/test_bytes.h"
#include "base/test_failure.h"
#include "iceberg/test_commits.h"
#include "iceberg/value_json.h"
#include "schema/test_values.h"

namespace tarn::iceberg {
namespace {

using enum Predicate::Op;

TEST(ValueJson, IsWrittenAsJavaReadsItAndReadsBack) {
  const struct {
    std::string_view type;
    Value value;
    std::string_view json;
  } cases[] = {
      {"boolean", Long(1), "true"},
      {"double", 2.0, "2.0"},
      {"double", -1e300, "-1e+300"},
      {"float", double{INFINITY}, "'Infinity'"},
      {"decimal(9, 3)", Unscaled(-5), "'-0.005'"},
      {"decimal(9, 0)", Unscaled(70), "'70'"},
      {"date", Long(-1), "'1969-12-31'"},
      {"date", Long(2'932'897), "'+10000-01-01'"},
      {"time", Long(1), "'00:00:00.000001'"},
      {"timestamptz", Long(-1), "'1969-12-31T23:59:59.999999+00:00'"},
      {"timestamp_ns", Long(-1), "'1969-12-31T23:59:59.999999999'"},
      {"uuid", Unhex("f79c3e09677c4bbda4793f349cb785e7"), "'f79c3e09-677c-4bbd-a479-3f349cb785e7'"},
      {"binary", Unhex("00ff"), "'00FF'"},
  };
  for (const auto& c : cases) {
    JsonWriter out;
    WriteValue(TypeOf(c.type), c.value, out);
    EXPECT_EQ(out.Take(), ToText(Quoted(c.json)));
    EXPECT_EQ(ParseLiteral(TypeOf(c.type), Quoted(c.json)), c.value) << c.json;
  }
}

TEST(ValueJson, ALiteralIsNeverRoundedIntoAnExactType) {
  const struct {
    std::string_view type, json;
    Value want;
  } cases[] = {
      {"int", "2.0", Long(2)},
      {"int", "1.5", {}},
      {"long", "9223372036854775808", {}},
      {"decimal(9, 2)", "3", Unscaled(300)},
      {"decimal(9, 2)", "'0.001'", {}},
      {"float", "0.1", double{0.1F}},
      {"date", "19000", Long(19000)},
      {"date", "'2024-01-01T00:00:01'", {}},
      {"timestamptz", "'1970-01-01T01:00:00+01:00'", Long(0)},
      {"timestamp", "'1970-01-01T00:00:00.0000001'", {}},
      {"timestamp_ns", "5", {}},
  };
  for (const auto& c : cases)
    EXPECT_EQ(ParseLiteral(TypeOf(c.type), Quoted(c.json)), c.want) << c.json;
  EXPECT_FAILS(kInvalidArgument, "type binary", ParseLiteral(TypeOf("binary"), Quoted("'ABC'")));
}

Filter Parse(std::string_view json) {
  const TableMetadata table = TestTable();
  const Type& columns = table.CurrentSchema().columns;
  return ParseFilter(Quoted(json), ColumnNames(columns, columns, /*case_sensitive=*/false));
}

TEST(FilterJson, TakesOperandsAndGivesBackTerms) {
  const Filter filter = Parse(
      "{'type': 'lt', 'left': {'type': 'literal', 'value': 3}, 'right': {'type': 'apply', "
      "'function': ['bucket'], 'arguments': [8, {'type': 'reference', 'name': 'ID'}]}}");
  EXPECT_EQ(filter.predicate, (Predicate{kGt, 1, "bucket[8]", {Long(3)}}));
  EXPECT_EQ(ParseJson(filter.json),
            Quoted("{'type': 'gt', 'value': 3, 'term': {'type': 'transform', 'term': 'id', "
                   "'transform': 'bucket[8]'}}"));
}

TEST(FilterJson, WhatMetadataCannotAnswerTestsNoColumn) {
  const Filter filter = Parse(
      "{'type': 'eq', 'left': {'type': 'reference', 'id': 1}, 'right': {'type': 'reference', 'id': "
      "3}}");
  EXPECT_EQ(filter.predicate.field_id, -1);
  EXPECT_EQ(filter.json, "");
  EXPECT_FAILS(kInvalidArgument, "cannot test a long", Parse("{'type': 'is-nan', 'term': 'id'}"));
  EXPECT_FAILS(kInvalidArgument, "'like'", Parse("{'type': 'like', 'term': 'name'}"));
}

}  // namespace
}  // namespace tarn::iceberg
