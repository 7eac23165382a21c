#include "metastore/metastore.h"

#include <gmock/gmock.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "base/test_failure.h"
#include "base/worker_pool.h"
#include "metastore/migrations.h"
#include "metastore/queries.h"

namespace tarn::metastore {
namespace {

class MetastoreTest : public testing::Test {
 protected:
  MetastoreTest() { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }
  ~MetastoreTest() override { std::filesystem::remove_all(folder_); }

  std::unique_ptr<Connection> Connect() const { return OpenSqlite(folder_ + "/db"); }
  Metastore Open() const {
    return Metastore([this] { return Connect(); });
  }

  static void Add(Connection& db, const std::string& name, std::string properties = "{}") {
    InsertNamespace(db, {"main", name}, {name, name, std::move(properties)});
  }

  static std::vector<std::string> Names(Metastore& metastore) {
    std::vector<std::string> names;
    metastore.Read([&](Connection& db) { names = ListNamespaces(db, "main", {}); });
    return names;
  }

 private:
  std::string folder_ = testing::TempDir() + "tarn-XXXXXX";
};

TEST_F(MetastoreTest, MigrationsApplyOnceInOrderAndNeverBackward) {
  constexpr auto kSteps = std::to_array<std::string_view>(
      {"CREATE TABLE t (a BIGINT); INSERT INTO t VALUES (1)", "UPDATE t SET a = a + 10"});
  const auto db = Connect();
  Migrate(*db, std::span(kSteps).first(1));
  Migrate(*db, kSteps);
  Migrate(*db, kSteps);
  EXPECT_EQ(db->Query("SELECT a FROM t").at(0).Number(0), 11);
  EXPECT_FAILS(kUnsupported, "newer Tarn", Migrate(*db, std::span(kSteps).first(1)));
}

TEST_F(MetastoreTest, TablesOfTheFirstSchemaAreNotMaintainedUnasked) {
  const auto db = Connect();
  Migrate(*db, Migrations().first(1));
  db->Script("INSERT INTO securables VALUES ('/main/s', 'ana', ''), ('/main/s:t', 'ana', 'hers')");
  Migrate(*db, Migrations());
  const auto rows = db->Query("SELECT settings, comment FROM securables ORDER BY key");
  EXPECT_EQ(rows.at(0).Text(0), "{}");
  EXPECT_EQ(rows.at(1).Text(0), R"({"predictive_optimization":"false"})");
  EXPECT_EQ(rows.at(1).Text(1), "hers");
}

TEST_F(MetastoreTest, ACommitIsSynced) {
  EXPECT_EQ(Connect()->Query("PRAGMA synchronous").at(0).Number(0), 2);  // FULL
}

TEST_F(MetastoreTest, AWriteThatThrowsSpoilsNoOtherOfItsGroup) {
  std::vector<std::string> wanted;
  {
    Metastore metastore = Open();
    std::vector<std::jthread> writers;
    for (int n = 10; n < 60; ++n) {
      const bool fails = n % 3 == 0;
      if (!fails) wanted.push_back(std::to_string(n));
      writers.emplace_back([&metastore, n, fails] {
        const auto write = [&](Connection& db) {
          Add(db, std::to_string(n));
          if (fails) throw Error(ErrorCode::kConflict, "{}", n);
        };
        const auto error = Attempt([&] { metastore.Write(write); });
        EXPECT_EQ(error ? error->message() : "", fails ? std::to_string(n) : "");
      });
    }
  }
  Metastore reopened = Open();
  EXPECT_EQ(Names(reopened), wanted);
}

TEST_F(MetastoreTest, AFullDiskFailsTheWriteAndNotTheNext) {
  Metastore metastore = Open();
  metastore.Write([](Connection& db) { db.Script("PRAGMA max_page_count = 100"); });
  const auto error = Attempt(
      [&] { metastore.Write([](Connection& db) { Add(db, "big", std::string(1 << 20, ' ')); }); });
  EXPECT_THAT(error.value().what(), testing::HasSubstr("disk is full"));
  metastore.Write([](Connection& db) { Add(db, "small"); });
  EXPECT_THAT(Names(metastore), testing::ElementsAre("small"));
}

TEST_F(MetastoreTest, ClaimsOverlapByWholeFoldersOnly) {
  Open().Write([](Connection& db) {
    InsertRelation(db, "n", "t", {.id = "t"});
    InsertClaim(db, "s3://b/a/test", "t");
    for (const char* url : {"s3://b", "s3://b/a", "s3://b/a/test", "s3://b/a/test/data/f"}) {
      EXPECT_EQ(FindClaimants(db, url).size(), 1) << url;
    }
    for (const char* url : {"s3://b/a/test2", "s3://b/a/tes", "s3://b/a/test-", "s3://b/%"}) {
      EXPECT_EQ(FindClaimants(db, url).size(), 0) << url;
    }
  });
}

}  // namespace
}  // namespace tarn::metastore
