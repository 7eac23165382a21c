#include "base/worker_pool.h"

#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <latch>

namespace tarn {
namespace {

TEST(WorkerPool, RunsAsManyAtOnceAsItHasThreadsAndSurvivesAFailure) {
  std::latch together(3);
  std::latch done(100);
  std::atomic<int> running = 0;
  WorkerPool pool(3);
  pool.Post([] { throw Error(ErrorCode::kInternal, "a failure"); });
  for (int n = 0; n < 100; ++n) {
    pool.Post([&, n] {
      EXPECT_LE(++running, 3);
      if (n < 3) together.arrive_and_wait();
      --running;
      done.count_down();
    });
  }
  done.wait();
}

TEST(Timer, RunsAnEarlierTaskWithoutWaitingForALaterOne) {
  std::promise<int64_t> ran_at;
  Timer timer;
  const int64_t due_ms = SteadyMs() + 20;
  timer.At(due_ms + 3'600'000, [] { ADD_FAILURE(); });
  timer.At(due_ms, [&] { ran_at.set_value(SteadyMs()); });
  EXPECT_GE(ran_at.get_future().get(), due_ms);
}

}  // namespace
}  // namespace tarn
