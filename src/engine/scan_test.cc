#include "engine/scan.h"

#include <arrow/io/file.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <parquet/api/writer.h>

#include <random>
#include <set>

#include "base/ids.h"
#include "base/test_failure.h"
#include "base/worker_pool.h"
#include "delta/legacy_calendar.h"
#include "engine/sql_text.h"
#include "engine/test_engine.h"
#include "storage/parquet_file.h"

namespace tarn::engine {
namespace {

using parquet::LogicalType;
using parquet::Repetition;
using parquet::schema::GroupNode;
using parquet::schema::PrimitiveNode;
using table::DataFile;
using testing::HasSubstr;

// Numbers its fields from 1, parents first.
Type Columns(std::string_view fields) {
  Type type = ParseSqlType(fmt::format("STRUCT({})", fields));
  int32_t next = 0;
  const std::function<void(Type&)> number = [&](Type& parent) {
    for (Field& field : parent.fields) {
      field.id = ++next;
      field.physical_name = field.name;
      number(field.type);
    }
  };
  number(type);
  return type;
}

class Table final : public table::Snapshot {
 public:
  Table(table::Format format, std::string_view columns) {
    shape = {.format = format,
             .location = "file://" + worker->scratch_folder(),
             .columns = Columns(columns),
             .match = format == table::Format::kDelta ? table::ColumnMatch::kByPhysicalName
                                                      : table::ColumnMatch::kById,
             .specs = {{}}};
  }

  std::optional<int64_t> version() const override { return 0; }
  const table::Layout& layout() const override { return shape; }
  std::vector<DataFile> LoadFiles(const table::ScanOptions&) const override { return files; }
  RowPositions LoadDeletedRows(const DataFile& file) const override {
    RowPositions rows;
    for (const int64_t row : deleted.at(file.position_deletes_id)) rows.Add(row);
    return rows;
  }

  DataFile Write(std::string_view select, std::string_view options = "") {
    const std::string path =
        fmt::format("{}/c0=1-{}.parquet", worker->scratch_folder(), RandomId());
    worker->Execute(fmt::format("COPY ({}) TO '{}' (FORMAT parquet, {})", select, path,
                                options.empty() ? "COMPRESSION snappy" : options));
    return {.url = "file://" + path,
            .size = static_cast<int64_t>(std::filesystem::file_size(path))};
  }
  DataFile& Add(std::string_view select, std::string_view options = "") {
    return files.emplace_back(Write(select, options));
  }
  // A file of one row and one INT64 leaf, for schemas that DuckDB cannot write.
  void AddLeaf(const parquet::schema::NodePtr& column, int64_t value) {
    const std::string path = fmt::format("{}/{}.parquet", worker->scratch_folder(), RandomId());
    const auto root = GroupNode::Make("root", Repetition::REQUIRED, {column});
    const auto writer =
        parquet::ParquetFileWriter::Open(Check(arrow::io::FileOutputStream::Open(path), path),
                                         std::static_pointer_cast<GroupNode>(root));
    auto* leaf = static_cast<parquet::Int64Writer*>(writer->AppendRowGroup()->NextColumn());
    const int16_t defined = leaf->descr()->max_definition_level();
    const int16_t first = 0;
    leaf->WriteBatch(1, &defined, &first, &value);
    writer->Close();
    files.push_back(
        {.url = "file://" + path, .size = static_cast<int64_t>(std::filesystem::file_size(path))});
  }
  void Delete(DataFile& file, std::set<int64_t> rows) {
    deleted[file.position_deletes_id = RandomUuid()] = std::move(rows);
  }
  std::shared_ptr<table::EqualityDeletes> Equality(std::string_view select, std::string_view ids,
                                                   std::vector<int32_t> field_ids) {
    const DataFile file = Write(select, fmt::format("FIELD_IDS {}", ids));
    return std::make_shared<table::EqualityDeletes>(file.url, file.size, std::move(field_ids));
  }

  // `query` reads from t.
  std::string Ask(std::string_view query = "FROM t ORDER BY ALL", ExtraColumns extra = {}) {
    const std::string scan = PrepareScan(*worker, *this, files, extra);
    const std::vector<TextColumn> columns = worker->Describe(scan);
    for (size_t i = 0; i < shape.columns.fields.size(); ++i) {
      EXPECT_EQ(SqlType(ParseSqlType(columns.at(i).type)), SqlType(shape.columns.fields[i].type));
    }
    std::vector<std::string> lines;
    for (const TextRow& row : worker->QueryText(fmt::format("WITH t AS ({}) {}", scan, query))) {
      std::vector<std::string> cells;
      for (const auto& cell : row) cells.push_back(cell.value_or("-"));
      lines.push_back(fmt::to_string(fmt::join(cells, " ")));
    }
    return fmt::to_string(fmt::join(lines, "; "));
  }

