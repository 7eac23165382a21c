// A mutex for each name, which exists only while someone holds it or waits for it.
#pragma once
#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace tarn::catalog {

class KeyLocks {
  struct Slot {
    std::mutex mutex;
    size_t users = 0;
  };
  using Slots = std::map<std::string, Slot>;

 public:
  class Guard {
   public:
    // Takes the keys in sorted order, so that no two guards can wait for each other.
    Guard(KeyLocks& locks, std::vector<std::string> keys) : locks_(locks) {
      std::ranges::sort(keys);
      keys.erase(std::ranges::unique(keys).begin(), keys.end());
      held_.reserve(keys.size());
      std::unique_lock lock(locks.mutex_);
      for (std::string& key : keys) {
        held_.push_back(locks.slots_.try_emplace(std::move(key)).first);
        ++held_.back()->second.users;
      }
      lock.unlock();
      for (const auto slot : held_) slot->second.mutex.lock();
    }

    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;

    ~Guard() {
      for (const auto slot : held_) slot->second.mutex.unlock();
      const std::scoped_lock lock(locks_.mutex_);
      for (const auto slot : held_) {
        if (--slot->second.users == 0) locks_.slots_.erase(slot);
      }
    }

   private:
    KeyLocks& locks_;
    std::vector<Slots::iterator> held_;
  };

  [[nodiscard]] Guard Lock(std::vector<std::string> keys) { return {*this, std::move(keys)}; }

 private:
  std::mutex mutex_;
  Slots slots_;
};

}  // namespace tarn::catalog
