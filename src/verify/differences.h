// The differences found so far. Safe to share between threads.
#pragma once
#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"

namespace tarn::verify {

class Differences {
 public:
  template <typename... Args>
  void Add(fmt::format_string<Args...> format, Args&&... args) {
    Keep(fmt::vformat(format, fmt::make_format_args(args...)));
  }

  // Runs `read`, and returns whether it succeeded. A file that is missing or damaged becomes a
  // difference. A failure of storage says nothing about the view, so it is rethrown.
  template <typename Read>
  bool Attempt(const Read& read) {
    try {
      read();
      return true;
    } catch (const Error& error) {
      if (!IsDamage(error)) throw;
      Keep(error.message());
      return false;
    }
  }

  std::vector<std::string> List() const {
    std::vector<std::string> list(kept_.begin(), kept_.end());
    if (dropped_ > 0) list.push_back(fmt::format("and {} more", dropped_));
    return list;
  }

 private:
  static constexpr size_t kMaxKept = 100;

  static bool IsDamage(const Error& error) {
    return error.code() == ErrorCode::kCorrupt || error.code() == ErrorCode::kNotFound ||
           error.code() == ErrorCode::kInvalidArgument || error.code() == ErrorCode::kUnsupported;
  }

  // Keeping the first in sorted order makes the list the same however the threads ran.
  void Keep(std::string text) {
    const std::scoped_lock lock(mutex_);
    kept_.insert(std::move(text));
    if (kept_.size() <= kMaxKept) return;
    kept_.erase(std::prev(kept_.end()));
    ++dropped_;
  }

  std::mutex mutex_;
  std::set<std::string> kept_;
  int64_t dropped_ = 0;
};

}  // namespace tarn::verify
