#include "cli/sql_client.h"

#include <algorithm>
#include <thread>

#include "base/json.h"
#include "base/worker_pool.h"
#include "sql/failures.h"

namespace tarn::cli {
namespace {

constexpr auto kPollPause = std::chrono::milliseconds(500);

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

sql::Result ResultIn(const Json& answer) {
  sql::Result result;
  for (const Json& column :
       GetArray(GetMember(GetMember(answer, "manifest"), "schema"), "columns")) {
    const std::string& type = GetString(column, "type_name");
    sql::Column& added = result.columns.emplace_back(GetString(column, "name").c_str());
    if (type == "BOOLEAN") added.type = sql::ColumnType::kBoolean;
    if (type == "LONG") added.type = sql::ColumnType::kLong;
  }
  for (const Json& cells : GetArray(GetMember(answer, "result"), "data_array")) {
    sql::Row& row = result.rows.emplace_back(result.columns.size());
    for (size_t i = 0; i < row.size(); ++i) {
      if (!cells.at(i).is_null()) row[i] = cells[i].get<std::string>();
    }
  }
  return result;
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

sql::Result SqlClient::Execute(const query::Source& source) {
  Json body = session_;
  body["statement"] = source.text;
  body["start_line"] = source.start.line;
  body["start_column"] = source.start.column;
  body["wait_timeout"] = "50s";
  std::string text;
  if (Attempt([&] { text = body.dump(); })) {
    throw Error(ErrorCode::kInvalidArgument, "the statement is not UTF-8");
  }
  Json answer = ParseJson(Send("", std::move(text)));
  const auto state = [&] { return GetString(GetMember(answer, "status"), "state"); };
  while (state() == "PENDING" || state() == "RUNNING") {
    std::this_thread::sleep_for(kPollPause);
    answer = ParseJson(Send("/" + GetString(answer, "statement_id"), std::nullopt));
  }
  if (state() == "FAILED") {
    const Json& status = answer["status"];
    const std::string_view sql_state = GetString(status, "sql_state");
    throw Error(FailureBy(&sql::Failure::sql_state, sql_state).code, "{}",
                GetString(GetMember(status, "error"), "message"));
  }
  if (state() != "SUCCEEDED")
    throw Error(ErrorCode::kConflict, "the statement was {}", AsciiLower(state()));
  session_ = FindStringMap(answer, "session");
  return ResultIn(answer);
}

}  // namespace tarn::cli
