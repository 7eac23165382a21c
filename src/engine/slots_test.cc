#include "engine/slots.h"

#include <gtest/gtest.h>

#include <future>

#include "base/worker_pool.h"

namespace tarn::engine {
namespace {

// Threads' ids are reused once they end, so each claim's thread lasts as long as the test.
class SlotsTest : public testing::Test {
 protected:
  ~SlotsTest() override { end_.set_value(); }

  // Returns how many of `depth` claims, all on one new thread, are granted at once.
  int Claim(const Limits& limits, int depth = 1) {
    std::promise<int> granted;
    auto result = granted.get_future();
    threads_.emplace_back([=, this, granted = std::move(granted), end = ended_]() mutable {
      int count = 0;
      while (count < depth && slots_.Acquire(limits, {}, SteadyMs())) ++count;
      granted.set_value(count);
      end.wait();
    });
    return result.get();
  }

  Slots slots_{3};
  std::promise<void> end_;
  std::shared_future<void> ended_ = end_.get_future();
  std::vector<std::jthread> threads_;
};

TEST_F(SlotsTest, OneOwnerLeavesASlotForTheRest) {
  for (const int granted : {1, 1, 0}) EXPECT_EQ(Claim({.owner = "ann"}), granted);
  EXPECT_EQ(Claim({.owner = "bob"}), 1);
  EXPECT_EQ(Claim({.owner = "cy"}), 0);
}

TEST_F(SlotsTest, BackgroundWorkTakesNoStatementsSlot) {
  for (const int granted : {1, 1, 0}) EXPECT_EQ(Claim({.background = true}), granted);
  for (const char* owner : {"ann", "bob", "cy"}) EXPECT_EQ(Claim({.owner = owner}), 1);
}

TEST_F(SlotsTest, WorkForAHolderDoesNotWaitForHolders) {
  for (const char* owner : {"ann", "bob"}) EXPECT_EQ(Claim({.owner = owner}), 1);
  EXPECT_EQ(Claim({.owner = "cy"}, 3), 3);
  EXPECT_EQ(Claim({.background = true, .awaited = true}, 2), 2);
}

}  // namespace
}  // namespace tarn::engine
