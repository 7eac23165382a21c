#include "base/parallel.h"

#include <atomic>
#include <latch>
#include <thread>
#include <vector>

#include "base/test_failure.h"

namespace tarn {
namespace {

TEST(ParallelFor, CallsEachIndexOnceAndGivesEachThreadItsOwnNumber) {
  for (const size_t count : {0, 1, 3, 500}) {
    for (const size_t threads : {1, 2, 8}) {
      std::vector<std::atomic<int>> calls(count);
      std::vector<std::atomic<bool>> busy(threads);
      ParallelFor(count, threads, [&](size_t index, size_t worker) {
        EXPECT_FALSE(busy.at(worker).exchange(true));
        ++calls.at(index);
        busy[worker] = false;
      });
      for (const auto& called : calls) EXPECT_EQ(called, 1);
    }
  }
}

TEST(ParallelFor, RunsNestedCallsSideBySide) {
  std::latch all(6);
  ParallelFor(2, 2, [&](size_t, size_t) {
    ParallelFor(3, 3, [&](size_t, size_t) { all.arrive_and_wait(); });
  });
  EXPECT_TRUE(all.try_wait());
}

TEST(ParallelFor, StartsNothingAfterAFailure) {
  size_t calls = 0;
  EXPECT_FAILS(kStorage, "at 2", ParallelFor(10, 1, [&](size_t index, size_t) {
                 if (++calls == 3) throw Error(ErrorCode::kStorage, "at {}", index);
               }));
  EXPECT_EQ(calls, 3);
}

TEST(ParallelFor, WaitsForRunningCallsBeforeItThrows) {
  std::latch both(2);
  bool finished = false;
  EXPECT_FAILS(kStorage, "failed", ParallelFor(2, 2, [&](size_t, size_t worker) {
                 both.arrive_and_wait();
                 if (worker == 0) throw Error(ErrorCode::kStorage, "failed");
                 std::this_thread::sleep_for(std::chrono::milliseconds(20));
                 finished = true;
               }));
  EXPECT_TRUE(finished);
}

}  // namespace
}  // namespace tarn
