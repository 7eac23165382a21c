#include "catalog/job_queue.h"

#include <gmock/gmock.h>

#include "base/test_failure.h"
#include "catalog/test_catalog.h"

namespace tarn::catalog {
namespace {

class JobQueueTest : public CatalogTest {
 protected:
  JobQueueTest() { Start(); }

  JobQueue& jobs() { return catalog_->jobs(); }
  std::string NextPayload() { return jobs().Take("k").value_or(Job{.payload = "none"}).payload; }
};

TEST_F(JobQueueTest, TheMostUrgentGoesFirstAndASubjectHasOneAtATime) {
  jobs().Add({.kind = "k", .subject = "a", .payload = "second", .priority = 5});
  jobs().Add({.kind = "k", .subject = "a", .payload = "first", .priority = 9});
  jobs().Add({.kind = "k", .subject = "a", .payload = "first", .priority = 9});
  jobs().Add({.kind = "k", .subject = "b", .payload = "other", .priority = 1});
  const Job first = jobs().Take("k").value();
  EXPECT_EQ(first.payload, "first");
  EXPECT_EQ(NextPayload(), "other");
  EXPECT_EQ(NextPayload(), "none");
  jobs().Succeed(first, "");
  EXPECT_EQ(NextPayload(), "second");
}

TEST_F(JobQueueTest, AJobOutlastsACrashAndItsOldHolderChangesNothing) {
  jobs().Add({.kind = "k", .payload = "p"});
  const Job old = jobs().Take("k").value();
  EXPECT_EQ(NextPayload(), "none");
  Start();
  const Job renewed = jobs().Take("k").value();
  EXPECT_FALSE(jobs().Renew(old));
  jobs().Succeed(old, "stale");
  jobs().Succeed(renewed, "done");
  EXPECT_EQ(jobs().ListEnded("k").at(0).outcome, "done");
}

TEST_F(JobQueueTest, AHolderThatHasLostItsLeaseCannotWrite) {
  jobs().Add({.kind = "k", .payload = "p"});
  const Job paused = jobs().Take("k").value();
  const auto write_as = [&](const Job& job, std::string_view catalog) {
    const auto fence = JobQueue::FenceOf(job);
    Caller server;
    catalog_->catalogs().Create(server, catalog, "");
  };
  clock_.Skip(jobs().lease_ms());
  write_as(paused, "in_time");
  const Job heir = jobs().Take("k").value();
  EXPECT_FAILS(kUnavailable, "passed to another server", write_as(paused, "late"));
  write_as(heir, "heir");
  EXPECT_THAT(catalog_->catalogs().List(), testing::ElementsAre("heir", "in_time", "main"));
}

TEST_F(JobQueueTest, AFailingJobWaitsLongerEachTimeAndThenEnds) {
  jobs().Add({.kind = "k", .payload = "p"});
  int64_t waited_ms = 0;
  for (int attempt = 1; attempt < kMostJobAttempts; ++attempt) {
    jobs().Fail(jobs().Take("k").value(), "no");
    const int64_t wait_ms = jobs().List(1).at(0).due_ms - clock_.NowMs();
    EXPECT_GT(wait_ms, waited_ms);
    clock_.Skip(waited_ms = wait_ms);
  }
  jobs().Fail(jobs().Take("k").value(), "never");
  EXPECT_EQ(jobs().ListEnded("k").at(0).state, "failed");
  clock_.Skip(kJobHistoryMs + 1);
  jobs().ForgetOld();
  EXPECT_TRUE(jobs().List(1).empty());
}

}  // namespace
}  // namespace tarn::catalog
