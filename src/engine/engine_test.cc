#include <arrow/record_batch.h>
#include <gmock/gmock.h>

#include <fstream>
#include <thread>

#include "base/error.h"
#include "base/worker_pool.h"
#include "engine/sql_text.h"
#include "engine/test_engine.h"

namespace tarn::engine {
namespace {

using testing::HasSubstr;

constexpr std::string_view kEndless = "SELECT sum(hash(range)) FROM range(1000000000000000)";

std::unique_ptr<Worker> Take(const Limits& limits = {}) {
  return SharedEngine().engine.Take({}, limits);
}

std::string Failure(Worker& worker, std::string_view sql) {
  const auto error = Attempt([&] { worker.Execute(sql); });
  return error ? error->message() : "it succeeded";
}

TEST(Engine, EachLeaseHasAnEmptyDatabaseAndFolder) {
  for (int lease = 0; lease < 4; ++lease) {
    const auto worker = Take();
    EXPECT_TRUE(std::filesystem::is_empty(worker->scratch_folder()));
    worker->Execute("CREATE TABLE t AS SELECT 7 AS a");
    worker->Execute(fmt::format("COPY t TO '{}/t.parquet'", worker->scratch_folder()));
    EXPECT_EQ(Cell(*worker, "SELECT a FROM t"), "7");
    EXPECT_EQ(Cell(*worker, "SELECT current_setting('TimeZone')"), "UTC");
  }
}

TEST(Engine, StreamsRowsAndGoesOnAfterAnAbandonedOrFailedQuery) {
  const auto worker = Take();
  int64_t rows = 0;
  const auto count = [&](const auto& batch) { return (rows += batch->num_rows()) < 2'000'000; };
  worker->Query("FROM range(1000000)", {.on_batch = count});
  EXPECT_EQ(rows, 1'000'000);
  worker->Query("FROM range(1000000000000)", {.on_batch = count});
  EXPECT_GE(rows, 2'000'000);
  const auto error = Attempt([&] {
    worker->QueryText("SELECT if(range < 400000, range, error('late')) FROM range(500000)");
  });
  EXPECT_THAT(error.value().message(), HasSubstr("late"));
  EXPECT_THAT(Failure(*worker, "SELECT nope"), testing::Not(HasSubstr("LINE")));
  EXPECT_EQ(Cell(*worker, "SELECT 1 -- a comment"), "1");
}

TEST(Engine, NamesTheCauseOfAFailureBetweenTwoFetches) {
  const auto worker = Take();
  worker->Execute("SET threads = 2");
  const auto dawdle = [](const auto&) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
    return true;
  };
  for (int good_rows = 200'000; good_rows < 600'000; good_rows += 25'000) {
    const std::string query =
        fmt::format("SELECT if(range < {}, range, error('late')) FROM range(900000)", good_rows);
    const auto error = Attempt([&] { worker->Query(query, {.on_batch = dawdle}); });
    EXPECT_THAT(error.value().message(), HasSubstr("late"));
  }
  EXPECT_EQ(Cell(*worker, "SELECT current_setting('threads')"), "2");
}

TEST(Engine, TakesTheServersRows) {
  const auto worker = Take();
  const std::vector<TextColumn> columns{{"a b", "DECIMAL(5,2)"}, {"c", "VARCHAR"}};
  const std::vector<TextRow> rows{{"1.50", std::nullopt}, {std::nullopt, std::string("a\0'", 3)}};
  const std::string query = "SELECT * FROM " + worker->Supply(columns, rows);
  EXPECT_EQ(worker->QueryText(query), rows);
  EXPECT_EQ(worker->Describe(query).at(0).type, "DECIMAL(5,2)");
  EXPECT_EQ(Cell(*worker, "SELECT count(*) FROM " + worker->Supply(columns, {})), "0");
  EXPECT_EQ(Cell(*worker, fmt::format("COPY ({}) TO '{}/x.csv'", query, worker->scratch_folder())),
            "2");
}

TEST(Engine, ReadsOnlyWhatItHasReachedAndWritesOnlyScratch) {
  const std::string folder = SharedEngine().folder;
  std::vector<std::string> urls;
  for (const char* name : {"a", "b", "*", "[a]", "secret"}) {
    std::ofstream(fmt::format("{}/{}", folder, name)) << name;
    urls.push_back(fmt::format("file://{}/{}", folder, name));
  }
  const auto read = [](const std::string& name) {
    return fmt::format("SELECT string_agg(content) FROM read_text({})", QuoteString(name));
  };
  auto worker = Take({.threads = 4});
  for (size_t i = 0; i < 4; ++i) {
    const std::string name = worker->Reach({&urls[i], 1}).at(0);
    EXPECT_EQ("file://" + folder + "/" + Cell(*worker, read(name)), urls[i]);
    // So that each of DuckDB's threads opens it.
    EXPECT_EQ(Cell(*worker, fmt::format("SELECT count(content) FROM read_text("
                                        "list_resize([{0}], 500, {0}))",
                                        QuoteString(name))),
              "500");
  }
  EXPECT_THAT(Failure(*worker, read(folder + "/secret")), HasSubstr("Permission denied"));
  EXPECT_THAT(Failure(*worker, fmt::format("COPY (SELECT 1) TO '{}/a'", folder)),
              HasSubstr("Permission denied"));
  EXPECT_THAT(Failure(*worker, "SET memory_limit = '1TB'"), HasSubstr("locked"));
  EXPECT_THAT(Failure(*worker, fmt::format("LOAD '{}/x'", worker->scratch_folder())),
              HasSubstr("disabled"));
  worker.reset();
  EXPECT_THAT(Failure(*Take(), read(folder + "/a")), HasSubstr("Permission denied"));
}

TEST(Engine, SpillsWhatItCanAndFailsWhatItCannot) {
  const auto worker = Take({.memory_bytes = 128 << 20});
  worker->Execute("CREATE TEMP TABLE t AS SELECT repeat('x', 1000) || range FROM range(200000)");
  EXPECT_NE(Cell(*worker, "SELECT count(*) FROM duckdb_temporary_files()"), "0");
  EXPECT_THAT(Failure(*worker, "SELECT len(range(200000000))"), HasSubstr("128MiB of memory"));
}

TEST(Engine, EndsAtTheTimeLimit) {
  const auto error = Attempt([] { Take({.time_ms = 300})->Execute(kEndless); });
  EXPECT_THAT(error.value().message(), HasSubstr("time limit of 0.3 s"));
}

TEST(Engine, EndsWhenCancelled) {
  std::stop_source stop;
  const auto worker = SharedEngine().engine.Take(stop.get_token());
  const std::jthread canceller([&] { stop.request_stop(); });
  EXPECT_THAT(Failure(*worker, kEndless), HasSubstr("cancelled"));
  EXPECT_EQ(Cell(*Take(), "SELECT 1"), "1");
}

TEST(SqlText, ValuesAndTypesAreDuckDbs) {
  const struct {
    std::string_view type;
    Value value;
    std::string_view text;
  } cases[] = {
      {"boolean", int64_t{1}, "true"},
      {"int", int64_t{INT32_MIN}, "-2147483648"},
      {"long", INT64_MIN, "-9223372036854775808"},
      {"float", double{0.1F}, "0.1"},
      {"double", -0.0, "-0.0"},
      {"double", -std::numeric_limits<double>::infinity(), "-inf"},
      {"decimal(5, 3)", Int128{-5}, "-0.005"},
      {"date", int64_t{-1}, "1969-12-31"},
      {"time", int64_t{1}, "00:00:00.000001"},
      {"timestamp", int64_t{-1}, "1969-12-31 23:59:59.999999"},
      {"timestamptz", int64_t{1}, "1970-01-01 00:00:00.000001+00"},
      {"timestamp_ns", int64_t{1}, "1970-01-01 00:00:00.000000001"},
      {"string", std::string("it's\0", 5), {"it's\0", 5}},
      {"uuid", std::string(16, '\xff'), "ffffffff-ffff-ffff-ffff-ffffffffffff"},
      {"binary", std::string("\xff"), "\\xFF"},
      {"variant", {}, "NULL"},
  };
  const auto worker = Take();
  for (const auto& c : cases) {
    const Type type = ParsePrimitiveType(c.type).value();
    const std::string query = "SELECT " + SqlValue(type, c.value);
    EXPECT_EQ(Cell(*worker, query), c.text) << c.type;
    EXPECT_EQ(ParseSqlType(worker->Describe(query).at(0).type), type) << c.type;
  }
  const std::string nested = R"(STRUCT("a ""b" MAP(VARCHAR, DECIMAL(9,2)[])[], "c" DATE))";
  const auto columns = worker->Describe(fmt::format("SELECT CAST(NULL AS {})", nested));
  EXPECT_EQ(SqlType(ParseSqlType(columns.at(0).type)), nested);
  EXPECT_EQ(Attempt([] { ParseSqlType("INTERVAL"); }).value().code(), ErrorCode::kUnsupported);
}

}  // namespace
}  // namespace tarn::engine
