// A worker process, as the server holds it.
#pragma once
#include <sys/types.h>

#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace tarn::engine {

// A list of arguments or variables, as posix_spawn takes it.
std::vector<char*> Pointers(std::vector<std::string>& strings);

class Process {
 public:
  // Does not wait for it to be ready. Throws kUnavailable.
  explicit Process(bool background);
  ~Process() { Reap(); }
  Process(const Process&) = delete;

  int socket() const { return socket_; }
  bool background() const { return background_; }
  // True if it has sent something, or has died.
  bool HasSpoken() const;

  // Any thread may call this. The socket then reads as closed.
  void Kill();
  // Kills it if need be, and returns its wait status.
  int Reap();

 private:
  const bool background_;
  pid_t pid_ = -1;
  int socket_ = -1;
  std::mutex mutex_;
  std::optional<int> status_;
};

}  // namespace tarn::engine
