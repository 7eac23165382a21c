// Lets a thread that waits long for another server make way for other work.
#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>

#include "base/worker_pool.h"

namespace tarn {

inline constexpr int64_t kLongWaitMs = 500;

// Stands for something scarce that the thread which makes it holds. It may end on any thread.
class Turn {
 public:
  // `give_up` is called on this thread each time that its waits have added up to kLongWaitMs. It
  // must not block. A request on `stop` ends those waits.
  explicit Turn(Task give_up, std::stop_token stop = {});

  struct State;

 private:
  std::shared_ptr<State> state_;
};

// Tells this thread's turns that it has waited, or is about to wait, this long for another server.
// Returns false if it should wait no more.
bool NoteWait(int64_t ms);

// As ParallelFor, for work that is mostly such waits.
void WaitInParallel(size_t count, size_t threads, const std::function<void(size_t index)>& work);

// Frees one of a few threads from work that has begun a long wait. Safe to share between threads.
class Relay {
 public:
  // Runs `work` on another thread, and returns when it ends or gives up its turn. So `work` must
  // not refer to the caller's variables. What it throws is logged.
  void Run(Task work, std::stop_token stop = {});

  // Waits for all work that has begun. Any that comes later is dropped.
  void Stop() { threads_.Stop(); }

 private:
  WorkerPool threads_{SIZE_MAX};
};

}  // namespace tarn
