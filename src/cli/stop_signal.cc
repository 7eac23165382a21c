#include "cli/stop_signal.h"

#include <semaphore.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <ctime>

namespace tarn::cli {
namespace {

std::atomic<bool> requested = false;
// Posting a semaphore is among the few things that a signal handler may do.
sem_t wake_up;

void OnSignal(int /*signal*/) {
  requested = true;
  sem_post(&wake_up);
}

}  // namespace

void CatchStopSignals() {
  sem_init(&wake_up, 0, 0);
  struct sigaction action{};
  action.sa_handler = OnSignal;
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool StopRequested() { return requested; }

bool WaitForStop(int64_t timeout_ms) {
  using std::chrono::nanoseconds;
  using std::chrono::seconds;
  const nanoseconds end =
      std::chrono::system_clock::now().time_since_epoch() + std::chrono::milliseconds(timeout_ms);
  const timespec deadline{.tv_sec = end / seconds(1), .tv_nsec = (end % seconds(1)).count()};
  while (!requested && (sem_timedwait(&wake_up, &deadline) == 0 || errno == EINTR)) {
  }
  return requested;
}

}  // namespace tarn::cli
