// Runs statements in the background, and remembers for a while how each ended.
#pragma once
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/long_waits.h"
#include "base/worker_pool.h"
#include "catalog/catalog.h"
#include "query/services.h"
#include "sql/parser.h"
#include "sql/result.h"
#include "sql/result_rows.h"

namespace tarn::sql {

struct Submission {
  std::string text;  // one statement
  Position start;    // of `text` in the script that it comes from
  StringMap parameters;
  StringMap parameter_types;
  std::string catalog;
  std::string schema;
  std::optional<int64_t> row_limit;
  std::optional<int64_t> byte_limit;
  int64_t wait_ms = 0;
  bool cancel_after_wait = false;
};

enum class State : uint8_t { kPending, kRunning, kSucceeded, kFailed, kCanceled, kClosed };

struct Status {
  std::string id;
  State state = State::kPending;
  std::optional<Error> error;  // when kFailed
  // When kSucceeded. The result's own rows have moved to `rows`.
  std::shared_ptr<const Result> result;
  std::shared_ptr<const ResultRows> rows;
  // The current catalog and schema, as the statement left them.
  std::string catalog;
  std::string schema;
};

// Safe to share between threads, and only Stop blocks. A statement exists for the principal that
// submitted it, and for no other: Get and Cancel throw kNotFound.
class Executions {
 public:
  using Answer = std::function<void(const Status&)>;

  explicit Executions(query::Services& services) : services_(services) {}
  ~Executions() { Stop(); }

  // Calls `answer` once: when the statement ends, or else when the wait does. Throws kUnavailable
  // if the principal has too many unfinished.
  void Submit(catalog::Caller caller, Submission submission, Answer answer);
  // A result that holds a secret is given once, here or to `answer`. Its state is then kClosed.
  Status Get(std::string_view principal_id, std::string_view id);
  // Calls `answer` on another thread with that chunk of the rows, or with why it cannot be read.
  using ChunkAnswer = std::function<void(const ResultRows& rows, std::string text,
                                         const std::optional<Error>& error)>;
  void ReadChunk(std::string_view principal_id, std::string_view id, size_t chunk,
                 ChunkAnswer answer);
  // Asks it to stop. One that is past its last use of a worker, or needs none, completes.
  void Cancel(std::string_view principal_id, std::string_view id);

  // Cancels the statements that have begun and waits for them, and fails the rest.
  void Stop();

 private:
  struct Execution {
    std::string principal_id;
    Status status;
    Answer answer;  // until it has been called
    int64_t ended_ms = 0;
    size_t bytes = 0;
    int64_t file_bytes = 0;
    std::stop_source stop;
  };
  // Each principal has threads of its own, so that its slow statements hold up nobody's REVOKE.
  struct Lane {
    int unfinished = 0;
    WorkerPool workers{8};
  };
  using Lock = std::unique_lock<std::mutex>;

  void Run(Execution& execution, catalog::Caller& caller, const Submission& submission);
  void EndWait(const std::string& id, bool cancel);
  // These need the lock. Those that take it, release it.
  Execution& Find(std::string_view principal_id, std::string_view id);
  void End(Lock lock, Execution& execution, State state);
  static void Reply(Lock lock, Execution& execution);
  static Status Deliver(Execution& execution);
  void Cancel(Lock lock, Execution& execution);
  void Forget();

  query::Services& services_;
  std::mutex mutex_;
  bool stopped_ = false;
  std::map<std::string, std::shared_ptr<Execution>, std::less<>> by_id_;
  std::deque<std::shared_ptr<Execution>> ended_;  // oldest first
  size_t ended_bytes_ = 0;
  int64_t ended_file_bytes_ = 0;

  Relay relay_;  // so that a statement that waits for a remote is no longer one of its lane's
  std::map<std::string, Lane> lanes_;  // by principal
  WorkerPool readers_{4};
  Timer timer_;
};

}  // namespace tarn::sql
