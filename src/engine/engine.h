// DuckDB, in processes of its own that hold no storage keys and that Tarn can kill.
#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "storage/object_store.h"

namespace arrow {
class RecordBatch;
class Schema;
}  // namespace arrow

namespace tarn::engine {

// Values as DuckDB casts them to and from text. Nullopt is NULL.
using TextRow = std::vector<std::optional<std::string>>;

struct TextColumn {
  std::string name;
  std::string type;  // as DuckDB spells it
};

// Takes a query's result as it comes. Either call may throw, which abandons the query.
struct Sink {
  std::function<void(const arrow::Schema&)> on_schema;
  // Returns false if it wants no more.
  std::function<bool(const std::shared_ptr<arrow::RecordBatch>&)> on_batch;
};

// An empty database, for one statement or job and one thread at a time. It runs whatever SQL it is
// given, so a user's text comes here only through query::Query.
//
// Every call blocks. A failure throws an Error that holds no signed URL; after a cancellation, the
// time limit or the memory limit, the worker is dead.
class Worker {
 public:
  virtual ~Worker() = default;

  virtual void Execute(std::string_view sql) = 0;
  virtual void Query(std::string_view sql, const Sink& sink) = 0;
  // For small results.
  virtual std::vector<TextRow> QueryText(std::string_view sql) = 0;
  // The columns that a query would return.
  virtual std::vector<TextColumn> Describe(std::string_view sql) = 0;

  // These make a table of the server's own rows, and return its name as SQL.
  virtual std::string Supply(std::span<const TextColumn> columns,
                             std::span<const TextRow> rows) = 0;
  virtual std::string Supply(std::span<const std::shared_ptr<arrow::RecordBatch>> batches) = 0;

  // Takes and gives what engine/pack_job.h encodes.
  virtual std::string Pack(std::string_view job) = 0;

  // Lets this worker read these objects. Returns what it calls each: a path, or a signed URL.
  virtual std::vector<std::string> Reach(std::span<const std::string> urls) = 0;
  // Announces a scan. One of many small remote files mostly waits, so it gets more threads.
  virtual void ExpectScan(size_t remote_files, int64_t largest_bytes) = 0;
  // A local folder that it may write to, and that goes when it does.
  virtual const std::string& scratch_folder() const = 0;
  // For the server's side of the work, such as footers and uploads.
  virtual ObjectStore& store() = 0;
};

struct Limits {
  int64_t memory_bytes = 0;  // 0: the engine's own setting, as for the next two
  int64_t time_ms = 0;
  int threads = 0;
  bool background = false;  // it yields the processor to the rest
  // Whose share of the workers it takes, such as a principal's id.
  std::string owner;
  // Another thread may wait for this work while it holds a worker. A thread that takes a second
  // worker itself need not say so.
  bool awaited = false;
};

inline constexpr int64_t kDefaultMemoryBytes = int64_t{2} << 30;
inline constexpr int64_t kDefaultTimeMs = kHourMs;
inline constexpr int kDefaultWorkers = 4;

struct Settings {
  std::string scratch_folder;  // an absolute path; whatever is in it is deleted
  Limits limits;
  int workers = kDefaultWorkers;  // for statements; see slots.h for the rest
};

// Returns a URL at which anyone can GET a remote object for a while. If it returns nothing, the
// object is copied to the worker's scratch folder.
using Presign = std::function<std::string(std::string_view url, int64_t lifetime_ms)>;

// Safe to share between threads. It starts no process until one is needed, and must outlive its
// workers.
class Engine {
 public:
  Engine(ObjectStore& store, Presign presign, Settings settings);
  ~Engine();

  // Waits for a worker, and the time limit runs from now.
  // A request on `stop` cancels whatever it is doing.
  std::unique_ptr<Worker> Take(const std::stop_token& stop, const Limits& limits = {});
  // Cancels all work, and refuses any more.
  void Stop();

 private:
  class Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace tarn::engine
