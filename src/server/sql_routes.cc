// SQL over HTTP, in the shape of Databricks' Statement Execution API.
#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/json_writer.h"
#include "query/term.h"
#include "server/routes.h"
#include "sql/failures.h"
#include "sql/statement.h"

namespace tarn::server {
namespace {

using sql::Executions;
using sql::Status;

constexpr std::string_view kPath = "/api/2.0/sql/statements";
constexpr size_t kMaxBodyBytes = 256 << 10;

// In the order of State.
constexpr std::array kStates{"PENDING", "RUNNING", "SUCCEEDED", "FAILED", "CANCELED", "CLOSED"};

// An absent field has the first of its choices.
std::string Choice(const Json& body, std::string_view key, std::vector<std::string> choices) {
  std::string value = FindString(body, key).value_or(choices.front());
  if (std::ranges::find(choices, value) != choices.end()) return value;
  throw Error(ErrorCode::kInvalidArgument, "this {} is not supported", key)
      .WithHint(fmt::format("leave it out, or use {}", choices.back()));
}

std::optional<int64_t> Count(const Json& object, std::string_view key) {
  const auto count = FindInt64(object, key);
  if (!count || (*count >= 0 && *count < (int64_t{1} << 53))) return count;
  throw Error(ErrorCode::kInvalidArgument, "{} is out of range", key);
}

int64_t WaitMs(const Json& body) {
  const int64_t ms = ParseDurationMs(FindString(body, "wait_timeout").value_or("10s"));
  if (ms <= 50 * kSecondMs) return ms;
  throw Error(ErrorCode::kInvalidArgument, "wait_timeout is at most 50s");
}

sql::Submission ReadSubmission(const Call& call) {
  if (call.request.body.size() > kMaxBodyBytes) {
    throw Error(ErrorCode::kLimitExceeded, "the request has over {} bytes", kMaxBodyBytes);
  }
  Json body;
  // The JSON parser's own message quotes the text, which may hold a secret.
  if (Attempt([&] { body = ParseJson(call.request.body); }) || !body.is_object()) {
    throw Error(ErrorCode::kInvalidArgument, "the body is not a JSON object");
  }
  Choice(body, "disposition", {"INLINE"});
  Choice(body, "format", {"JSON_ARRAY"});
  sql::Submission submission{
      .text = GetString(body, "statement"),
      .start = {Count(body, "start_line").value_or(1), Count(body, "start_column").value_or(1)},
      .catalog = FindString(body, "catalog").value_or(""),
      .schema = FindString(body, "schema").value_or(""),
      .row_limit = Count(body, "row_limit"),
      .byte_limit = Count(body, "byte_limit"),
      .wait_ms = WaitMs(body),
      .cancel_after_wait = Choice(body, "on_wait_timeout", {"CONTINUE", "CANCEL"}) == "CANCEL"};
  if (submission.catalog.empty()) submission.catalog = call.principal.default_catalog;
  if (submission.catalog.empty()) submission.catalog = catalog::kMainCatalog;
  if (submission.schema.empty()) submission.schema = sql::kDefaultSchema;
  for (const Json& parameter : FindArray(body, "parameters")) {
    const std::string& name = GetString(parameter, "name");
    submission.parameter_types[name] = FindString(parameter, "type").value_or("STRING");
    if (const auto value = FindString(parameter, "value")) submission.parameters[name] = *value;
  }
  return submission;
}

JsonWriter& BeginChunk(JsonWriter& out, const sql::ResultRows& rows, size_t index) {
  const sql::ResultRows::Chunk& chunk = rows.chunks()[index];
  out.BeginObject().Member("chunk_index", static_cast<int64_t>(index));
  return out.Member("row_offset", chunk.row_offset).Member("row_count", chunk.row_count);
}

void WriteChunk(JsonWriter& out, std::string_view id, const sql::ResultRows& rows, size_t index,
                std::string_view text) {
  BeginChunk(out, rows, index);
  if (const size_t next = index + 1; next < rows.chunks().size()) {
    out.Member("next_chunk_index", static_cast<int64_t>(next));
    out.Member("next_chunk_internal_link", fmt::format("{}/{}/result/chunks/{}", kPath, id, next));
  }
  out.Reserve(text.size() + 256);
  out.Key("data_array").BeginArray().Raw(text).EndArray().EndObject();
}

// One of the names that the API has.
std::string ApiTypeName(const Type& type) {
  using enum TypeKind;
  if (query::IsInterval(type)) return "INTERVAL";
  if (query::IsVoid(type)) return "NULL";
  if (query::IsTimestamp(type)) return "TIMESTAMP";
  if (type.kind == kLong) return "LONG";
  if (type.kind == kTime || type.kind == kUuid || type.kind == kVariant) return "STRING";
  if (type.kind == kFixed || type.kind == kGeometry || type.kind == kGeography) return "BINARY";
  const std::string text = query::TypeText(type);
  return text.substr(0, text.find_first_of("(<"));
}

void WriteManifest(JsonWriter& out, const sql::Result& result, const sql::ResultRows& rows) {
  out.BeginObject().Member("format", "JSON_ARRAY").Key("schema").BeginObject();
  out.Member("column_count", std::ssize(result.columns)).Key("columns").BeginArray();
  for (int position = 0; const auto& [name, type] : result.columns) {
    out.BeginObject().Member("name", name).Member("position", position++);
    out.Member("type_name", ApiTypeName(type)).Member("type_text", query::TypeText(type));
    if (type.kind == TypeKind::kDecimal)
      out.Member("type_precision", type.precision).Member("type_scale", type.scale);
    out.EndObject();
  }
  out.EndArray()
      .EndObject()
      .Member("total_chunk_count", std::ssize(rows.chunks()))
      .Key("chunks")
      .BeginArray();
  for (size_t index = 0; index < rows.chunks().size(); ++index)
    BeginChunk(out, rows, index).EndObject();
  out.EndArray()
      .Member("total_row_count", rows.row_count())
      .Member("truncated", rows.truncated())
      .EndObject();
}

Response StatusResponse(const Status& status) {
  JsonWriter out;
  out.BeginObject().Member("statement_id", status.id).Key("status").BeginObject();
  out.Member("state", kStates.at(static_cast<size_t>(status.state)));
  if (status.error) {
    const sql::Failure& failure = FailureBy(&sql::Failure::code, status.error->code());
    out.Member("sql_state", failure.sql_state).Key("error").BeginObject();
    out.Member("error_code", failure.error_code).Member("message", status.error->what());
    out.EndObject();
  }
  out.EndObject();
  if (status.result) {
    WriteManifest(out.Key("manifest"), *status.result, *status.rows);
    WriteChunk(out.Key("result"), status.id, *status.rows, 0, status.rows->Read(0));
    // Tarn's own addition. A client that sends these with its next statement makes USE last.
    out.Member("session", StringMap{{"catalog", status.catalog}, {"schema", status.schema}});
  }
  return UncachedObject(out);
}

void ExecuteStatement(Executions& executions, Call& call) {
  sql::Submission submission = ReadSubmission(call);
  executions.Submit(
      call.Caller("sql"), std::move(submission),
      [respond = call.respond](const Status& status) { respond(StatusResponse(status)); });
}

Response Refusal(const Error& error) {
  JsonWriter out;
  out.BeginObject().Member("error_code", FailureBy(&sql::Failure::code, error.code()).error_code);
  Response response = UncachedObject(out.Member("message", error.what()));
  response.status = StatusOf(error.code()).http;
  return response;
}

// A request about a statement, as one replica passes it to another.
struct Question {
  std::string action;  // "get", "chunk" or "cancel"
  std::string principal_id;
  std::string id;
  std::string chunk;

