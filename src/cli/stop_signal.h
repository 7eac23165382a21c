// Turns SIGINT and SIGTERM into a request to stop, for verbs that run until they are told to.
#pragma once
#include <cstdint>

namespace tarn::cli {

// From now on the first such signal only asks for a stop. Its repeat ends the process at once.
void CatchStopSignals();

// Safe from any thread.
bool StopRequested();

// Sleeps for `timeout_ms` or until a stop is requested, and returns StopRequested().
bool WaitForStop(int64_t timeout_ms);

}  // namespace tarn::cli
