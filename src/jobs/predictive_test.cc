#include "jobs/predictive.h"

#include "catalog/open_table.h"
#include "catalog/test_catalog.h"

namespace tarn::jobs {
namespace {

class PredictiveTest : public catalog::CatalogTest,
                       public testing::WithParamInterface<table::Format> {
 protected:
  // Returns a file that the table had, and has no more.
  std::string MakeTable() {
    catalog_->namespaces().Create(admin_, name_.space, {});
    table::TablePtr table = OpenNewTable(*catalog_, admin_, name_, {.format = GetParam()});
    const auto draft =
        table->Draft({.columns = {{.field = {.name = "a", .type = {TypeKind::kInt}}}}});
    std::string url = draft->layout().data_folder + "/old.parquet";
    store_.Put(url, "x");
    table->Commit(*draft, {.operation = table::Operation::kCreate, .added = {{url, 1, 1}}});
    table = OpenTable(*catalog_, admin_, name_);
    const table::SnapshotPtr base = table->Load();
    table->Commit(*base, {.operation = table::Operation::kDelete, .removed = base->LoadFiles({})});
    return url;
  }

  void Work(const JobKind& kind) {
    kind.survey({});
    while (const auto job = catalog_->jobs().Take(kind.name)) {
      catalog_->jobs().Succeed(*job, kind.run(*job, {}));
    }
  }

  void LiveADay(const JobKind& kind) {
    for (int hour = 0; hour < 24; ++hour, clock_.Skip(kHourMs)) Work(kind);
  }

  catalog::Caller admin_{.principal = {.id = "admin", .name = "admin", .is_admin = true}};
  const catalog::RelationName name_{{"main", {"s"}}, "t"};
};

TEST_P(PredictiveTest, AnIdleTableLosesItsOldFilesAfterSevenDays) {
  Start();
  engine::Engine engine(store_, {}, {.scratch_folder = folder_.path() + "/scratch"});
  const JobKind kind = PredictiveOptimization(*catalog_, engine);
  const std::string old = MakeTable();
  clock_.Skip(5 * kDayMs);
  LiveADay(kind);
  EXPECT_TRUE(store_.Stat(old));
  clock_.Skip(2 * kDayMs);
  LiveADay(kind);
  EXPECT_FALSE(store_.Stat(old));
}

TEST_P(PredictiveTest, AServerThatRunsForMomentsVacuumsOnceADay) {
  Start();
  engine::Engine engine(store_, {}, {.scratch_folder = folder_.path() + "/scratch"});
  const std::string old = MakeTable();
  clock_.Skip(8 * kDayMs);
  Work(PredictiveOptimization(*catalog_, engine));
  EXPECT_FALSE(store_.Stat(old));
  for (int hour = 0; hour < 23; ++hour) {
    clock_.Skip(kHourMs);
    Work(PredictiveOptimization(*catalog_, engine));
  }
  EXPECT_LE(catalog_->jobs().List(100).size(), 2);
}

INSTANTIATE_TEST_SUITE_P(Both, PredictiveTest,
                         testing::Values(table::Format::kDelta, table::Format::kIceberg));

}  // namespace
}  // namespace tarn::jobs