  std::string Text() const {
    return JsonWriter().Array(std::vector{action, principal_id, id, chunk}).Take();
  }
  static Question Parse(const std::string& text) {
    const auto parts = ParseJson(text).get<std::vector<std::string>>();
    return {parts.at(0), parts.at(1), parts.at(2), parts.at(3)};
  }
};

void GetChunk(Executions& executions, const Question& question, const Responder& respond) {
  const size_t index = ParseInteger<size_t>(question.chunk).value_or(SIZE_MAX);
  executions.ReadChunk(
      question.principal_id, question.id, index,
      [id = question.id, index, respond](const auto& rows, const auto& text, const auto& error) {
        if (error) return respond(Refusal(*error));
        JsonWriter out;
        WriteChunk(out, id, rows, index, text);
        respond(Uncached(JsonResponse(out.Take())));
      });
}

void Answer(Executions& executions, const Question& question, const Responder& respond) {
  const auto error = Attempt([&] {
    if (question.action == "chunk") return GetChunk(executions, question, respond);
    if (question.action == "get") {
      return respond(StatusResponse(executions.Get(question.principal_id, question.id)));
    }
    executions.Cancel(question.principal_id, question.id);
    respond(JsonResponse("{}"));
  });
  if (error) respond(Refusal(*error));
}

void AnswerOrPassOn(Executions& executions, Errands& errands, const Question& question,
                    const Responder& respond) {
  const std::string replica = question.id.substr(0, question.id.find('-'));
  if (!errands.IsOther(replica)) return Answer(executions, question, respond);
  errands.Ask(replica, question.Text(),
              [&executions, question, respond](Response response, const auto& error) {
                if (!error) return respond(Uncached(std::move(response)));
                // It is not here either, which is worded as for any other unknown id.
                if (error->code() == ErrorCode::kNotFound)
                  return Answer(executions, question, respond);
                respond(Refusal(error->In("cannot reach the statement")));
              });
}

}  // namespace

void AddSqlRoutes(Executions& executions, Errands& errands, std::vector<Route>& routes) {
  routes.push_back({"executeStatement", "POST", std::string(kPath), [&executions](Call& call) {
                      const auto error = Attempt([&] { ExecuteStatement(executions, call); });
                      if (error) call.respond(Refusal(*error));
                    }});
  const auto add = [&](std::string name, std::string method, std::string_view path,
                       const char* action) {
    const auto handle = [&executions, &errands, action](Call& call) {
      AnswerOrPassOn(executions, errands,
                     {action, call.principal.id, call.Parameter("id"), call.Parameter("chunk")},
                     call.respond);
    };
    routes.push_back(
        {std::move(name), std::move(method), fmt::format("{}{}", kPath, path), handle});
  };
  add("getStatement", "GET", "/{id}", "get");
  add("getStatementResultChunk", "GET", "/{id}/result/chunks/{chunk}", "chunk");
  add("cancelStatement", "POST", "/{id}/cancel", "cancel");
  errands.Offer([&executions](const std::string& text, const Responder& respond) {
    Answer(executions, Question::Parse(text), respond);
  });
}

}  // namespace tarn::server
