#include "metastore/postgres.h"

#include <endian.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <optional>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/worker_pool.h"

namespace tarn::metastore {
namespace {

constexpr Oid kBool = 16;
constexpr Oid kBytea = 17;
constexpr Oid kInt8 = 20;
constexpr Oid kInt4 = 23;
constexpr Oid kNumeric = 1700;
constexpr int kBinary = 1;

constexpr int kLongestSilenceMs = 30 * kSecondMs;

constexpr int kMostWaitsForTurn = 15;

constexpr const char* kSessionSettings = R"(
  SET idle_in_transaction_session_timeout = '5min';
  SET tcp_user_timeout = '10s';
  SET client_min_messages = error;
  SET jit = off;
  SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
)";
// Writers take turns, as they do in SQLite. Each schema is a metastore of its own.
constexpr std::string_view kTakeTurn =
    "SELECT set_config('lock_timeout', '2s', true), "
    "pg_advisory_xact_lock(1952543342, hashtext(coalesce(current_schema(), ''))), "
    "set_config('lock_timeout', '20s', true)";
// A replica that is paused in its turn would hold up the rest. The server's own timeout for idle
// transactions is not enough: it misses a client that stops between two parts of a statement.
constexpr std::string_view kEndStalledTurn =
    "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) "
    "WHERE locktype = 'advisory' AND granted AND datname = current_database() "
    "AND classid = 1952543342 AND objid = CAST(hashtext(coalesce(current_schema(), '')) AS OID) "
    "AND wait_event_type = 'Client' AND state_change < clock_timestamp() - INTERVAL '5 seconds'";

using Result = std::unique_ptr<PGresult, void (*)(PGresult*)>;

// libpq's own messages quote a URL that it cannot read. It takes what follows a stray "@" or "/" in
// a password for the host or the database, and would quote that too.
void CheckUrl(const std::string& url) {
  PQconninfoOption* options = PQconninfoParse(url.c_str(), nullptr);
  PQconninfoFree(options);
  const bool is_url = url.starts_with("postgresql://") || url.starts_with("postgres://");
  const size_t at = url.rfind('@');
  const bool stray = at != url.npos && url.find_first_of("@/", url.find("//") + 2) < at;
  if (options != nullptr && is_url && !stray) return;
  throw Error(ErrorCode::kInvalidArgument, "the metastore's URL cannot be read")
      .WithHint(
          "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for any other @, %2F "
          "for a / and %25 for a %");
}

std::string_view FirstLine(std::string_view text) { return text.substr(0, text.find('\n')); }

Error Away(std::string_view why) {
  return Error(ErrorCode::kUnavailable, "cannot reach the metastore: {}", FirstLine(why))
      .WithHint("see that PostgreSQL is running, and that --metastore is right");
}

// Empty if the failure is libpq's own.
std::string_view StateOf(const PGresult* result) {
  const char* state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  return state != nullptr ? state : "";
}

// The last is what a prepared statement gets once a newer replica has added a column.
bool EndsSession(const PGresult* result) {
  const std::string_view state = StateOf(result);
  return state.empty() || state.starts_with("08") || state.starts_with("57") || state == "25P03" ||
         state == "0A000";
}

Error Refusal(const PGresult* result) {
  const std::string_view state = StateOf(result);
  if (state.empty()) return Away(PQresultErrorMessage(result));
  // The detail would quote the row.
  const std::string_view why = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
  if (EndsSession(result)) return Away(why);
  if (state == "55P03") return Error(ErrorCode::kUnavailable, "the metastore is locked: {}", why);
  if (state == "54000") {
    return Error(ErrorCode::kLimitExceeded, "a name or URL is too long for PostgreSQL: {}", why)
        .WithHint("keep it under 2,000 bytes");
  }
  const char* hint = state == "53100"   ? "the database's disk is full: free some space"
                     : state == "42501" ? "make the user of --metastore the database's owner"
                     : state == "42P07" ? "give Tarn a database of its own"
                                        : "";
  return Error(ErrorCode::kStorage, "cannot use the metastore: {}", why).WithHint(hint);
}

Row ReadRow(const PGresult* result, int index) {
  Row row;
  for (int column = 0; column < PQnfields(result); ++column) {
    const std::string_view bytes(PQgetvalue(result, index, column),
                                 PQgetlength(result, index, column));
    const Oid type = PQftype(result, column);
    if (type == kNumeric) throw Error(ErrorCode::kInternal, "a sum needs a CAST to BIGINT");
    if (bytes.empty() || (type != kInt8 && type != kInt4 && type != kBool)) {
      row.values.emplace_back(std::string(bytes));
      continue;
    }
    uint64_t number = static_cast<int8_t>(bytes.front()) < 0 ? UINT64_MAX : 0;
    for (const char byte : bytes) number = (number << 8) | static_cast<uint8_t>(byte);
    row.values.emplace_back(static_cast<int64_t>(number));
  }
  return row;
}

std::string WithTextAsBytes(std::string sql) {
  for (size_t at = 0; (at = sql.find(" TEXT", at)) != sql.npos; ++at) sql.replace(at, 5, " BYTEA");
  return sql;
}

// It stays in libpq's pipeline mode, so that statements whose results are not needed travel with
// the next one that is.
class Postgres final : public Connection {
 public:
  explicit Postgres(std::string url) : url_(std::move(url)) { Connect(); }