  std::unique_ptr<Worker> worker = SharedEngine().engine.Take({});
  table::Layout shape;
  std::vector<DataFile> files;
  std::map<std::string, std::set<int64_t>> deleted;
};

constexpr auto kDelta = table::Format::kDelta;
constexpr auto kIceberg = table::Format::kIceberg;

TEST(Scan, FindsColumnsByIdAtEveryDepth) {
  Table t(kIceberg, "a BIGINT, s STRUCT(x DOUBLE, y VARCHAR)[], m MAP(BIGINT, STRUCT(z DATE))");
  EXPECT_EQ(t.Ask(), "");
  t.Add(
      "SELECT 1 AS s, [{y: 0.5::FLOAT, x: 'gone'}, NULL] AS a, MAP {7: {q: DATE '2020-01-02'}} AS "
      "k",
      "FIELD_IDS {s: 1, a: {__duckdb_field_id: 2, element: {__duckdb_field_id: 3, y: 4, x: 99}}, "
      "k: {__duckdb_field_id: 6, key: 7, value: {__duckdb_field_id: 8, q: 9}}}");
  t.Add("SELECT 2 AS file_index, 5 AS a", "FIELD_IDS {file_index: 1, a: 98}");
  EXPECT_EQ(t.Ask(), "1 [{'x': 0.5, 'y': NULL}, NULL] {7={'z': 2020-01-02}}; 2 - -");
}

TEST(Scan, NeedsANameMappingForIcebergFilesWithoutIds) {
  Table t(kIceberg, "a INTEGER, s STRUCT(x INTEGER)");
  t.Add("SELECT 1 AS old, 2 AS a, {y: 3} AS s");
  EXPECT_FAILS(kCorrupt, "no name mapping", t.Ask());
  t.shape.name_mapping = R"([{"field-id": 1, "names": ["old"]},
      {"field-id": 2, "names": ["s"], "fields": [{"field-id": 3, "names": ["y"]}]}])";
  EXPECT_EQ(t.Ask(), "1 {'x': 3}");
}

TEST(Scan, FillsInitialDefaults) {
  Table t(kIceberg, "a INTEGER, b BLOB, c TIMESTAMPTZ, s STRUCT(x DECIMAL(4,2))");
  std::vector<Field>& fields = t.shape.columns.fields;
  fields[0].other_json = R"({"initial-default": 9})";
  fields[1].other_json = R"({"initial-default": "41ff"})";
  fields[2].other_json = R"({"initial-default": "2017-11-16T22:31:08.123456+00:00"})";
  fields[3].other_json = R"({"initial-default": {}})";
  fields[3].type.fields[0].other_json = R"({"initial-default": "14.20"})";
  t.Add("SELECT NULL::INTEGER AS a", "FIELD_IDS {a: 1}");
  EXPECT_EQ(t.Ask(), "- A\\xFF 2017-11-16 22:31:08.123456+00 {'x': 14.20}");
}

TEST(Scan, PartitionValuesWinInDeltaAndFillInIceberg) {
  for (const auto format : {kDelta, kIceberg}) {
    Table t(format, "a INTEGER, p DATE, q BLOB");
    t.shape.specs = {{.fields = {{.source_id = 2, .transform = "identity"},
                                 {.source_id = 3, .transform = "identity"}}}};
    t.Add("SELECT 1 AS A", "FIELD_IDS {A: 1}").partition = {int64_t{1}, std::string("\0", 1)};
    t.Add("SELECT 2 AS A", "FIELD_IDS {A: 1}").partition = {{}, std::string("x")};
    t.Add("SELECT 3 AS a, DATE '2000-01-01' AS p", "FIELD_IDS {a: 1, p: 2}").partition = {
        int64_t{2}, {}};
    EXPECT_EQ(t.Ask(), std::string("1 1970-01-02 \\x00; 2 - x; 3 ") +
                           (format == kDelta ? "1970-01-03 -" : "2000-01-01 -"));
  }
}

