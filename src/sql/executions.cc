#include "sql/executions.h"

#include <algorithm>
#include <utility>

#include "base/ids.h"
#include "sql/statement.h"

namespace tarn::sql {
namespace {

constexpr int kMaxUnfinished = 128;
constexpr int64_t kKeepMs = kHourMs;
constexpr size_t kMaxKeptBytes = 32 << 20;
constexpr size_t kBytesPerExecution = 1024;

Source OnlyStatement(const Submission& submission) {
  Script script(submission.text, submission.start);
  const auto source = script.Next();
  if (!source) throw SyntaxError(submission.start, "the statement is empty");
  if (const auto second = script.Next()) {
    throw SyntaxError(second->start, "a request holds one statement; `tarn sql` runs scripts");
  }
  return *source;
}

size_t TextBytes(const Row& row) {
  size_t bytes = 0;
  for (const Cell& cell : row) bytes += cell ? cell->size() : 0;
  return bytes;
}

size_t MemoryOf(const Status& status) {
  size_t bytes = kBytesPerExecution + status.catalog.size() + status.schema.size();
  if (status.error) bytes += 2 * status.error->message().size();
  if (!status.result) return bytes;
  for (const Row& row : status.result->rows) bytes += TextBytes(row) + (row.size() * sizeof(Cell));
  return bytes;
}

// Returns true if it cut any row.
bool Truncate(const Submission& submission, std::vector<Row>& rows) {
  size_t kept = 0;
  for (size_t bytes = 0; kept < rows.size(); ++kept) {
    bytes += TextBytes(rows[kept]);
    if (std::cmp_greater_equal(kept, submission.row_limit.value_or(INT64_MAX)) ||
        std::cmp_greater(bytes, submission.byte_limit.value_or(INT64_MAX))) {
      rows.resize(kept);
      return true;
    }
  }
  return false;
}

}  // namespace

void Executions::Submit(catalog::Caller caller, Submission submission, Answer answer) {
  const std::string principal_id = caller.principal.id;
  const std::string id = RandomUuid();
  auto execution = std::make_shared<Execution>(
      Execution{.principal_id = principal_id, .status = {.id = id}, .answer = std::move(answer)});
  Lock lock(mutex_);
  if (stopped_) throw catalog::ShuttingDown();
  Lane& lane = lanes_[principal_id];
  if (lane.unfinished == kMaxUnfinished) {
    throw Error(ErrorCode::kUnavailable, "you have {} unfinished statements", kMaxUnfinished)
        .WithHint("wait for some to finish");
  }
  ++lane.unfinished;
  by_id_.emplace(id, execution);
  if (submission.wait_ms == 0) {
    Reply(std::move(lock), *execution);
  } else {
    lock.unlock();
    timer_.At(SteadyMs() + submission.wait_ms,
              [this, id, cancel = submission.cancel_after_wait] { EndWait(id, cancel); });
  }
  lane.workers.Post(
      [this, execution, caller = std::move(caller), submission = std::move(submission)]() mutable {
        Run(*execution, caller, submission);
      });
}

void Executions::Run(Execution& execution, catalog::Caller& caller, const Submission& submission) {
  Lock lock(mutex_);
  if (execution.status.state != State::kPending) return;
  execution.status.state = State::kRunning;
  lock.unlock();

  Session session{.catalog = services_.catalog,
                  .caller = caller,
                  .services = services_,
                  .current_catalog = submission.catalog,
                  .current_schema = submission.schema,
                  .parameters = submission.parameters};
  Result result;
  auto error =
      Attempt([&] { result = Execute(session, OnlyStatement(submission), submission.parameters); });
  const bool truncated = Truncate(submission, result.rows);

  lock.lock();
  Status& status = execution.status;
  status.error = std::move(error);
  if (!status.error) status.result = std::make_shared<const Result>(std::move(result));
  status.truncated = truncated;
  status.catalog = std::move(session.current_catalog);
  status.schema = std::move(session.current_schema);
  End(std::move(lock), execution, status.error ? State::kFailed : State::kSucceeded);
}

void Executions::EndWait(const std::string& id, bool cancel) {
  Lock lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return;
  Execution& execution = *found->second;
  if (!cancel) return Reply(std::move(lock), execution);
  // A client that asked for this does not poll, so it is kept waiting for one that has begun.
  if (execution.status.state == State::kPending) End(std::move(lock), execution, State::kCanceled);
}

void Executions::End(Lock lock, Execution& execution, State state) {
  execution.status.state = state;
  execution.ended_ms = SteadyMs();
  execution.bytes = MemoryOf(execution.status);
  --lanes_.at(execution.principal_id).unfinished;
  ended_bytes_ += execution.bytes;
  Forget();  // before this one joins them, so that it is kept however large it is
  ended_.push_back(by_id_.at(execution.status.id));
  Reply(std::move(lock), execution);
}

void Executions::Reply(Lock lock, Execution& execution) {
  const Answer answer = std::exchange(execution.answer, nullptr);
  if (!answer) return;
  const Status status = Deliver(execution);
  lock.unlock();
  answer(status);
}

Status Executions::Deliver(Execution& execution) {
  Status status = execution.status;
  if (status.result && status.result->secret) {
    execution.status = {.id = status.id, .state = State::kClosed};
  }
  return status;
}

void Executions::Forget() {
  const int64_t oldest_ms = SteadyMs() - kKeepMs;
  while (!ended_.empty() &&
         (ended_bytes_ > kMaxKeptBytes || ended_.front()->ended_ms < oldest_ms)) {
    ended_bytes_ -= ended_.front()->bytes;
    by_id_.erase(ended_.front()->status.id);
    ended_.pop_front();
  }
}

Executions::Execution& Executions::Find(std::string_view principal_id, std::string_view id) {
  const auto found = by_id_.find(id);
  if (found != by_id_.end() && found->second->principal_id == principal_id) {
    const int64_t ended_ms = found->second->ended_ms;
    if (ended_ms == 0 || SteadyMs() - ended_ms < kKeepMs) return *found->second;
  }
  throw Error(ErrorCode::kNotFound, "Statement does not exist: {:.100}", id)
      .WithHint("the server keeps a statement for at most an hour, and not across a restart");
}

Status Executions::Get(std::string_view principal_id, std::string_view id) {
  const Lock lock(mutex_);
  return Deliver(Find(principal_id, id));
}

void Executions::Cancel(std::string_view principal_id, std::string_view id) {
  Lock lock(mutex_);
  Execution& execution = Find(principal_id, id);
  if (execution.status.state == State::kPending) End(std::move(lock), execution, State::kCanceled);
}

void Executions::Stop() {
  Lock stopping(mutex_);
  stopped_ = true;
  const auto all = by_id_;
  stopping.unlock();
  timer_.Stop();
  for (auto& [principal_id, lane] : lanes_) lane.workers.Stop();
  for (const auto& [id, execution] : all) {
    Lock lock(mutex_);
    if (execution->status.state != State::kPending) continue;
    execution->status.error = catalog::ShuttingDown();
    End(std::move(lock), *execution, State::kFailed);
  }
}

}  // namespace tarn::sql
