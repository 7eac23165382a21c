#include "metastore/job_queries.h"

namespace tarn::metastore {
namespace {

std::vector<JobRow> AsJobs(const std::vector<Row>& rows) {
  std::vector<JobRow> jobs;
  jobs.reserve(rows.size());
  for (const Row& row : rows) {
    jobs.push_back({row.Text(0), row.Text(1), row.Text(2), row.Text(3), row.Text(4), row.Number(5),
                    row.Text(6), row.Number(7), row.Number(8), row.Number(9), row.Text(10),
                    row.Text(11), row.Number(12)});
  }
  return jobs;
}

}  // namespace

bool IsJobWaiting(Connection& db, const JobRow& job) {
  return !db.Query(
                "SELECT id FROM jobs WHERE state IN ('waiting', 'running') AND state = 'waiting' "
                "AND kind = $1 AND subject = $2 AND payload = $3",
                {job.kind, job.subject, job.payload})
              .empty();
}

void InsertJob(Connection& db, const JobRow& job) {
  db.Execute("INSERT INTO jobs VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, 0)",
             {job.id, job.kind, job.subject, job.payload, job.reason, job.priority, job.state,
              job.attempts, job.due_ms, job.created_ms, job.lease, job.outcome});
}

// Each query repeats the condition of a partial index, so that it is used. The inner one must not
// depend on the outer, or PostgreSQL may run it for each job of a long queue.
std::optional<JobRow> FindDueJob(Connection& db, std::string_view kind, int64_t now_ms) {
  const std::vector<JobRow> jobs = AsJobs(db.Query(
      "SELECT * FROM jobs WHERE state IN ('waiting', 'running') AND kind = $1 AND due_ms <= $2 "
      "AND subject NOT IN "
      "(SELECT subject FROM jobs WHERE state = 'running' AND kind = $1 AND due_ms > $2) "
      "ORDER BY priority DESC, created_ms LIMIT 1",
      {kind, now_ms}));
  return jobs.empty() ? std::nullopt : std::optional(jobs.front());
}

bool UpdateJob(Connection& db, const JobRow& job, std::string_view old_lease) {
  return db.Execute(
             "UPDATE jobs SET state = $1, attempts = $2, due_ms = $3, lease = $4, outcome = $5, "
             "started_ms = $6 "
             "WHERE id = $7 AND lease = $8 AND state IN ('waiting', 'running')",
             {job.state, job.attempts, job.due_ms, job.lease, job.outcome, job.started_ms, job.id,
              old_lease}) == 1;
}

bool IsJobHeld(Connection& db, const JobRow& job) {
  return !db.Query("SELECT id FROM jobs WHERE id = $1 AND lease = $2 AND state = 'running'",
                   {job.id, job.lease})
              .empty();
}

std::vector<JobRow> ListJobs(Connection& db, int64_t limit) {
  return AsJobs(db.Query("SELECT * FROM jobs ORDER BY created_ms DESC LIMIT $1", {limit}));
}

std::vector<JobRow> ListEndedJobs(Connection& db, std::string_view kind) {
  return AsJobs(
      db.Query("SELECT * FROM jobs WHERE kind = $1 AND state IN ('succeeded', 'failed')", {kind}));
}

void DeleteEndedJobs(Connection& db, int64_t before_ms) {
  db.Execute("DELETE FROM jobs WHERE created_ms < $1 AND state IN ('succeeded', 'failed')",
             {before_ms});
}

void TrimEndedJobs(Connection& db, const JobRow& job, int64_t kept) {
  db.Execute(
      "DELETE FROM jobs WHERE kind = $1 AND subject = $2 AND state IN ('succeeded', 'failed') "
      "AND id NOT IN (SELECT id FROM jobs WHERE kind = $1 AND subject = $2 "
      "AND state IN ('succeeded', 'failed') ORDER BY due_ms DESC LIMIT $3)",
      {job.kind, job.subject, kept});
}

void DeleteWaitingJob(Connection& db, const JobRow& job) {
  db.Execute(
      "DELETE FROM jobs WHERE state IN ('waiting', 'running') AND state = 'waiting' "
      "AND kind = $1 AND subject = $2 AND payload = $3",
      {job.kind, job.subject, job.payload});
}

}  // namespace tarn::metastore
