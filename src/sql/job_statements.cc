// Turning predictive optimization on and off, and seeing what runs in the background.
#include <array>

#include "catalog/predictive.h"
#include "sql/helpers.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::Securable;

// Reads ENABLE, DISABLE or INHERIT, and what follows.
catalog::Grants::SettingsEdit PredictiveChoice(Parser& parser) {
  const bool enable = parser.Accept("ENABLE");
  const bool disable = !enable && parser.Accept("DISABLE");
  if (!enable && !disable) parser.Expect("INHERIT");
  parser.Expect("PREDICTIVE OPTIMIZATION");
  return [=](StringMap& settings) {
    const std::string name(catalog::kPredictiveSetting);
    settings.erase(name);
    if (enable || disable) settings[name] = enable ? "true" : "false";
  };
}

Result SetPredictive(Session& session, const catalog::NamespaceName& name,
                     const catalog::Grants::SettingsEdit& choice) {
  Authorize(session, Action::kManage, Securable::Of(name));
  Browse(session, name);
  session.catalog.grants().EditSettings(session.caller, Securable::Of(name), choice);
  return {};
}

Plan AlterCatalog(Parser& parser) {
  const std::string name = catalog::FoldName(parser.Name("a catalog's name"));
  return [name, choice = PredictiveChoice(parser)](Session& session) {
    return SetPredictive(session, {.catalog = name}, choice);
  };
}

Plan AlterSchema(Parser& parser) {
  const Path path = parser.SchemaName();
  return [path, choice = PredictiveChoice(parser)](Session& session) {
    return SetPredictive(session, session.Schema(path), choice);
  };
}

Plan AlterTable(Parser& parser) {
  const Path path = parser.TableName();
  return [path, choice = PredictiveChoice(parser)](Session& session) {
    const catalog::RelationName name = session.Table(path);
    const Securable object = Securable::Of(name);
    const auto held = session.catalog.relations().Lock(name);
    Authorize(session, Action::kAlter, object);
    const auto row = session.catalog.relations().Find(name);
    if (!row) ThrowMissing(object);
    if (row->kind == catalog::Kind::kView || row->managed_folder.empty()) {
      throw Error(ErrorCode::kUnsupported, "{} is not a managed table", object.FullName())
          .WithHint("Tarn never changes others unasked: run OPTIMIZE and VACUUM on it");
    }
    session.catalog.grants().EditSettings(session.caller, object, choice);
    return Result{};
  };
}

Plan ShowJobs(Parser& parser) {
  constexpr int64_t kMostJobs = 10'000;
  const Path only = parser.Accept("OF") ? parser.TableName() : Path();
  const int64_t limit = parser.Accept("LIMIT") ? parser.Integer() : 100;
  if (limit > kMostJobs) parser.Reject(fmt::format("the most is {}", kMostJobs));
  return [only, limit](Session& session) {
    const std::string subject = only.empty() ? "" : Securable::Of(session.Table(only)).Key();
    Result result{.columns = {"id",
                              "kind",
                              "table",
                              "operation",
                              "state",
                              {"attempts", ColumnType::kLong},
                              {"created_at", ColumnType::kTimestamp},
                              "reason",
                              "outcome",
                              {"due_at", ColumnType::kTimestamp}}};
    for (const catalog::Job& job : session.catalog.jobs().List(kMostJobs)) {
      if (std::ssize(result.rows) >= limit) break;
      if (!only.empty() && job.subject != subject) continue;
      // With no subject it is the metastore's, which is for admins.
      const Securable table = Securable::OfKey(job.subject);
      if (!session.catalog.access().Allows(session.caller, Action::kInspect, table)) continue;
      result.rows.push_back({job.id, job.kind, table.FullName(),
                             job.kind == catalog::kPredictiveJob ? job.payload : "", job.state,
                             std::to_string(job.attempts), TimestampCell(job.created_ms),
                             job.reason, job.outcome,
                             job.state == "waiting" ? TimestampCell(job.due_ms) : Cell()});
    }
    return result;
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"ALTER CATALOG", AlterCatalog},
    {"ALTER SCHEMA|DATABASE", AlterSchema},
    {"ALTER TABLE", AlterTable},
    {"SHOW JOBS", ShowJobs},
});

}  // namespace

std::span<const Statement> JobStatements() { return kStatements; }

}  // namespace tarn::sql