TEST(Scan, ConvertsOldTypesAndRefusesWrongOnes) {
  Table t(kDelta, "a DOUBLE, b DECIMAL(9,3), c TIMESTAMPTZ, d TIMESTAMP, e VARCHAR, f BLOB");
  t.Add(R"(SELECT 1::TINYINT a, 1.5 b, TIMESTAMP_NS '1969-12-31 23:59:59.9999999' c,
           DATE '2020-01-01' d, encode('é') e, 'é\' f)");
  EXPECT_EQ(t.Ask(),
            R"(1.0 1.500 1969-12-31 23:59:59.999999+00 2020-01-01 00:00:00 é \xC3\xA9\x5C)");
  t.Add("SELECT '1' AS a");
  EXPECT_FAILS(kCorrupt, "column a is a double stored as string", t.Ask());
}

TEST(Scan, ReadsTheLegacyCalendarAsThePublisherDoes) {
  Table t(kDelta, "n BIGINT, d DATE, ts TIMESTAMPTZ");
  const std::string days =
      "SELECT range n, DATE '1970-01-01' + range::INTEGER d, "
      "make_timestamptz(range * 86400000000 + 5) ts FROM range(-800000, -140000, 7)";
  t.Add(days, "KV_METADATA {'org.apache.spark.version': '2.4.8'}");
  int64_t sum = 0;
  for (int64_t day = -800'000; day < -140'000; day += 7) {
    sum += (delta::RebaseJulianDay(day) - day) * day;
  }
  EXPECT_EQ(t.Ask("SELECT sum((d - DATE '1970-01-01' - n) * n), "
                  "sum(((epoch_us(ts) - 5) // 86400000000 - n) * n) FROM t"),
            fmt::format("{0} {0}", sum));
  t.Add(days + " LIMIT 1",
        "KV_METADATA {'org.apache.spark.version': '2.4.8', "
        "'org.apache.spark.timeZone': 'Asia/Tokyo'}");
  EXPECT_FAILS(kInvalidArgument, "Asia/Tokyo", t.Ask("SELECT max(ts) FROM t"));
}

TEST(Scan, ReadsVariantsWhetherOrNotTheyAreMarked) {
  Table t(kDelta, "n INTEGER, v VARIANT");
  t.Add("SELECT 1 AS n, {k: 5}::VARIANT AS v");
  t.Add(R"(SELECT 2 AS n, {value: '\x0C\x2A'::BLOB, metadata: '\x01\x00\x00'::BLOB} AS v)");
  EXPECT_EQ(t.Ask("FROM t ORDER BY n"), "1 {'k': 5}; 2 42");
}

TEST(Scan, KeepsTheNanosecondsOfATimestampWithAZone) {
  Table t(kIceberg, "ts TIMESTAMP_NS");
  t.shape.columns.fields[0].type.kind = TypeKind::kTimestampTzNs;
  const auto type = LogicalType::Timestamp(true, LogicalType::TimeUnit::NANOS);
  t.AddLeaf(PrimitiveNode::Make("ts", Repetition::OPTIONAL, type, parquet::Type::INT64, -1, 1),
            1001);
  EXPECT_EQ(t.Ask(), "1970-01-01 00:00:00.000001001");
}

TEST(Scan, ReadsEveryOldListLayout) {
  const auto leaf = [](const char* name, Repetition::type repetition) {
    return PrimitiveNode::Make(name, repetition, parquet::Type::INT64);
  };
  const auto repeated = [](const char* name, const parquet::schema::NodePtr& member) {
    return GroupNode::Make(name, Repetition::REPEATED, {member});
  };
  const auto list = [](const parquet::schema::NodePtr& member) {
    return GroupNode::Make("a", Repetition::OPTIONAL, {member}, LogicalType::List());
  };
  const auto x = [&] { return leaf("x", Repetition::OPTIONAL); };
  Table numbers(kDelta, "a BIGINT[]");
  numbers.AddLeaf(leaf("a", Repetition::REPEATED), 1);
  numbers.AddLeaf(list(leaf("array", Repetition::REPEATED)), 2);
  numbers.AddLeaf(list(repeated("bag", x())), 3);
  EXPECT_EQ(numbers.Ask(), "[1]; [2]; [3]");
  Table structs(kDelta, "a STRUCT(x BIGINT)[]");
  structs.AddLeaf(repeated("a", x()), 1);
  structs.AddLeaf(list(repeated("array", x())), 2);
  structs.AddLeaf(list(repeated("a_tuple", x())), 3);
  structs.AddLeaf(list(repeated("bag", GroupNode::Make("array", Repetition::OPTIONAL, {x()}))), 4);
  EXPECT_EQ(structs.Ask(), "[{'x': 1}]; [{'x': 2}]; [{'x': 3}]; [{'x': 4}]");
}

TEST(Scan, GivesPositionsAndLineage) {
  Table t(kIceberg, "a INTEGER");
  t.shape.row_lineage = {{.id = 2147483540, .type = {TypeKind::kLong}},
                         {.id = 2147483539, .type = {TypeKind::kLong}}};
  t.Add("SELECT 0 AS a", "FIELD_IDS {a: 1}");
  DataFile& file = t.Add("FROM (VALUES (1, 7, 3), (2, 8, 3), (3, NULL, NULL)) v(a, r, u)",
                         "FIELD_IDS {a: 1, r: 2147483540, u: 2147483539}");
  file.first_row_id = 100;
  file.sequence_number = 9;
  t.Delete(file, {1, 64, int64_t{1} << 40});
  EXPECT_EQ(t.Ask("FROM t ORDER BY a", {true, true}), "0 0 0 - -; 1 1 0 7 3; 3 1 2 102 9");
}

TEST(Scan, EqualityDeletesMatchNullsAndDroppedColumns) {
  Table t(kIceberg, "a BIGINT, s STRUCT(x VARCHAR), added INTEGER");
  const std::string ids = "s: {__duckdb_field_id: 2, x: 3}";
  DataFile& file = t.Add(
      "FROM (VALUES (1, {x: 'a'}, 0), (2, NULL, 0), (3, {x: 'c'}, 5), (4, {x: 'd'}, 0), "
      "(5, {x: 'e'}, 0)) v(a, s, gone)",
      "FIELD_IDS {a: 1, gone: 9, " + ids + "}");
  file.equality_deletes = {
      t.Equality("SELECT {x: NULL::VARCHAR} AS s", "{" + ids + "}", {3}),
      t.Equality("SELECT 5::BIGINT AS gone", "{gone: 9}", {9}),
      t.Equality("FROM (VALUES (4, NULL), (5, 1)) v(a, b)", "{a: 1, b: 4}", {1, 4})};
  EXPECT_EQ(t.Ask("SELECT a FROM t ORDER BY a"), "1; 5");
}

TEST(Scan, AFilterThatCanFailNeverSeesADeletedRow) {
  Table t(kDelta, "s VARCHAR");
  t.Delete(t.Add("SELECT unnest(['1', 'erased', '3']) AS s"), {1});
  EXPECT_EQ(t.Ask("FROM t WHERE CAST(s AS INTEGER) > 1"), "3");
}

TEST(Scan, FiltersAndProjectionsReachTheFiles) {
  Table t(kDelta, "a BIGINT, b BIGINT, p INTEGER");
  t.shape.specs = {{.fields = {{.source_id = 3, .transform = "identity"}}}};
  for (int64_t p = 0; p < 2; ++p) {
    DataFile& file = t.Add("SELECT range AS a, range AS b, 0 AS c, 0 AS d FROM range(100)");
    file.partition = {p};
    t.Delete(file, {p});
  }
  const std::string plan =
      t.worker
          ->QueryText(fmt::format("EXPLAIN (FORMAT json) SELECT a FROM ({}) WHERE a > 50",
                                  PrepareScan(*t.worker, t, t.files)))[0][1]
          .value();
  EXPECT_EQ(t.Ask("SELECT count(*) FROM t WHERE a > 50"), "98");
  EXPECT_THAT(plan, HasSubstr(R"("Filters": "c0>50")"));
  EXPECT_THAT(plan, testing::Not(HasSubstr("c1")));
}

TEST(Scan, AgreesWithAModelOfDeletes) {
  Table t(kIceberg, "k INTEGER");
  const DataFile data =
      t.Write("SELECT (range % 7)::INTEGER k FROM range(150)", "FIELD_IDS {k: 1}");
  std::vector<std::shared_ptr<table::EqualityDeletes>> equal;
  for (int k = 0; k < 4; ++k)
    equal.push_back(t.Equality(fmt::format("SELECT {} k", k), "{k: 1}", {1}));
  std::mt19937 random(7);
  std::vector<std::string> live;
  for (int i = 0; i < 40; ++i) {
    DataFile& file = t.files.emplace_back(data);
    std::set<int64_t> rows;
    for (auto n = random() % 3 * 40; n > 0; --n) rows.insert(static_cast<int64_t>(random() % 150));
    if (!rows.empty()) t.Delete(file, rows);
    const auto keys = random() % 16;
    for (int k = 0; k < 4; ++k) {
      if ((keys >> k) % 2 == 1) file.equality_deletes.push_back(equal[k]);
    }
    for (int row = 0; row < 150; ++row) {
      if (rows.contains(row) || (keys >> (row % 7)) % 2 == 1) continue;
      live.push_back(fmt::format("{} {} {}", row % 7, i, row));
    }
  }
  EXPECT_EQ(t.Ask("FROM t ORDER BY 2, 3", {.position = true}),
            fmt::to_string(fmt::join(live, "; ")));
}

}  // namespace
}  // namespace tarn::engine
