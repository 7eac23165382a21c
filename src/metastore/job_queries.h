// The rows of background jobs.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "metastore/connection.h"

namespace tarn::metastore {

struct JobRow {
  std::string id;
  std::string kind;
  std::string subject;
  std::string payload;
  std::string reason;
  int64_t priority = 0;
  std::string state;  // waiting, running, succeeded or failed
  int64_t attempts = 0;
  // When a waiting job may start, when a running one's lease ends, or when the job ended.
  int64_t due_ms = 0;
  int64_t created_ms = 0;
  std::string lease;       // differs for each holder
  std::string outcome;     // or the last error
  int64_t started_ms = 0;  // its last attempt
};

bool IsJobWaiting(Connection& db, const JobRow& job);
void InsertJob(Connection& db, const JobRow& job);
std::optional<JobRow> FindDueJob(Connection& db, std::string_view kind, int64_t now_ms);
// Stores what can change in a job. False unless its lease is still `old_lease`.
bool UpdateJob(Connection& db, const JobRow& job, std::string_view old_lease);
// True while it runs under its lease.
bool IsJobHeld(Connection& db, const JobRow& job);
std::vector<JobRow> ListJobs(Connection& db, int64_t limit);
std::vector<JobRow> ListEndedJobs(Connection& db, std::string_view kind);
void DeleteEndedJobs(Connection& db, int64_t before_ms);
// Leaves the newest `kept` of the ended jobs that have this one's kind and subject.
void TrimEndedJobs(Connection& db, const JobRow& job, int64_t kept);
// That of this kind, subject and payload.
void DeleteWaitingJob(Connection& db, const JobRow& job);

}  // namespace tarn::metastore
