#include "engine/write.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <cmath>
#include <random>

#include "base/ids.h"
#include "base/test_failure.h"
#include "base/url.h"
#include "engine/sql_text.h"
#include "engine/test_engine.h"
#include "engine/write_partitions.h"
#include "iceberg/transform.h"
#include "storage/parquet_file.h"

namespace tarn::engine {
namespace {

using table::NewFile;
using testing::HasSubstr;
using testing::Not;
using enum TypeKind;

class Write : public testing::Test {
 protected:
  static TestEngine& Shared() {
    static TestEngine shared;
    return shared;
  }

  static void Number(Type& type, int32_t& last) {
    for (Field& field : type.fields) field.id = ++last;
    for (Field& field : type.fields) Number(field.type, last);
  }

  // The columns get the ids 1, 2 and so on, and their parts the next ones.
  void Define(std::string_view columns, std::vector<iceberg::PartitionField> partition = {}) {
    const std::string folder = NormalizeUrl(Shared().folder + '/' + RandomUuid());
    layout = {.format = table::Format::kIceberg,
              .location = folder,
              .data_folder = folder,
              .columns = ParseSqlType(fmt::format("STRUCT({})", columns)),
              .specs = {{.fields = std::move(partition)}}};
    int32_t last = 0;
    Number(layout.columns, last);
  }

  std::vector<NewFile> Run(std::string_view select, const WriteOptions& options = {}) {
    return WriteFiles(*worker, layout, select, options);
  }

  std::string SchemaOf(const NewFile& file) {
    return ParquetReader(worker->store(), file.url, file.size).metadata().schema()->ToString();
  }

