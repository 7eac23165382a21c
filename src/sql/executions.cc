#include "sql/executions.h"

#include <algorithm>
#include <utility>

#include "base/ids.h"
#include "base/json_writer.h"
#include "sql/statement.h"

namespace tarn::sql {
namespace {

constexpr int kMaxUnfinished = 128;
constexpr int64_t kKeepMs = kHourMs;
constexpr size_t kMaxKeptBytes = 32 << 20;
constexpr int64_t kMaxKeptFileBytes = int64_t{16} << 30;
constexpr size_t kBytesPerFile = 64 << 10;  // so that the open files are bounded too
// Its own small pieces take a quarter of this, but keep the allocator's pages in use.
constexpr size_t kBytesPerExecution = 4 << 10;

Source OnlyStatement(const Submission& submission) {
  Script script(submission.text, submission.start);
  const auto source = script.Next();
  if (!source) throw SyntaxError(submission.start, "the statement is empty");
  if (const auto second = script.Next()) {
    throw SyntaxError(second->start, "a request holds one statement; `tarn sql` runs scripts");
  }
  return *source;
}

size_t MemoryOf(const Status& status) {
  size_t bytes = kBytesPerExecution + status.catalog.size() + status.schema.size();
  if (status.error) bytes += 2 * status.error->message().size();
  if (!status.result) return bytes;
  for (const Column& column : status.result->columns) bytes += sizeof column + column.name.size();
  return bytes + status.rows->memory_bytes() + (status.rows->file_bytes() > 0 ? kBytesPerFile : 0);
}

void MoveRows(Result& result, ResultRows& rows) {
  for (const Row& row : std::exchange(result.rows, {})) {
    JsonWriter out;
    size_t bytes = 0;
    out.BeginArray();
    for (const Cell& cell : row) {
      cell ? out.Value(*cell) : out.Raw("null");
      bytes += cell ? cell->size() : 0;
    }
    if (!rows.Add(out.EndArray().Take(), bytes)) break;
  }
  rows.Finish();
}

}  // namespace

void Executions::Submit(catalog::Caller caller, Submission submission, Answer answer) {
  const std::string principal_id = caller.principal.id;
  // It begins with the replica that the others have to ask about it.
  const std::string& replica = services_.catalog.ledger().changes().replica();
  const std::string id = RandomUuid().replace(0, replica.size(), replica);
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
  Task run = [this, execution, caller = std::move(caller),
              submission = std::move(submission)]() mutable {
    Run(*execution, caller, submission);
  };
  lane.workers.Post([this, run = std::move(run), stop = execution->stop.get_token()]() mutable {
    relay_.Run(std::move(run), stop);
  });
}

void Executions::Run(Execution& execution, catalog::Caller& caller, const Submission& submission) {
  Lock lock(mutex_);
  if (execution.status.state != State::kPending) return;
  execution.status.state = State::kRunning;
  lock.unlock();

  const auto rows = std::make_shared<ResultRows>(services_.catalog.settings().home,
                                                 submission.row_limit.value_or(INT64_MAX),
                                                 submission.byte_limit.value_or(INT64_MAX));
  Session session{.catalog = services_.catalog,
                  .caller = caller,
                  .services = services_,
                  .current_catalog = submission.catalog,
                  .current_schema = submission.schema,
                  .parameters = submission.parameters,
                  .stop = execution.stop.get_token(),
                  .parameter_types = submission.parameter_types,
                  .rows = rows.get()};
  Result result;
  auto error = Attempt([&] {
    result = Execute(session, OnlyStatement(submission), submission.parameters);
    MoveRows(result, *rows);
  });

  lock.lock();
  Status& status = execution.status;
  // A write whose outcome is unknown must say so.
  if (error && session.stop.stop_requested() && error->code() != ErrorCode::kOutcomeUnknown) {
    if (!stopped_) return End(std::move(lock), execution, State::kCanceled);
    error = catalog::ShuttingDown();
  }
  status.error = std::move(error);
  if (!status.error) {
    status.result = std::make_shared<const Result>(std::move(result));
    status.rows = rows;
  }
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
  // A client that asked for this does not poll, so it is kept waiting until the statement ends.
  Cancel(std::move(lock), execution);
}

void Executions::Cancel(Lock lock, Execution& execution) {
  if (execution.status.state == State::kPending)
    return End(std::move(lock), execution, State::kCanceled);
  std::stop_source stop = execution.stop;
  lock.unlock();
  stop.request_stop();
}

void Executions::End(Lock lock, Execution& execution, State state) {
  execution.status.state = state;
  execution.ended_ms = SteadyMs();
  execution.bytes = MemoryOf(execution.status);
  --lanes_.at(execution.principal_id).unfinished;
  execution.file_bytes = execution.status.rows ? execution.status.rows->file_bytes() : 0;
  ended_bytes_ += execution.bytes;
  ended_file_bytes_ += execution.file_bytes;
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
         (ended_bytes_ > kMaxKeptBytes || ended_file_bytes_ > kMaxKeptFileBytes ||
          ended_.front()->ended_ms < oldest_ms)) {
    ended_bytes_ -= ended_.front()->bytes;
    ended_file_bytes_ -= ended_.front()->file_bytes;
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

void Executions::ReadChunk(std::string_view principal_id, std::string_view id, size_t chunk,
                           ChunkAnswer answer) {
  const Lock lock(mutex_);
  Execution& execution = Find(principal_id, id);
  const auto rows = execution.status.rows;
  if (!rows || chunk >= rows->chunks().size()) {
    throw Error(ErrorCode::kNotFound, "the statement has no such chunk")
        .WithHint("the manifest of a statement in the state SUCCEEDED lists its chunks");
  }
  Deliver(execution);
  // A result that is being read is the last to be forgotten.
  const auto place =
      std::ranges::find(ended_, &execution, [](const auto& each) { return each.get(); });
  std::rotate(place, place + 1, ended_.end());
  execution.ended_ms = SteadyMs();
  readers_.Post([rows, chunk, answer = std::move(answer)] {
    std::string text;
    const auto error = Attempt([&] { text = rows->Read(chunk); });
    answer(*rows, std::move(text), error);
  });
}

void Executions::Cancel(std::string_view principal_id, std::string_view id) {
  Lock lock(mutex_);
  Execution& execution = Find(principal_id, id);
  Cancel(std::move(lock), execution);
}

void Executions::Stop() {
  Lock stopping(mutex_);
  stopped_ = true;
  const auto all = by_id_;
  stopping.unlock();
  timer_.Stop();
  readers_.Stop();
  for (const auto& [id, execution] : all) execution->stop.request_stop();
  for (auto& [principal_id, lane] : lanes_) lane.workers.Stop();
  relay_.Stop();
  for (const auto& [id, execution] : all) {
    Lock lock(mutex_);
    if (execution->status.state != State::kPending) continue;
    execution->status.error = catalog::ShuttingDown();
    End(std::move(lock), *execution, State::kFailed);
  }
}

}  // namespace tarn::sql
