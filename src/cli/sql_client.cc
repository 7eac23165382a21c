#include "cli/sql_client.h"

#include <simdjson.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <thread>

#include "base/environment.h"
#include "base/json.h"
#include "base/worker_pool.h"
#include "query/data_type.h"
#include "sql/failures.h"

namespace tarn::cli {
namespace {

constexpr auto kPollPause = std::chrono::milliseconds(50);

volatile std::sig_atomic_t interrupted = 0;

// While it lives, the first Ctrl-C sets `interrupted`, and a second ends the program.
class Interrupts {
 public:
  Interrupts() {
    interrupted = 0;
    struct sigaction action{};
    action.sa_handler = [](int) { interrupted = 1; };
    action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
    sigaction(SIGINT, &action, &usual_);
  }
  ~Interrupts() { sigaction(SIGINT, &usual_, nullptr); }

 private:
  struct sigaction usual_{};
};

// The router words its refusals as Iceberg does, and the statements' routes as Databricks does.
Error RefusalIn(const HttpReply& reply, const std::string& url) {
  if (reply.status == 401) {
    return Error(ErrorCode::kUnauthenticated, "the server does not accept the token")
        .WithHint("set TARN_TOKEN to a token that has not expired, such as that in admin.token");
  }
  std::string message;
  if (Attempt([&] {
        const Json body = ParseJson(reply.body);
        const Json* inner = FindMember(body, "error");
        message = GetString(inner != nullptr ? *inner : body, "message");
      })) {
    return Error(ErrorCode::kUnavailable, "{} answered with the status {}", url, reply.status)
        .WithHint("check that --url or TARN_URL is the address of a Tarn server");
  }
  return {reply.status >= 500 ? ErrorCode::kUnavailable : ErrorCode::kInvalidArgument, "{}",
          message};
}

using simdjson::dom::element;

std::string_view TextOf(simdjson::simdjson_result<element> member) { return member.get_string(); }

std::vector<sql::Column> ColumnsIn(element answer) {
  std::vector<sql::Column> columns;
  for (const element column : answer["manifest"]["schema"]["columns"].get_array()) {
    Type type{TypeKind::kString};  // what SQL cannot spell, such as a UUID, is shown as text
    Attempt([&] { type = query::ParseDataType(TextOf(column["type_text"])).type; });
    columns.emplace_back(std::string(TextOf(column["name"])), std::move(type));
  }
  return columns;
}

void PrintChunk(element chunk, Printer& printer) {
  std::vector<std::optional<std::string_view>> cells;
  for (const element row : chunk["data_array"].get_array()) {
    for (const element cell : row.get_array()) {
      cells.push_back(cell.is_null() ? std::nullopt : std::optional(std::string_view(cell)));
    }
  }
  Print(printer.Add(cells));
}

}  // namespace

SqlClient::SqlClient(std::string_view url, std::string_view token, std::string ca_file)
    : base_{.url = fmt::format("{}/api/2.0/sql/statements",
                               url.substr(0, url.find_last_not_of('/') + 1)),
            .headers = {fmt::format("Authorization: Bearer {}", Trim(token)),
                        "Content-Type: application/json"},
            .ca_file = std::move(ca_file),
            .timeout_ms = 2 * kMinuteMs,
            .max_reply_bytes = size_t{1} << 30} {
  if (!url.starts_with("http://") && !url.starts_with("https://")) {
    throw Error(ErrorCode::kInvalidArgument,
                "the server's URL must start with http:// or https://");
  }
  if (Trim(token).empty() || std::ranges::any_of(Trim(token), [](char c) { return c <= ' '; })) {
    throw Error(ErrorCode::kUnauthenticated, "TARN_TOKEN does not hold a token")
        .WithHint("export TARN_TOKEN=$(cat <the server's home>/admin.token), or your own token");
  }
}

SqlClient SqlClient::FromEnvironment(const std::optional<std::string>& url) {
  return {url.value_or(FindVariable({"TARN_URL"}).value_or("http://127.0.0.1:8181")),
          FindVariable({"TARN_TOKEN"}).value_or(""), FindVariable({"SSL_CERT_FILE"}).value_or("")};
}

std::string SqlClient::Send(std::string_view path, std::optional<std::string> body) const {
  HttpRequest request = base_;
  request.url += path;
  request.body = std::move(body);
  HttpReply reply;
  if (const auto error = Attempt([&] { reply = SendHttp(request); })) {
    throw error->WithHint("check that `tarn serve` is running at --url or TARN_URL");
  }
  if (reply.status != 200) throw RefusalIn(reply, request.url);
  return std::move(reply.body);
}

// Returns the answer of a statement that succeeded.
std::string SqlClient::Await(const query::Source& source) const {
  Json body = session_;
  body["statement"] = source.text;
  body["start_line"] = source.start.line;
  body["start_column"] = source.start.column;
  body["wait_timeout"] = "1s";  // until the answer gives its id, it cannot be cancelled
  std::string text;
  if (Attempt([&] { text = body.dump(); })) {
    throw Error(ErrorCode::kInvalidArgument, "the statement is not UTF-8");
  }
  simdjson::dom::parser parser;
  for (text = Send("", std::move(text));;) {
    const element answer = parser.parse(text);
    const auto status = answer["status"];
    const std::string_view state = TextOf(status["state"]);
    if (state == "SUCCEEDED") return text;
    if (state == "FAILED") {
      throw Error(FailureBy(&sql::Failure::sql_state, TextOf(status["sql_state"])).code, "{}",
                  TextOf(status["error"]["message"]));
    }
    if (state != "PENDING" && state != "RUNNING") {
      throw Error(ErrorCode::kConflict, "the statement was {}", AsciiLower(state));
    }
    const std::string path = fmt::format("/{}", TextOf(answer["statement_id"]));
    if (interrupted != 0) Send(path + "/cancel", "{}");
    std::this_thread::sleep_for(kPollPause);
    text = Send(path, std::nullopt);
  }
}

void SqlClient::Execute(const query::Source& source, Printer* printer) {
  const Interrupts interrupts;
  simdjson::dom::parser parser;
  const element answer = parser.parse(Await(source));
  for (const char* key : {"catalog", "schema"}) session_[key] = TextOf(answer["session"][key]);
  if (printer != nullptr) {
    const std::string id(TextOf(answer["statement_id"]));
    const int64_t chunks = answer["manifest"]["total_chunk_count"].get_int64();
    Print(printer->Begin(ColumnsIn(answer)));
    element chunk = answer["result"];
    for (int64_t next = 1; next < chunks; ++next) {
      if (interrupted != 0) throw Error(ErrorCode::kConflict, "the result was cut short by Ctrl-C");
      // The next chunk travels while this one is printed.
      auto coming = std::async(std::launch::async, [&] {
        return Send(fmt::format("/{}/result/chunks/{}", id, next), std::nullopt);
      });
      PrintChunk(chunk, *printer);
      chunk = parser.parse(coming.get());
    }
    PrintChunk(chunk, *printer);
    Print(printer->End());
  }
  if (interrupted != 0)
    throw Error(ErrorCode::kConflict, "the statement completed before Ctrl-C could cancel it");
}

}  // namespace tarn::cli
