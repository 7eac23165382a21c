#include "catalog/job_queue.h"

#include <chrono>

#include "base/ids.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

constexpr int64_t kFirstRetryMs = 5 * kSecondMs;

Job In(Job job, std::string_view state, int64_t due_ms) {
  job.state = state;
  job.due_ms = due_ms;
  return job;
}

}  // namespace

void JobQueue::Add(const NewJob& job) {
  const int64_t now_ms = clock_.NowMs();
  const Job row{.id = RandomUuid(),
                .kind = job.kind,
                .subject = job.subject,
                .payload = job.payload,
                .reason = job.reason,
                .priority = job.priority,
                .state = "waiting",
                .due_ms = now_ms + job.delay_ms,
                .created_ms = now_ms};
  ledger_.metastore().Write([&](Connection& db) {
    if (!IsJobWaiting(db, row)) InsertJob(db, row);
  });
  const std::scoped_lock lock(mutex_);
  ++additions_;
  added_.notify_all();
}

uint64_t JobQueue::additions() const {
  const std::scoped_lock lock(mutex_);
  return additions_;
}

void JobQueue::AwaitAddition(uint64_t seen, int64_t ms, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  added_.wait_for(lock, stop, std::chrono::milliseconds(ms), [&] { return additions_ != seen; });
}

std::optional<Job> JobQueue::Take(std::string_view kind) {
  for (;;) {
    std::optional<Job> due;
    ledger_.Read([&](Connection& db) { due = FindDueJob(db, kind, clock_.NowMs()); });
    if (!due) return std::nullopt;
    Job job = In(*due, "running", clock_.NowMs() + kJobLeaseMs);
    job.lease = RandomUuid();
    // A job that takes its server down each time must not do so for ever.
    const bool spent = job.attempts >= kMostJobAttempts;
    if (spent) {
      job = In(job, "failed", clock_.NowMs());
      job.outcome = "its server stopped answering";
    } else {
      ++job.attempts;
      job.started_ms = clock_.NowMs();
    }
    bool won = false;
    ledger_.metastore().Write([&](Connection& db) { won = UpdateJob(db, job, due->lease); });
    if (won && !spent) return job;
  }
}

bool JobQueue::Update(const Job& job) {
  bool held = false;
  ledger_.metastore().Write([&](Connection& db) { held = UpdateJob(db, job, job.lease); });
  return held;
}

bool JobQueue::Renew(const Job& job) {
  return Update(In(job, "running", clock_.NowMs() + kJobLeaseMs));
}

void JobQueue::Succeed(const Job& job, std::string_view outcome) {
  Job ended = In(job, "succeeded", clock_.NowMs());
  ended.outcome = outcome;
  Update(ended);
}

void JobQueue::Fail(const Job& job, std::string_view error) {
  Job next = job.attempts < kMostJobAttempts
                 ? In(job, "waiting", clock_.NowMs() + (kFirstRetryMs << (job.attempts - 1)))
                 : In(job, "failed", clock_.NowMs());
  next.outcome = error;
  Update(next);
}

void JobQueue::Release(const Job& job) {
  Job next = In(job, "waiting", clock_.NowMs());
  --next.attempts;
  Update(next);
}

std::vector<Job> JobQueue::List(int64_t limit) {
  std::vector<Job> jobs;
  ledger_.Read([&](Connection& db) { jobs = ListJobs(db, limit); });
  return jobs;
}

std::vector<Job> JobQueue::ListEnded(std::string_view kind) {
  std::vector<Job> jobs;
  ledger_.Read([&](Connection& db) { jobs = ListEndedJobs(db, kind); });
  return jobs;
}

void JobQueue::ForgetOld() {
  ledger_.metastore().Write(
      [&](Connection& db) { DeleteEndedJobs(db, clock_.NowMs() - kJobHistoryMs); });
}

}  // namespace tarn::catalog