  void Begin(Access access) override {
    // An idle session has nothing to read, unless the server has ended it.
    if (!session_ || IsReady(POLLIN, 0)) Connect();
    if (access == Access::kRead) Defer("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", {});
    if (access == Access::kWrite) TakeTurn();
  }

  void Defer(std::string_view sql, Parameters parameters) override {
    Send(sql, parameters);
    ++deferred_;
  }

  std::vector<Row> Query(std::string_view sql, Parameters parameters) override {
    const Result result = Run(sql, parameters);
    std::vector<Row> rows;
    rows.reserve(PQntuples(result.get()));
    for (int i = 0; i < PQntuples(result.get()); ++i) rows.push_back(ReadRow(result.get(), i));
    return rows;
  }

  int64_t Execute(std::string_view sql, Parameters parameters) override {
    const Result result = Run(sql, parameters);
    // This is how the server says that the transaction had failed before.
    if (sql == "COMMIT" && PQcmdStatus(result.get()) != sql) {
      throw Error(ErrorCode::kStorage, "the metastore rolled the transaction back");
    }
    return ParseInteger(PQcmdTuples(result.get())).value_or(0);
  }

  void Script(const std::string& sql) override {
    Await();
    Check(PQexitPipelineMode(Session()));
    const Result result(PQexec(Session(), WithTextAsBytes(sql).c_str()), PQclear);
    Check(PQenterPipelineMode(Session()));
    if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) throw Refusal(result.get());
  }

  bool IsShared() const override { return true; }

