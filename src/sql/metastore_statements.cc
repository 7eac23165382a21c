// The statements on the metastore as a whole: its external-access switch, and its audit.
#include <array>
#include <ranges>

#include "base/json.h"
#include "sql/helpers.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::Securable;

constexpr int64_t kMostAuditEvents = 100'000;

Plan SetExternalAccess(Parser& parser) {
  const bool on = parser.Accept("ON");
  if (!on) parser.Expect("OFF");
  return [on](Session& session) {
    const Securable object = Securable::Metastore();
    Authorize(session, Action::kAdminister, object);
    session.caller.Note("set external access", object.Text(), on ? "on" : "off");
    session.catalog.grants().SetExternalAccess(session.caller, on);
    return Result{};
  };
}

Plan DescribeMetastore(Parser& /*parser*/) {
  return [](Session& session) {
    Authorize(session, Action::kBrowse, Securable::Metastore());
    const bool on = catalog::Grants::Reading(session.catalog.grants()).external_access();
    return Result{.columns = {"info_name", "info_value"},
                  .rows = {{"External Access", on ? "ON" : "OFF"}}};
  };
}

Plan ShowAudit(Parser& parser) {
  const int64_t count = parser.Accept("LIMIT") ? parser.Integer() : 100;
  if (count > kMostAuditEvents) parser.Reject(fmt::format("the most is {}", kMostAuditEvents));
  return [count](Session& session) {
    Authorize(session, Action::kObserve, Securable::Metastore());
    Result result{.columns = {{"event_time", ColumnType::kTimestamp},
                              "principal",
                              "action",
                              "object",
                              "outcome",
                              "detail",
                              "endpoint",
                              "peer",
                              "request_id"}};
    for (const std::string& line : session.catalog.ledger().audit().Latest(count)) {
      const Json event = ParseJson(line);
      Row& row = result.rows.emplace_back(Row{TimestampCell(GetInt64(event, "time_ms"))});
      for (const Column& column : result.columns | std::views::drop(1)) {
        row.push_back(FindString(event, column.name));
      }
    }
    return result;
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"ALTER METASTORE SET EXTERNAL ACCESS", SetExternalAccess},
    {"DESCRIBE|DESC METASTORE", DescribeMetastore},
    {"SHOW AUDIT", ShowAudit},
});

}  // namespace

std::span<const Statement> MetastoreStatements() { return kStatements; }

}  // namespace tarn::sql
