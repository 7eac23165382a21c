#include "engine/lease.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/record_batch.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <filesystem>

#include "base/clock.h"
#include "base/text.h"
#include "base/worker_pool.h"
#include "engine/aliases.h"
#include "engine/channel.h"
#include "engine/failure.h"
#include "engine/sql_text.h"
#include "storage/parquet_file.h"

namespace tarn::engine {
namespace {

// A thread may hold the whole of such a file, inflated, within its share of the memory.
constexpr int64_t kSmallFileBytes = 8 << 20;

// True for a statement that cannot be a subquery.
bool IsCommand(std::string_view sql) {
  const std::string start = AsciiLower(Trim(sql).substr(0, 8));
  return std::ranges::any_of(
      std::array{"copy", "insert", "update", "delete", "create", "explain", "merge"},
      [&](const char* word) { return start.starts_with(word); });
}

void AppendText(const arrow::RecordBatch& batch, std::vector<TextRow>& rows) {
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    TextRow& cells = rows.emplace_back();
    for (const auto& column : batch.columns()) {
      const auto& text = static_cast<const arrow::StringArray&>(*column);
      cells.push_back(text.IsNull(row) ? std::nullopt : std::optional(text.GetString(row)));
    }
  }
}

class LeasedWorker final : public Worker {
 public:
  explicit LeasedWorker(Lease lease) : lease_(std::move(lease)) {}

  ~LeasedWorker() override {
    on_cancel_.reset();
    on_shutdown_.reset();
    const bool reusable =
        process_ && idle_ && !lease_.Interruption() && !Attempt([&] { Post(Kind::kEnd, ""); });
    if (!reusable) process_.reset();
    std::error_code ignored;  // the next start sweeps up
    std::filesystem::remove_all(lease_.scratch_folder, ignored);
    lease_.give_back(std::move(process_));
  }

  void Begin() {
    std::error_code error;
    std::filesystem::create_directories(lease_.scratch_folder, error);
    if (error) {
      throw Error(ErrorCode::kStorage, "cannot make {}: {}", lease_.scratch_folder,
                  error.message());
    }
    // A spare may have been killed while it waited.
    for (int tries = 1; !TakeProcess(); ++tries) {
      if (tries == 16) throw Death();
    }
    Call(Kind::kBegin,
         JoinFields(std::array{lease_.scratch_folder, std::to_string(lease_.limits.memory_bytes),
                               std::to_string(lease_.limits.threads)}));
  }

  void Execute(std::string_view sql) override { Run(Kind::kExecute, sql); }

  void Query(std::string_view sql, const Sink& sink) override {
    Message reply = Run(Kind::kQuery, sql);
    for (bool first = true;; first = false) {
      const Rows rows = DecodeRows(std::move(reply.body));
      if (first && sink.on_schema) sink.on_schema(*rows.schema);
      for (const auto& batch : rows.batches) {
        if (!sink.on_batch(batch)) return;
      }
      if (reply.kind == Kind::kLastRows) return;
      reply = Call(Kind::kNext, "");
    }
  }

  std::vector<TextRow> QueryText(std::string_view sql) override {
    std::string source = fmt::format("({}\n)", sql);
    if (IsCommand(sql)) {
      std::vector<std::shared_ptr<arrow::RecordBatch>> batches;
      Query(sql, {.on_batch = [&](const auto& batch) { return batches.push_back(batch), true; }});
      if (batches.empty()) return {};
      source = Supply(batches);
    }
    std::vector<TextRow> rows;
    Query("SELECT CAST(COLUMNS(*) AS VARCHAR) FROM " + source,
          {.on_batch = [&](const auto& batch) { return AppendText(*batch, rows), true; }});
    return rows;
  }

  std::vector<TextColumn> Describe(std::string_view sql) override {
    std::vector<TextColumn> columns;
    for (TextRow& row : QueryText(fmt::format("DESCRIBE {}", sql))) {
      columns.push_back({std::move(*row[0]), std::move(*row[1])});
    }
    return columns;
  }

  std::string Supply(std::span<const TextColumn> columns, std::span<const TextRow> rows) override {
    arrow::FieldVector fields;
    arrow::ArrayVector arrays;
    std::vector<std::string> casts;
    for (size_t i = 0; i < columns.size(); ++i) {
      arrow::LargeStringBuilder builder;
      for (const TextRow& row : rows) {
        Check(row.at(i) ? builder.Append(*row[i]) : builder.AppendNull(), columns[i].name);
      }
      arrays.push_back(Check(builder.Finish(), columns[i].name));
      fields.push_back(arrow::field(fmt::format("c{}", i), arrow::large_utf8()));
      casts.push_back(
          fmt::format("CAST(c{} AS {}) AS {}", i, columns[i].type, QuoteName(columns[i].name)));
    }
    const std::array batches{
        arrow::RecordBatch::Make(arrow::schema(fields), std::ssize(rows), arrays)};
    const std::string text = Supply(batches);
    Execute(fmt::format("CREATE TEMP TABLE {0}_typed AS SELECT {1} FROM {0}; DROP TABLE {0}", text,
                        fmt::join(casts, ", ")));
    return text + "_typed";
  }

  std::string Supply(std::span<const std::shared_ptr<arrow::RecordBatch>> batches) override {
    if (batches.empty()) throw Error(ErrorCode::kInternal, "no batch gives the table's columns");
    const std::string name = fmt::format("__tarn_rows_{}", ++supplied_);
    Call(Kind::kSupply,
         name + '\0' + EncodeRows({batches[0]->schema(), {batches.begin(), batches.end()}}));
    return "temp.main." + name;
  }

