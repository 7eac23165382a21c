// For work that can do without a remote.
#pragma once

namespace tarn::federation {

// While it lives, this thread gives a remote that has fallen silent only a moment to answer.
class Haste {
 public:
  Haste() { is_on_ = true; }
  Haste(const Haste&) = delete;
  Haste& operator=(const Haste&) = delete;
  ~Haste() { is_on_ = false; }

  static bool IsOn() { return is_on_; }

 private:
  static inline thread_local bool is_on_ = false;
};

}  // namespace tarn::federation
