// Decides who gets a worker next.
#pragma once
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "engine/engine.h"

namespace tarn::engine {

// Statements have `count` slots, of which one owner gets all but one. Background work has half as
// many of its own. So has each depth of work that is done for a holder of another slot, which
// therefore waits only for work that does not wait for it. Safe to share between threads.
class Slots {
  struct Claim {
    int depth = 0;
    bool background = false;
    std::string owner;
    std::thread::id thread;
    bool held = false;
  };

 public:
  using Ticket = std::list<Claim>::iterator;

  explicit Slots(int count) : count_(count) {}

  // Returns nullopt if the stop or the deadline comes first. Throws kLimitExceeded if too deep.
  std::optional<Ticket> Acquire(const Limits& limits, const std::stop_token& stop,
                                int64_t deadline_ms);
  void Release(Ticket ticket);

 private:
  bool IsNext(const Claim& claim) const;

  const int count_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Claim> claims_;  // oldest first
};

}  // namespace tarn::engine