  std::string Pack(std::string_view job) override { return Call(Kind::kPack, job).body; }

  std::vector<std::string> Reach(std::span<const std::string> urls) override {
    Aliases::Added added = aliases_.Add(urls);
    if (!added.openings.empty()) Call(Kind::kReach, JoinFields(added.openings));
    return std::move(added.names);
  }

  void ExpectScan(size_t remote_files, int64_t largest_bytes) override {
    remote_files_ += remote_files;
    has_large_file_ |= largest_bytes > kSmallFileBytes;
    const auto threads = std::clamp<size_t>(has_large_file_ ? 0 : remote_files_,
                                            lease_.limits.threads, lease_.most_threads);
    if (std::exchange(threads_, threads) != threads) Call(Kind::kThreads, std::to_string(threads));
  }

  const std::string& scratch_folder() const override { return lease_.scratch_folder; }
  ObjectStore& store() override { return lease_.store; }

 private:
  using OnStop = std::optional<std::stop_callback<std::function<void()>>>;

  // Returns false if the process is of no use.
  bool TakeProcess() {
    on_cancel_.reset();
    on_shutdown_.reset();
    process_ = lease_.take();
    on_cancel_.emplace(lease_.cancel, [this] { process_->Kill(); });
    on_shutdown_.emplace(lease_.shutdown, [this] { process_->Kill(); });
    const auto ready = Receive(process_->socket(), wait_);
    if (auto error = lease_.Interruption()) throw std::move(*error);
    if (!ready) return false;
    if (ready->kind == Kind::kFailed) {
      throw Error(ErrorCode::kInternal, "cannot start DuckDB: {}", ready->body);
    }
    // What it mapped for earlier work counts against this work's limit.
    return !process_->HasSpoken() && ParseInteger(ready->body) <= lease_.limits.memory_bytes / 2;
  }

  Message Run(Kind kind, std::string_view sql) {
    if (sql.find('\0') == std::string_view::npos) return Call(kind, sql);
    throw Error(ErrorCode::kInvalidArgument, "the statement holds a NUL character");
  }

  void Post(Kind kind, std::string_view body) {
    if (!idle_ || lease_.Interruption()) throw Death();
    idle_ = false;
    if (!Send(process_->socket(), kind, body, wait_)) throw Death();
  }

  Message Call(Kind kind, std::string_view body) {
    if (kind == Kind::kBegin) idle_ = true;
    lease_.resume();
    Post(kind, body);
    std::optional<Message> reply = Receive(process_->socket(), wait_);
    if (!reply) throw Death();
    if (reply->kind == Kind::kFailed && IsOutOfMemory(reply->body)) {
      process_->Reap();
      throw OutOfMemory(lease_.limits.memory_bytes);
    }
    idle_ = true;
    if (reply->kind == Kind::kFailed) throw ParseFailure(aliases_.Scrub(std::move(reply->body)));
    return std::move(*reply);
  }

  void Await(short events) {
    pollfd socket{.fd = process_->socket(), .events = events};
    const int64_t left_ms = std::clamp<int64_t>(lease_.deadline_ms - SteadyMs(), 0, kHourMs);
    if (poll(&socket, 1, static_cast<int>(left_ms)) <= 0 && lease_.Interruption()) throw Death();
  }

  // Ends the process, and says why it ended.
  Error Death() {
    const int status = process_->Reap();
    if (auto error = lease_.Interruption()) return std::move(*error);
    if (WIFEXITED(status) && WEXITSTATUS(status) == kOutOfMemoryExit) {
      return OutOfMemory(lease_.limits.memory_bytes);
    }
    return Error(ErrorCode::kUnavailable, "the worker process ended with {} {}",
                 WIFEXITED(status) ? "exit code" : "signal",
                 WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status))
        .WithHint("run the statement again; if it ends so again, it may need more memory");
  }

  Lease lease_;
  Aliases aliases_{lease_.store, lease_.presign, lease_.scratch_folder, lease_.limits.time_ms};
  const Wait wait_ = [this](short events) { Await(events); };
  std::unique_ptr<Process> process_;
  OnStop on_cancel_;
  OnStop on_shutdown_;
  bool idle_ = false;  // it has begun, and owes no reply
  int supplied_ = 0;
  size_t threads_ = lease_.limits.threads;
  size_t remote_files_ = 0;
  bool has_large_file_ = false;
};

}  // namespace

std::optional<Error> Lease::Interruption() const {
  if (shutdown.stop_requested()) {
    return Error(ErrorCode::kUnavailable, "the server is shutting down");
  }
  if (cancel.stop_requested()) return Error(ErrorCode::kUnavailable, "the statement was cancelled");
  if (SteadyMs() < deadline_ms) return std::nullopt;
  return Error(ErrorCode::kLimitExceeded, "the statement ran past its time limit of {} s",
               static_cast<double>(limits.time_ms) / kSecondMs)
      .WithHint("ask for less, or raise the server's --statement-timeout");
}

std::unique_ptr<Worker> StartWorker(Lease lease) {
  auto worker = std::make_unique<LeasedWorker>(std::move(lease));
  worker->Begin();
  return worker;
}

}  // namespace tarn::engine
