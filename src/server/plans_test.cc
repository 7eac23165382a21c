#include "server/plans.h"

#include "base/test_failure.h"
#include "table/rest_scan.h"

namespace tarn::server {
namespace {

constexpr int64_t kLongWaitMs = kMinuteMs;
const Plans::Owner kAnn{"ann", "t"};

Plans::Work OfSize(size_t bytes) {
  return [bytes] {
    const table::RestScan scan{.residual = std::string(bytes, ' ')};
    return Plans::Outcome{.pages = std::make_shared<table::ScanPages>(
                              iceberg::TableMetadata(), scan, std::span<table::ScanTask>())};
  };
}

TEST(Plans, OneExpiresOnceItIsLeftAlone) {
  SkippingClock clock;
  Plans plans(clock);
  const std::string id = plans.Start(kAnn, OfSize(0));
  for (int use = 0; use < 3; ++use) {
    EXPECT_TRUE(plans.Find(id, kAnn, kLongWaitMs).value().pages);
    clock.Skip(10 * kMinuteMs);
  }
  clock.Skip(5 * kMinuteMs);
  EXPECT_FALSE(plans.Find(id, kAnn));
  EXPECT_EQ(plans.OpenCount(), 0);
}

TEST(Plans, OnePrincipalCannotTakeEveryPlace) {
  const SystemClock clock;
  Plans plans(clock, {.open_plans = 2, .kept_plans = 2});
  const auto fetch = [&](const std::string& id) {
    plans.Find(id, kAnn, kLongWaitMs);
    plans.NoteFetched(id, 0);
  };
  const std::string first = plans.Start(kAnn, OfSize(0));
  EXPECT_FAILS(kUnavailable, "1 of them yours", plans.Start(kAnn, OfSize(0)));
  plans.Start({"bob", "t"}, OfSize(0));
  EXPECT_FAILS(kUnavailable, "0 of them yours", plans.Start({"cy", "t"}, OfSize(0)));
  fetch(first);
  EXPECT_TRUE(plans.Find(first, kAnn));
  for (int n = 0; n < 5; ++n) fetch(plans.Start(kAnn, OfSize(0)));
  EXPECT_EQ(plans.OpenCount(), 1);
}

TEST(Plans, TheirMemoryIsBounded) {
  const SystemClock clock;
  Plans plans(clock, {.bytes = 20'000});
  const auto status = [&](size_t bytes) {
    const auto outcome = plans.Find(plans.Start(kAnn, OfSize(bytes)), kAnn, kLongWaitMs).value();
    return outcome.failure ? outcome.failure->status : 200;
  };
  EXPECT_EQ(status(10'000), StatusOf(ErrorCode::kLimitExceeded).http);
  EXPECT_EQ(status(6'000), 200);
  EXPECT_EQ(status(6'000), 503);
}

}  // namespace
}  // namespace tarn::server
