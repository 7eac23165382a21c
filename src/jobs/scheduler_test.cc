#include "jobs/scheduler.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <chrono>
#include <future>

#include "catalog/test_catalog.h"

namespace tarn::jobs {
namespace {

using namespace std::chrono_literals;
using SchedulerTest = catalog::CatalogTest;

TEST_F(SchedulerTest, AJobInALongWaitKeepsItsLeaseAndHoldsUpNoOther) {
  Start();
  catalog::JobQueue queue(catalog_->ledger(), /*lease_ms=*/400);
  queue.Add({.kind = "k", .subject = "waits", .priority = 1});
  queue.Add({.kind = "k", .subject = "quick"});
  std::promise<void> quick_ran;
  const auto run = [&](const catalog::Job& job, const std::stop_token& /*stop*/) {
    if (job.subject == "quick") quick_ran.set_value();
    while (job.subject == "waits" && NoteWait(kLongWaitMs)) std::this_thread::sleep_for(10ms);
    return std::string();
  };
  Scheduler scheduler(queue, {{.name = "k", .run = run}});
  ASSERT_EQ(quick_ran.get_future().wait_for(30s), std::future_status::ready);

  const auto lease_end_ms = [&] {
    const std::vector<catalog::Job> jobs = queue.List(2);
    return std::ranges::find(jobs, "waits", &catalog::Job::subject)->due_ms;
  };
  const int64_t first_ms = lease_end_ms();
  for (int i = 0; i < 3000 && lease_end_ms() == first_ms; ++i) std::this_thread::sleep_for(10ms);
  EXPECT_GT(lease_end_ms(), first_ms);
}

}  // namespace
}  // namespace tarn::jobs
