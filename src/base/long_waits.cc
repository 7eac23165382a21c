#include "base/long_waits.h"

#include <chrono>
#include <future>
#include <utility>
#include <vector>

#include "base/parallel.h"

namespace tarn {

struct Turn::State {
  Task give_up;
  std::stop_token stop;
  int64_t waited_ms = 0;
};

namespace {

thread_local std::vector<std::weak_ptr<Turn::State>> turns;

}  // namespace

Turn::Turn(Task give_up, std::stop_token stop)
    : state_(std::make_shared<State>(State{std::move(give_up), std::move(stop)})) {
  std::erase_if(turns, [](const auto& turn) { return turn.expired(); });
  turns.push_back(state_);
}

bool NoteWait(int64_t ms) {
  bool goes_on = true;
  for (const auto& held : turns) {
    const auto turn = held.lock();
    if (!turn) continue;
    goes_on = goes_on && !turn->stop.stop_requested();
    turn->waited_ms += ms;
    if (turn->waited_ms < kLongWaitMs) continue;
    turn->waited_ms = 0;
    turn->give_up();
  }
  return goes_on;
}

void WaitInParallel(size_t count, size_t threads, const std::function<void(size_t)>& work) {
  if (count == 0) return;
  std::stop_source stop;
  auto all = std::async(std::launch::async, [&] {
    ParallelFor(count, threads, [&](size_t index, size_t /*worker*/) {
      const Turn turn([] {}, stop.get_token());
      work(index);
    });
  });
  while (all.wait_for(std::chrono::milliseconds(kLongWaitMs)) != std::future_status::ready) {
    if (!NoteWait(kLongWaitMs)) stop.request_stop();
  }
  all.get();
}

void Relay::Run(Task work, std::stop_token stop) {
  // A promise is settled by its end too, so this returns whether the task ends or is dropped.
  auto promise = std::make_shared<std::promise<void>>();
  const std::future<void> freed = promise->get_future();
  threads_.Post(
      [promise = std::move(promise), work = std::move(work), stop = std::move(stop)]() mutable {
        const Turn turn([&promise] { promise.reset(); }, stop);
        work();
      });
  freed.wait();
}

}  // namespace tarn
