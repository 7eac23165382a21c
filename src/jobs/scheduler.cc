#include "jobs/scheduler.h"

#include <algorithm>
#include <chrono>

#include "base/log.h"
#include "base/sleep.h"
#include "base/worker_pool.h"

namespace tarn::jobs {
namespace {

// How soon a job is noticed that falls due by itself.
constexpr int64_t kLookPeriodMs = 2 * kSecondMs;

}  // namespace

Scheduler::Scheduler(catalog::JobQueue& queue, std::vector<JobKind> kinds)
    : queue_(queue), kinds_(std::move(kinds)) {
  for (const JobKind& kind : kinds_) {
    threads_.emplace_back([this, &kind](const std::stop_token& stop) { Work(kind, stop); });
  }
}

void Scheduler::Stop() {
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
  relay_.Stop();
}

void Scheduler::Work(const JobKind& kind, const std::stop_token& stop) {
  int64_t survey_at_ms = SteadyMs() + std::min(kind.survey_period_ms, kMinuteMs);
  while (!stop.stop_requested()) {
    const uint64_t seen = queue_.additions();
    std::optional<Error> error;
    if (kind.survey && SteadyMs() >= survey_at_ms) {
      error = Attempt([&] {
        queue_.CatchUp();
        kind.survey(stop);
      });
      // From its end, or surveys that outlast their period would leave little time for jobs.
      survey_at_ms = SteadyMs() + kind.survey_period_ms;
    }
    std::optional<catalog::Job> job;
    if (!error) {
      error = Attempt([&] {
        job = queue_.Take(kind.name);
        if (job) relay_.Run([this, &kind, job, stop] { Run(kind, *job, stop); }, stop);
      });
    }
    if (error) {
      Log(LogLevel::kError, "cannot run jobs").With("kind", kind.name).With("error", error->what());
    }
    if (!job) queue_.AwaitAddition(seen, std::min(kLookPeriodMs, kind.survey_period_ms), stop);
  }
}

// A metastore that is away for less than the lease does not end the job.
void Scheduler::KeepLease(const catalog::Job& job, std::stop_source& cancel,
                          const std::stop_token& ended) {
  const std::chrono::milliseconds renewal_period(queue_.lease_ms() / 4);
  for (int64_t renewed_ms = SteadyMs(); SleepUnlessStopped(renewal_period, ended);) {
    bool held = SteadyMs() < renewed_ms + queue_.lease_ms();
    if (!Attempt([&] { held = queue_.Renew(job); })) renewed_ms = SteadyMs();
    if (!held) cancel.request_stop();
  }
}

void Scheduler::Run(const JobKind& kind, const catalog::Job& job, const std::stop_token& stop) {
  std::stop_source cancel;
  const std::stop_callback forward(stop, [&] { cancel.request_stop(); });
  std::string text;
  const auto error = Attempt([&] {
    const std::jthread keeper([&](const std::stop_token& ended) { KeepLease(job, cancel, ended); });
    const auto fence = catalog::JobQueue::FenceOf(job);
    queue_.CatchUp();
    text = kind.run(job, cancel.get_token());
  });
  if (!error) return queue_.Succeed(job, text);
  if (stop.stop_requested()) return queue_.Release(job);
  Log(LogLevel::kWarning, "a job failed").With("kind", job.kind).With("error", error->what());
  queue_.Fail(job, error->what());
}

}  // namespace tarn::jobs