  std::unique_ptr<Worker> worker = Shared().engine.Take({}, {.memory_bytes = 160 << 20});
  table::Layout layout;
};

Value RandomValue(const Type& type, std::mt19937_64& random) {
  const auto below = [&](int bits) {
    return static_cast<int64_t>(random()) >> (64 - bits + (random() % bits));
  };
  if (random() % 20 == 0) return {};
  std::string text;
  switch (type.kind) {
    case kInt:
      return below(31);
    case kDate:
      return below(20);
    case kTime:
      return static_cast<int64_t>(random() % 86'400'000'000);
    case kDecimal:
      return Int128{below(60)} * (random() % 2 == 0 ? 1 : below(60));
    case kString:
      for (size_t n = random() % 9; n > 0; --n)
        text += std::array{"a", "/", "é", "\u0301", "😀"}[random() % 5];
      return text;
    case kUuid:
    case kBinary:
      for (size_t n = type.kind == kUuid ? 16 : random() % 10; n > 0; --n)
        text += static_cast<char>(random());
      return text;
    default:
      return below(type.kind == kLong ? 63 : 57);
  }
}

TEST_F(Write, TransformsOnRowsAgreeWithThoseOnValues) {
  std::mt19937_64 random(7);
  for (const char* name : {"int", "long", "decimal(38, 3)", "date", "time", "timestamp",
                           "timestamptz", "timestamp_ns", "string", "uuid", "binary"}) {
    const Type type = ParsePrimitiveType(name).value();
    std::vector<Value> values;
    std::vector<std::string> rows;
    while (values.size() < 60) {
      values.push_back(RandomValue(type, random));
      rows.push_back(fmt::format("({}, {})", rows.size(), SqlValue(type, values.back())));
    }
    worker->Execute(fmt::format("CREATE OR REPLACE TABLE t AS FROM (VALUES {}) v(i, x)",
                                fmt::join(rows, ", ")));
    for (const char* text :
         {"identity", "bucket[2147483647]", "truncate[3]", "year", "month", "day", "hour"}) {
      const iceberg::Transform transform = iceberg::ParseTransform(text);
      if (!transform.Accepts(type)) continue;
      const PartitionKey key = PlanPartitionKey(text, type, "x");
      const auto found =
          worker->QueryText(fmt::format("SELECT {} FROM t ORDER BY i", key.Text(key.sql)));
      for (size_t i = 0; i < values.size(); ++i) {
        ASSERT_TRUE(key.Parse(found[i][0]) == transform.Apply(type, values[i]))
            << text << " of " << rows[i];
      }
    }
  }
}

TEST_F(Write, UsesPhysicalNamesAndIdsAtEveryDepth) {
  Define("m MAP(VARCHAR, STRUCT(a INTEGER, b INTEGER)[])");
  Type& pair = layout.columns.fields[0].type.fields[1].type.fields[0].type;
  layout.columns.fields[0].physical_name = "col-m";
  pair.fields[0].physical_name = "b";
  pair.fields[1].physical_name = "a";
  const std::string rows = "SELECT MAP {'k': [{a: 1, b: 2}, NULL]} AS m";
  const NewFile file = Run(rows).at(0);
  for (const char* part :
       {"field_id=1 col-m", "field_id=2 key", "field_id=4 element", "field_id=5 b"}) {
    EXPECT_THAT(SchemaOf(file), HasSubstr(part));
  }
  EXPECT_EQ(Cell(*worker, "FROM " + QuoteString(worker->Reach({{file.url}})[0])),
            "{k=[{'b': 1, 'a': 2}, NULL]}");

  layout.writes_element_ids = false;
  EXPECT_THAT(SchemaOf(Run(rows).at(0)),
              testing::AllOf(HasSubstr("field_id=-1 element"), HasSubstr("field_id=5 b")));
  pair.fields[1].required = true;
  EXPECT_FAILS(kInvalidArgument, "column m.value.element.b",
               Run("SELECT MAP {'k': [{a: 1, b: NULL::INT}]} AS m"));
}

TEST_F(Write, GivesIcebergTheTypesThatCopyLacks) {
  Define("f BLOB, z TIMESTAMP_NS[], u UUID, v VARIANT, t TIME, m MAP(INTEGER, DECIMAL(20,1))");
  layout.columns.fields[0].type = {.kind = kFixed, .precision = 2};
  layout.columns.fields[1].type.fields[0].type.kind = kTimestampTzNs;
  const NewFile file =
      Run("FROM (VALUES ('ab'::BLOB, [TIMESTAMP_NS '2020-01-01'], uuid(), 1::VARIANT, "
          "TIME '01:00', MAP {1: 1.5::DECIMAL(20,1)}), "
          "(NULL, NULL, NULL, NULL, NULL, NULL)) x(f, z, u, v, t, m)")
          .at(0);
  for (const char* part :
       {"fixed_len_byte_array(2) field_id=1", "Timestamp(isAdjustedToUTC=true, timeUnit=nano",
        "field_id=3 u (UUID)", "field_id=4 v (Variant", "required binary field_id=-1 metadata",
        "Time(isAdjustedToUTC=false", "field_id=8 key", "fixed_len_byte_array(9) field_id=9"}) {
    EXPECT_THAT(SchemaOf(file), HasSubstr(part));
  }
  EXPECT_THAT(SchemaOf(file), Not(HasSubstr("typed_value")));
  EXPECT_EQ(
      Cell(*worker, "SELECT list(v::INT) FROM " + QuoteString(worker->Reach({{file.url}})[0])),
      "[1, NULL]");
}

TEST_F(Write, BoundsAreExactOrAbsent) {
  Define("n DOUBLE, z DOUBLE, m DECIMAL(9,2), e INTEGER, t VARCHAR, i DOUBLE, s STRUCT(a BIGINT)");
  // The odd values are in one row group of several.
  const NewFile file = Run(R"(SELECT if(range = 200000, 'nan'::DOUBLE, 1) AS n, 0::DOUBLE AS z,
      (range * 0.01 - 1)::DECIMAL(9,2) AS m, NULL::INT AS e, if(range = 5, repeat('é', 400), 'a') AS t,
      if(range = 9, 'inf'::DOUBLE, 1) AS i, if(range < 130000, NULL, {a: range}) AS s FROM range(250000))")
                           .at(0);
  const auto has = [&](int32_t id, int64_t nulls, const Value& lower, const Value& upper) {
    const ColumnStats& stats = file.stats.at(id);
    return stats.null_count == nulls && stats.lower == lower && stats.upper == upper;
  };
  EXPECT_TRUE(has(1, 0, {}, {}));
  EXPECT_TRUE(std::signbit(std::get<double>(file.stats.at(2).lower)));
  EXPECT_TRUE(has(3, 0, Int128{-100}, Int128{249'899}));
  EXPECT_TRUE(has(4, 250'000, {}, {}));
  EXPECT_TRUE(has(5, 0, {}, {}));
  EXPECT_TRUE(has(6, 0, {}, {}) || has(6, 0, 1.0, INFINITY));
  EXPECT_TRUE(has(8, 130'000, int64_t{130'000}, int64_t{249'999}));
}

TEST_F(Write, SortsIntoSuccessiveFilesOfAboutTheSize) {
  constexpr int64_t kBytes = 300'000;
  Define("id BIGINT, p BIGINT, h VARCHAR", {{.source_id = 2, .transform = "identity"}});
  const auto files = Run(
      "SELECT range * 7919 % 150000 AS id, id % 2 AS p, md5(id::VARCHAR) AS h FROM range(150000)",
      {.file_bytes = kBytes, .order_by = "id DESC"});
  EXPECT_EQ(CountRows(files), 150'000);
  for (size_t i = 0; i < files.size(); ++i) {
    EXPECT_NEAR(files[i].size, kBytes, kBytes / 2.0);
    EXPECT_TRUE(files[i].stats.at(2).lower == files[i].partition[0] &&
                files[i].stats.at(2).upper == files[i].partition[0]);
    if (i == 0 || files[i].partition != files[i - 1].partition) continue;
    EXPECT_TRUE(ValueLess(files[i].stats.at(1).upper, files[i - 1].stats.at(1).lower));
  }
}

TEST_F(Write, SortsSeveralTimesItsMemory) {
  Define("id BIGINT, wide VARCHAR");
  const auto files =
      Run("SELECT range * 7919 % 2400000 AS id, repeat('x', 200) || id AS wide FROM range(2400000)",
          {.order_by = "id"});
  EXPECT_EQ(CountRows(files), 2'400'000);
  EXPECT_EQ(CountRows(Run("SELECT range AS id, repeat('x', 4000) || id AS wide FROM range(60000)")),
            60'000);
}

TEST_F(Write, GivesEachOfManyPartitionsOneFile) {
  Define("p BIGINT, id BIGINT", {{.source_id = 1, .transform = "identity"}});
  const auto files =
      Run("SELECT if(range < 5000, 77, range % 200) AS p, range AS id FROM range(9000)");
  ASSERT_EQ(files.size(), 200U);
  for (const NewFile& file : files) {
    const Value& p = file.partition.at(0);
    EXPECT_TRUE(file.stats.at(1).lower == p && file.stats.at(1).upper == p);
    EXPECT_EQ(file.record_count, p == Value(int64_t{77}) ? 5020 : 20);
  }
}

TEST_F(Write, CutsUnsortedRowsIntoFilesOfAboutTheSize) {
  constexpr int64_t kBytes = 500'000;
  Define("h VARCHAR");
  const auto files =
      Run("SELECT md5(range::VARCHAR) AS h FROM range(150000)", {.file_bytes = kBytes});
  EXPECT_EQ(CountRows(files), 150'000);
  EXPECT_THAT(files.size(), testing::AnyOf(4, 5, 6));
  for (const NewFile& file : files) EXPECT_LT(file.size, kBytes * 3 / 2);
}

// A table, and its snapshot, on which every call fails.
struct FailingTable final : table::Table, table::Snapshot {
  explicit FailingTable(ErrorCode failure) : code(failure) {}
  [[noreturn]] void Fail() const { throw Error(code, "no commit"); }

  table::SnapshotPtr Load(const table::AsOf&) override { Fail(); }
  std::vector<HistoryEntry> LoadHistory(int64_t) override { Fail(); }
  table::SnapshotPtr Draft(const table::Definition&) override { Fail(); }
  void CheckWritable(const Snapshot&, table::Operation) override { Fail(); }
  table::Committed Commit(const Snapshot&, const table::Change&) override { Fail(); }
  table::Committed Alter(const Snapshot&, std::span<const table::Edit>, std::string_view) override {
    Fail();
  }
  table::Committed Restore(const table::AsOf&, std::string_view) override { Fail(); }
  std::optional<int64_t> version() const override { Fail(); }
  const table::Layout& layout() const override { Fail(); }
  std::vector<table::DataFile> LoadFiles(const table::ScanOptions&) const override { Fail(); }
  RowPositions LoadDeletedRows(const table::DataFile&) const override { Fail(); }

  ErrorCode code;
};

TEST_F(Write, AFailedCommitKeepsItsFilesOnlyIfItMayHaveLanded) {
  Define("id INTEGER");
  const table::Change change{.added = Run("SELECT 1 AS id")};
  FailingTable unsure(ErrorCode::kOutcomeUnknown);
  EXPECT_FAILS(kOutcomeUnknown, "no commit", CommitFiles(worker->store(), unsure, unsure, change));
  EXPECT_TRUE(worker->store().Stat(change.added.at(0).url));
  FailingTable lost(ErrorCode::kConflict);
  EXPECT_FAILS(kConflict, "no commit", CommitFiles(worker->store(), lost, lost, change));
  EXPECT_FALSE(worker->store().Stat(change.added.at(0).url));
}

TEST_F(Write, OnlyDeltaTakesAnEmptyPartitionValueForNull) {
  Define("p VARCHAR, id INTEGER", {{.source_id = 1, .transform = "identity"}});
  const std::string rows = "FROM (VALUES ('', 1), (NULL, 2)) v(p, id)";
  EXPECT_EQ(Run(rows).size(), 2U);
  layout.format = table::Format::kDelta;
  const NewFile file = Run(rows).at(0);
  EXPECT_TRUE(IsNull(file.partition[0]));
  EXPECT_EQ(file.stats.at(1).null_count, 2);
  EXPECT_TRUE(Run(rows + " WHERE false").empty());
}

}  // namespace
}  // namespace tarn::engine
