// The server's side of a worker that is in use.
#pragma once
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "base/error.h"
#include "engine/engine.h"
#include "engine/process.h"

namespace tarn::engine {

struct Lease {
  ObjectStore& store;
  const Presign& presign;
  Limits limits;         // with none left at 0
  int most_threads = 1;  // for scans that mostly wait
  int64_t deadline_ms = 0;
  std::string scratch_folder;  // which does not exist yet
  std::stop_token cancel;
  std::stop_token shutdown;
  // Gives a process that has been started or told to end, and whose kReady is unread.
  std::function<std::unique_ptr<Process>()> take;
  // Called before each request to the process. It may wait, and throws an Interruption.
  std::function<void()> resume;
  // Takes back such a process, or null. It is called exactly once.
  std::function<void(std::unique_ptr<Process>)> give_back;

  // Why the work must end, if it must.
  std::optional<Error> Interruption() const;
};

std::unique_ptr<Worker> StartWorker(Lease lease);

}  // namespace tarn::engine
