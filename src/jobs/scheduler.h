// Runs the jobs of the catalog's queue.
#pragma once
#include <functional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "base/long_waits.h"
#include "catalog/job_queue.h"

namespace tarn::jobs {

struct JobKind {
  std::string name;
  // Returns what it did. It may run again after a crash or a failure, so it must be safe to repeat.
  // What it commits on its own thread is fenced: see JobQueue::FenceOf.
  std::function<std::string(const catalog::Job& job, const std::stop_token& stop)> run;
  // If set, called this often, between the kind's jobs, to add the jobs that have become necessary.
  std::function<void(const std::stop_token& stop)> survey;
  int64_t survey_period_ms = kMinuteMs;
};

// Each kind has one thread, so a long job holds up only its own kind. One that waits long for
// another server holds up nothing: the kind's next jobs, and its survey, then run beside it.
class Scheduler {
 public:
  Scheduler(catalog::JobQueue& queue, std::vector<JobKind> kinds);
  ~Scheduler() { Stop(); }

  // Cancels the running jobs, which then wait for the next start.
  void Stop();

 private:
  void Work(const JobKind& kind, const std::stop_token& stop);
  void Run(const JobKind& kind, const catalog::Job& job, const std::stop_token& stop);
  void KeepLease(const catalog::Job& job, std::stop_source& cancel, const std::stop_token& ended);

  catalog::JobQueue& queue_;
  const std::vector<JobKind> kinds_;
  Relay relay_;
  std::vector<std::jthread> threads_;
};

}  // namespace tarn::jobs