 private:
  void Connect() {
    // What the URL says takes the place of what comes before it.
    const auto keys = std::to_array<const char*>(
        {"connect_timeout", "target_session_attrs", "application_name", "dbname", nullptr});
    const auto values =
        std::to_array<const char*>({"10", "read-write", "tarn", url_.c_str(), nullptr});
    statements_.clear();
    deferred_ = 0;
    session_.reset(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1));
    Check(PQstatus(Session()) == CONNECTION_OK);
    PQsetNoticeProcessor(Session(), [](void*, const char*) {}, nullptr);
    Check(PQsetnonblocking(Session(), 1) == 0 && PQenterPipelineMode(Session()) == 1);
    Script(kSessionSettings);
  }

  // No transaction stays open after a failure.
  void TakeTurn() {
    for (int wait = 0; wait < kMostWaitsForTurn; ++wait) {
      Defer("BEGIN ISOLATION LEVEL READ COMMITTED", {});
      const std::optional<Error> error = Attempt([&] { Run(kTakeTurn, {}); });
      if (!error) return;
      if (!session_ || error->code() != ErrorCode::kUnavailable) Drop(*error);
      Script("ROLLBACK");
      Run(kEndStalledTurn, {});
    }
    throw Error(ErrorCode::kUnavailable, "another writer is holding the metastore up")
        .WithHint("try again; pg_stat_activity shows which");
  }

  PGconn* Session() const {
    if (!session_) throw Away("the connection was lost");
    return session_.get();
  }

  [[noreturn]] void Drop(const Error& error) {
    session_.reset();
    throw error;
  }

  void Check(bool done) {
    if (!done) Drop(Away(PQerrorMessage(session_.get())));
  }

  bool IsReady(int events, int wait_ms) const {
    pollfd socket{.fd = PQsocket(Session()), .events = static_cast<int16_t>(events)};
    if (socket.fd < 0) return true;
    int ready = 0;
    while ((ready = poll(&socket, 1, wait_ms)) < 0 && errno == EINTR) continue;
    return ready != 0;
  }

  void Send(std::string_view sql, Parameters parameters) {
    std::vector<uint64_t> numbers;
    numbers.reserve(parameters.size());
    std::vector<Oid> types;
    std::vector<const char*> values;
    std::vector<int> lengths;
    for (const auto& parameter : parameters) {
      std::string_view bytes;
      if (const auto* number = std::get_if<int64_t>(&parameter)) {
        bytes = {reinterpret_cast<const char*>(&numbers.emplace_back(htobe64(*number))), 8};
      } else {
        const auto* text = std::get_if<std::string_view>(&parameter);
        bytes = text != nullptr ? *text : std::get<Bytes>(parameter).data;
      }
      types.push_back(std::holds_alternative<int64_t>(parameter) ? kInt8 : kBytea);
      values.push_back(bytes.empty() ? "" : bytes.data());  // a null pointer would be NULL
      lengths.push_back(static_cast<int>(bytes.size()));
    }
    const std::string& name = Prepared(sql, types);
    const std::vector<int> formats(types.size(), kBinary);
    Check(PQsendQueryPrepared(Session(), name.c_str(), static_cast<int>(types.size()),
                              values.data(), lengths.data(), formats.data(), kBinary));
  }

  const std::string& Prepared(std::string_view sql, const std::vector<Oid>& types) {
    if (const auto found = statements_.find(sql); found != statements_.end()) return found->second;
    std::string name = std::to_string(statements_.size());
    Check(PQsendPrepare(Session(), name.c_str(), std::string(sql).c_str(),
                        static_cast<int>(types.size()), types.data()));
    Await();
    return statements_.emplace(sql, std::move(name)).first->second;
  }

  Result Run(std::string_view sql, Parameters parameters) {
    Send(sql, parameters);
    return Await();
  }

  // Returns the result of the last statement that was sent, or throws for the first that failed.
  Result Await() {
    Check(PQpipelineSync(Session()));
    Result last(nullptr, PQclear);
    std::optional<Error> failure;
    for (;;) {
      while (PQisBusy(Session()) == 1) {
        const bool unsent = PQflush(Session()) == 1;
        if (!IsReady(unsent ? POLLIN | POLLOUT : POLLIN, kLongestSilenceMs)) {
          Drop(Away("it does not answer"));
        }
        Check(PQconsumeInput(Session()));
      }
      Result result(PQgetResult(Session()), PQclear);
      const ExecStatusType status = PQresultStatus(result.get());
      if (result && status == PGRES_FATAL_ERROR && !failure) {
        failure = Refusal(result.get());
        if (EndsSession(result.get())) Drop(*failure);
      }
      // Whoever deferred a statement has moved on, and must not take the transaction for sound.
      if (failure && deferred_ > 0) Drop(*failure);
      Check(PQstatus(Session()) == CONNECTION_OK);
      if (status == PGRES_PIPELINE_SYNC) break;
      if (!result) continue;
      last = std::move(result);
      if (deferred_ > 0) --deferred_;
    }
    if (failure) throw Error(*failure);
    return last;
  }

  const std::string url_;
  std::unique_ptr<PGconn, void (*)(PGconn*)> session_{nullptr, PQfinish};
  std::map<std::string, std::string, std::less<>> statements_;  // their names, by text
  int deferred_ = 0;  // those whose results are yet to be read
};

}  // namespace

std::unique_ptr<Connection> OpenPostgres(const std::string& url) {
  CheckUrl(url);
  return std::make_unique<Postgres>(url);
}

}  // namespace tarn::metastore
