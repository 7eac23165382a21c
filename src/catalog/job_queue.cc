#include "catalog/job_queue.h"

#include <chrono>
#include <utility>

#include "base/ids.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;

constexpr int64_t kFirstRetryMs = 5 * kSecondMs;

}  // namespace

void JobQueue::Add(const NewJob& job) {
  ledger_.metastore().Write([&](Connection& db) { Insert(db, job); });
  Announce();
}

void JobQueue::Add(Connection& db, Caller& caller, const NewJob& job) {
  Insert(db, job);
  caller.after_write.emplace_back([this] { Announce(); });
}

void JobQueue::Insert(Connection& db, const NewJob& job) {
  const int64_t now_ms = ledger_.NowMs(db);
  const Job row{.id = RandomUuid(),
                .kind = job.kind,
                .subject = job.subject,
                .payload = job.payload,
                .reason = job.reason,
                .priority = job.priority,
                .state = "waiting",
                .due_ms = now_ms + job.delay_ms,
                .created_ms = now_ms};
  if (!IsJobWaiting(db, row)) InsertJob(db, row);
}

void JobQueue::Announce() {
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
  std::optional<Job> job;
  ledger_.metastore().Peek([&](Connection& db) { job = FindDueJob(db, kind, ledger_.NowMs(db)); });
  if (!job) return std::nullopt;
  // Found again where no other replica can take it, or another job on its subject.
  ledger_.metastore().Write([&](Connection& db) {
    const int64_t now_ms = ledger_.NowMs(db);
    // A job that takes its server down each time must not do so for ever.
    while ((job = FindDueJob(db, kind, now_ms)) && job->attempts >= kMostJobAttempts) {
      job->state = "failed";
      job->due_ms = now_ms;
      job->outcome = "its server stopped answering";
      UpdateJob(db, *job, job->lease);
    }
    if (!job) return;
    const std::string old_lease = std::exchange(job->lease, RandomUuid());
    job->state = "running";
    job->due_ms = now_ms + lease_ms_;
    job->started_ms = now_ms;
    ++job->attempts;
    UpdateJob(db, *job, old_lease);
  });
  return job;
}

metastore::Metastore::Fence JobQueue::FenceOf(const Job& job) {
  return metastore::Metastore::Fence([job](Connection& db) {
    if (IsJobHeld(db, job)) return;
    throw Error(ErrorCode::kUnavailable, "the job {} has passed to another server", job.id);
  });
}

bool JobQueue::Update(Job job, std::string_view state, int64_t due_in_ms) {
  bool held = false;
  ledger_.metastore().Write([&](Connection& db) {
    job.state = state;
    job.due_ms = ledger_.NowMs(db) + due_in_ms;
    held = UpdateJob(db, job, job.lease);
  });
  return held;
}

bool JobQueue::Renew(const Job& job) { return Update(job, "running", lease_ms_); }

void JobQueue::Succeed(const Job& job, std::string_view outcome) {
  Job ended = job;
  ended.outcome = outcome;
  Update(std::move(ended), "succeeded", 0);
}

void JobQueue::Fail(const Job& job, std::string_view error) {
  Job next = job;
  next.outcome = error;
  const bool spent = job.attempts >= kMostJobAttempts;
  Update(std::move(next), spent ? "failed" : "waiting",
         spent ? 0 : kFirstRetryMs << (job.attempts - 1));
}

void JobQueue::Release(const Job& job) {
  Job next = job;
  --next.attempts;
  Update(std::move(next), "waiting", 0);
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
      [&](Connection& db) { DeleteEndedJobs(db, ledger_.NowMs(db) - kJobHistoryMs); });
}

}  // namespace tarn::catalog
