// Shares a budget of storage requests among things that want to be looked at.
#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/clock.h"

namespace tarn::jobs {

// Keys come out once they are due and the budget allows. Favoured keys take turns with the rest,
// so thousands of overdue ones neither delay them nor are starved by them. It reads no clock.
template <typename Key>
class Rota {
 public:
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

  explicit Rota(int64_t ms_per_request) : ms_per_request_(ms_per_request) {}

  int64_t ms_per_request() const { return ms_per_request_; }

  // Replaces any place that `key` has.
  void Put(const Key& key, int64_t due_ms, bool favoured) {
    if (const auto old = due_ms_.find(key); old != due_ms_.end()) {
      for (auto& queue : queues_) queue.erase({old->second, key});
    }
    due_ms_[key] = due_ms;
    queues_[favoured ? 1 : 0].emplace(due_ms, key);
  }

  std::optional<Key> Take(int64_t now_ms) {
    if (now_ms < NextMs()) return std::nullopt;
    turn_ ^= 1;
    if (FirstDueMs(turn_) > now_ms) turn_ ^= 1;
    const Key key = queues_[turn_].extract(queues_[turn_].begin()).value().second;
    due_ms_.erase(key);
    return key;
  }

  // A negative count gives requests back. No more than a second's budget is ever saved up.
  void Spend(int64_t requests, int64_t now_ms) {
    solvent_ms_ = std::max(solvent_ms_, now_ms - kSecondMs) + requests * ms_per_request_;
  }

  // When Take will next give a key, or kNever.
  int64_t NextMs() const { return std::max(solvent_ms_, std::min(FirstDueMs(0), FirstDueMs(1))); }

 private:
  int64_t FirstDueMs(size_t queue) const {
    return queues_[queue].empty() ? kNever : queues_[queue].begin()->first;
  }

  int64_t ms_per_request_;
  int64_t solvent_ms_ = 0;
  std::array<std::set<std::pair<int64_t, Key>>, 2> queues_;
  std::map<Key, int64_t> due_ms_;
  size_t turn_ = 0;
};

}  // namespace tarn::jobs
