#include "base/long_waits.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <thread>

namespace tarn {
namespace {

TEST(LongWaits, ShortWaitsAddUpForTheTurnsThatLive) {
  int given_up = 0;
  {
    const Turn turn([&] { ++given_up; });
    NoteWait(kLongWaitMs - 1);
    std::jthread([] { NoteWait(kLongWaitMs); }).join();
    EXPECT_EQ(given_up, 0);
    NoteWait(1);
    EXPECT_EQ(given_up, 1);
  }
  NoteWait(kLongWaitMs);
  EXPECT_EQ(given_up, 1);
}

TEST(LongWaits, ARelayWaitsForWorkUnlessThatWaitsLong) {
  Relay relay;
  std::atomic<int> done = 0;
  relay.Run([&] { ++done; });
  EXPECT_EQ(done, 1);

  std::latch answer(1);
  relay.Run([&] {
    NoteWait(kLongWaitMs);
    answer.wait();
    ++done;
  });
  EXPECT_EQ(done, 1);
  answer.count_down();
  relay.Stop();
  EXPECT_EQ(done, 2);
  relay.Run([&] { ++done; });
  EXPECT_EQ(done, 2);
}

TEST(LongWaits, ParallelWaitsGiveUpTheCallersTurnAndHeedItsStop) {
  std::stop_source stop;
  const Turn turn([&] { stop.request_stop(); }, stop.get_token());
  std::latch all_began(3);
  WaitInParallel(3, 3, [&](size_t /*index*/) {
    all_began.arrive_and_wait();
    while (NoteWait(0)) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  });
  EXPECT_TRUE(stop.stop_requested());
}

}  // namespace
}  // namespace tarn
