#include "engine/database.h"

#include <arrow-adbc/adbc.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <dlfcn.h>

#include <algorithm>
#include <deque>
#include <filesystem>

#include "base/error.h"
#include "base/worker_pool.h"
#include "engine/file_function.h"
#include "storage/parquet_file.h"

namespace tarn::engine {
namespace {

// A reply goes when it has this many bytes, or when its first rows are this old.
constexpr int64_t kReplyBytes = 1 << 20;
constexpr int64_t kReplyMs = 50;

template <typename Function, typename... Args>
void Call(Function function, Args... args) {
  AdbcError error{};
  const AdbcStatusCode status = function(args..., &error);
  const std::string message = error.message != nullptr ? error.message : "DuckDB failed";
  if (error.release != nullptr) error.release(&error);
  if (status != ADBC_STATUS_OK) throw Error(ErrorCode::kInternal, "{}", message);
}

template <typename T>
T Unwrap(arrow::Result<T> result) {
  if (!result.ok()) throw Error(ErrorCode::kInternal, "{}", result.status().message());
  return std::move(result).ValueUnsafe();
}

template <typename T, AdbcStatusCode (*Release)(T*, AdbcError*)>
struct Handle : T {
  Handle() : T{} {}
  Handle(const Handle&) = delete;
  ~Handle() { Release(this, nullptr); }
};

using Statement = Handle<AdbcStatement, AdbcStatementRelease>;

}  // namespace

std::string InstallFolder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&AdbcDatabaseNew), &library);
  return std::filesystem::canonical(library.dli_fname).parent_path().parent_path();
}

struct Database::State {
  Handle<AdbcDatabase, AdbcDatabaseRelease> database;
  Handle<AdbcConnection, AdbcConnectionRelease> connection;
  std::optional<Statement> statement;
  std::string sql;  // of that statement
  std::shared_ptr<arrow::RecordBatchReader> reader;
  std::deque<std::shared_ptr<arrow::RecordBatch>> pieces;  // of the batch that was read last
  int64_t piece_bytes = 0;

  Statement* Start() {
    pieces.clear();
    reader.reset();
    Call(AdbcStatementNew, &connection, &statement.emplace());
    return &*statement;
  }

  // Returns false at the end.
  bool ReadPieces() {
    const auto batch = Unwrap(reader->Next());
    if (!batch) return false;
    const int64_t bytes = arrow::util::TotalBufferSize(*batch);
    const int64_t count = 1 + (bytes / kReplyBytes);
    const int64_t step = std::max<int64_t>(1, (batch->num_rows() + count - 1) / count);
    for (int64_t row = 0; row < batch->num_rows(); row += step) {
      pieces.push_back(batch->Slice(row, step));
    }
    piece_bytes = bytes / std::max<int64_t>(1, std::ssize(pieces));
    return true;
  }
};

Database::Database() : state_(std::make_unique<State>()) {
  const std::string folder = InstallFolder();
  const std::pair<const char*, std::string> options[] = {
      {"driver", folder + "/lib/libduckdb.so"},
      {"entrypoint", "duckdb_adbc_init"},
      {"threads", "1"},
      {"extension_directory", folder + "/duckdb/extensions"},
      {"allow_unsigned_extensions", "true"},  // the packaged httpfs is
      {"autoinstall_known_extensions", "false"},
      {"autoload_known_extensions", "false"},
      {"allow_persistent_secrets", "false"},
  };
  Call(AdbcDatabaseNew, &state_->database);
  for (const auto& [key, value] : options) {
    Call(AdbcDatabaseSetOption, &state_->database, key, value.c_str());
  }
  Call(AdbcDatabaseInit, &state_->database);
  Call(AdbcConnectionNew, &state_->connection);
  Call(AdbcConnectionInit, &state_->connection, &state_->database);
  // The driver's connection starts with DuckDB's own handle.
  RegisterFileFunction(options[0].second, *static_cast<void**>(state_->connection.private_data));
  Execute(
      "LOAD httpfs; SET TimeZone = 'UTC'; SET Calendar = 'gregorian';"
      // It loses or invents rows: DuckDB 1.5.1 moves a join's filter beneath LIMIT, and lets a scan
      // beneath GROUP BY or DISTINCT use it before it is complete (duckdb/duckdb#22963, #22075).
      "SET disabled_optimizers = 'join_filter_pushdown';"
      // Tables' files never change.
      "SET enable_http_metadata_cache = true; SET validate_external_file_cache = 'NO_VALIDATION';"
      // It costs 15 kB a file, and is switched on when a statement first reaches a remote one.
      "SET enable_external_file_cache = false; SET enable_geoparquet_conversion = false;"
      "SET enable_server_cert_verification = true");
}

Database::~Database() = default;

void Database::Execute(const std::string& sql) {
  Open(sql);
  while (ReadPieces()) state_->pieces.clear();
}

// When one of DuckDB's threads fails between two fetches, the next tells only that it was
// interrupted. Nothing else interrupts it here, and on one thread the cause is not lost.
bool Database::ReadPieces() {
  try {
    return state_->ReadPieces();
  } catch (const Error& error) {
    if (!error.message().starts_with("INTERRUPT Error")) throw;
  }
  const std::string sql = state_->sql;
  Execute("SET VARIABLE threads = current_setting('threads'); SET threads = 1");
  const auto cause = Attempt([&] { Execute(sql); });
  Execute("SET threads = getvariable('threads')");
  throw cause.value_or(
      Error(ErrorCode::kInternal,
            "IO Error: the query failed, perhaps in storage or for want of memory; run it again"));
}

void Database::Open(const std::string& sql) {
  Statement* statement = state_->Start();
  state_->sql = sql;
  Call(AdbcStatementSetSqlQuery, statement, sql.c_str());
  ArrowArrayStream stream{};
  Call(AdbcStatementExecuteQuery, statement, &stream, nullptr);
  state_->reader = Unwrap(arrow::ImportRecordBatchReader(&stream));
}

Rows Database::Next(bool& last) {
  Rows rows{.schema = state_->reader->schema()};
  int64_t due_ms = INT64_MAX;
  for (int64_t bytes = 0; bytes < kReplyBytes && SteadyMs() < due_ms;) {
    if (state_->pieces.empty()) {
      last = !ReadPieces();
      if (last) break;
      continue;
    }
    rows.batches.push_back(std::move(state_->pieces.front()));
    state_->pieces.pop_front();
    bytes += state_->piece_bytes;
    due_ms = std::min(due_ms, SteadyMs() + kReplyMs);
  }
  return rows;
}

void Database::Supply(const std::string& name, const Rows& rows) {
  Statement* statement = state_->Start();
  Call(AdbcStatementSetOption, statement, ADBC_INGEST_OPTION_TARGET_TABLE, name.c_str());
  Call(AdbcStatementSetOption, statement, ADBC_INGEST_OPTION_TEMPORARY, ADBC_OPTION_VALUE_ENABLED);
  ArrowArrayStream stream{};
  const auto reader = Unwrap(arrow::RecordBatchReader::Make(rows.batches, rows.schema));
  Check(arrow::ExportRecordBatchReader(reader, &stream), name);
  Call(AdbcStatementBindStream, statement, &stream);
  Call(AdbcStatementExecuteQuery, statement, nullptr, nullptr);
}

}  // namespace tarn::engine
