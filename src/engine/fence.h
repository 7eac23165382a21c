// The files and ports that a worker's threads may use, enforced by Linux's Landlock.
//
// DuckDB's own list of allowed paths cannot grow once it holds, and a statement learns of its files
// as it goes. Landlock binds a thread and those that it starts, not a process, so a fence widens
// by entering it again on a new thread.
#pragma once
#include <cstdint>
#include <string>

namespace tarn::engine {

class Fence {
 public:
  // If not, a Fence does nothing.
  static bool IsSupported();

  // Allows nothing.
  Fence();
  ~Fence();
  Fence(const Fence&) = delete;

  // These pass over what does not exist.
  void AllowFile(const std::string& path) const;
  void AllowScratch(const std::string& folder) const;
  // Also allows what resolving names and checking certificates read.
  void AllowPort(uint16_t port) const;

  // Confines this thread, for good, to what has been allowed so far.
  void Enter() const;

 private:
  void Allow(const std::string& path, uint64_t on_file, uint64_t on_folder) const;

  int ruleset_ = -1;
};

}  // namespace tarn::engine
