// Publishing a Delta table with no commit to it: starting, stopping, pausing and redoing that, and
// the table's contract.
#include <array>

#include "catalog/compatibility_progress.h"
#include "catalog/publishing.h"
#include "sql/helpers.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::MountedTable;
using catalog::Securable;
using catalog::TablePtr;
using catalog::Terms;

using Decision = std::function<Result(Session& session, MountedTable& table)>;

Securable ObjectOf(const MountedTable& table) { return Securable::Of(table.relation()); }

TablePtr Authorized(Session& session, Action action, const Path& path) {
  const catalog::RelationName name = session.Table(path);
  const Securable object = Securable::Of(name);
  Authorize(session, action, object);
  if (TablePtr table = FindDelta(session.catalog, name)) {
    // Reports tell of its files, and its policy may be under another name.
    const catalog::Access& access = session.catalog.access();
    if (!access.IsProtected(name)) access.CheckUnprotected(name, table->url());
    return table;
  }
  if (!session.catalog.relations().Find(name)) ThrowMissing(object);
  throw Error(ErrorCode::kInvalidArgument, "{} is not a Delta table", object.FullName())
      .WithHint("Iceberg engines read it as it is");
}

std::string NotPublished(const MountedTable& table) {
  return fmt::format("{} is not published as Iceberg", ObjectOf(table).FullName());
}

void CheckPublished(MountedTable& table) {
  if (table.IsPublished(/*last_look_will_do=*/false)) return;
  throw Error(ErrorCode::kInvalidArgument, "{}", NotPublished(table))
      .WithHint(fmt::format("run ALTER TABLE {} START PUBLISHING", ObjectOf(table).FullName()));
}

void CheckRunning(const MountedTable& table) {
  if (!table.terms().paused) return;
  throw Error(ErrorCode::kInvalidArgument, "publishing {} is paused", ObjectOf(table).FullName())
      .WithHint(fmt::format("run ALTER TABLE {} RESUME PUBLISHING", ObjectOf(table).FullName()));
}

void Change(Session& session, MountedTable& table, std::string action,
            const std::function<void(Terms&)>& change) {
  const auto lock = session.catalog.relations().Lock(table.relation());
  session.caller.Note(std::move(action), ObjectOf(table).Text());
  ChangeTerms(session.catalog, session.caller, table, change);
}

// Tries at once, even if the last attempt has only just failed.
Result CatchUp(Session& session, MountedTable& table) {
  table.NoteCommit();
  return Notices(PublishAndReport(session.catalog, table));
}

Result Sync(Session& session, MountedTable& table) {
  Result result = CatchUp(session, table);
  const catalog::TableStatus status = table.Status();
  if (status.missing) ThrowMissing(ObjectOf(table));
  if (status.failing) throw Error(status.error_code, "{}", status.error);
  return result;
}

Result Start(Session& session, MountedTable& table) {
  Change(session, table, "start publishing", [](Terms& terms) { terms.by_property = false; });
  return CatchUp(session, table);
}

Result Stop(Session& session, MountedTable& table) {
  const std::string name = ObjectOf(table).FullName();
  if (session.catalog.FindMount(table.relation().space) != nullptr) {
    throw Error(ErrorCode::kInvalidArgument, "{} is published by its mount", name)
        .WithHint("move it out of the mounted folder, or revoke its readers' privileges");
  }
  StopPublishing(session.catalog, session.caller, table);
  if (!table.Status().published) return {};
  throw Error(ErrorCode::kInvalidArgument, "{} is published by its own property", name)
      .WithHint(fmt::format("run ALTER TABLE {} UNSET TBLPROPERTIES ('{}')", name,
                            publish::kEnabledFormatsProperty));
}

// Its readers are left with every commit before the statement, if that can be published.
Result Pause(Session& session, MountedTable& table) {
  CheckPublished(table);
  Result result = CatchUp(session, table);
  Change(session, table, "pause publishing", [](Terms& terms) { terms.paused = true; });
  return result;
}

Result Resume(Session& session, MountedTable& table) {
  Change(session, table, "resume publishing", [](Terms& terms) { terms.paused = false; });
  return CatchUp(session, table);
}

Result Redo(Session& session, MountedTable& table) {
  CheckPublished(table);
  CheckRunning(table);
  session.caller.Note("redo publishing", ObjectOf(table).Text());
  session.catalog.ledger().Write(session.caller, [](metastore::Connection&) {});
  table.Redo();
  return Sync(session, table);
}

Decision SetContract(Parser& parser) {
  std::optional<std::string> lag = parser.StringAfter("MAX LAG");
  const bool grows = parser.Accept("SCHEMA ONLY GROWS");
  if (!lag) lag = parser.StringAfter("MAX LAG");
  if (!lag && !grows) parser.Fail();
  return [=](Session& session, MountedTable& table) {
    const auto max_lag_ms = lag ? std::optional(ParseDurationMs(*lag)) : std::nullopt;
    CheckPublished(table);
    std::optional<StringMap> columns;
    if (grows) {
      const auto view =
          Await<catalog::ViewPtr>(session.catalog, [&](const auto& done) { table.Load(done); });
      if (!view) ThrowMissing(ObjectOf(table));
      columns = catalog::ColumnTypes(view->metadata().CurrentSchema().columns);
    }
    Change(session, table, "set contract", [&](Terms& terms) {
      terms.max_lag_ms = max_lag_ms;
      terms.columns = columns;
    });
    return Result{};
  };
}

Result DropContract(Session& session, MountedTable& table) {
  Change(session, table, "drop contract", [](Terms& terms) {
    terms.max_lag_ms.reset();
    terms.columns.reset();
  });
  return {};
}

Result DeclareWriters(bool safe, Session& session, MountedTable& table) {
  const auto lock = session.catalog.relations().Lock(table.relation());
  if (table.Status().retired) ThrowMissing(ObjectOf(table));
  session.caller.Note("declare writers", ObjectOf(table).Text(), safe ? "safe" : "unsafe");
  session.catalog.grants().EditSettings(session.caller, ObjectOf(table), [&](StringMap& settings) {
    settings.erase(std::string(catalog::kSafeWritersSetting));
    if (safe) settings.emplace(catalog::kSafeWritersSetting, "true");
  });
  return {};
}

Decision ParseDecision(Parser& parser) {
  if (parser.Accept("START PUBLISHING")) return Start;
  if (parser.Accept("STOP PUBLISHING")) return Stop;
  if (parser.Accept("PAUSE PUBLISHING")) return Pause;
  if (parser.Accept("RESUME PUBLISHING")) return Resume;
  if (parser.Accept("REDO PUBLISHING")) return Redo;
  if (parser.Accept("SET CONTRACT")) return SetContract(parser);
  if (parser.Accept("DROP CONTRACT")) return DropContract;
  if (parser.Accept("DECLARE WRITERS SAFE")) return std::bind_front(DeclareWriters, true);
  parser.Expect("DECLARE WRITERS UNSAFE");
  return std::bind_front(DeclareWriters, false);
}

// None of these writes to the table, so a mounted one takes them too.
Plan AlterTable(Parser& parser) {
  const Path path = parser.TableName();
  return [path, decide = ParseDecision(parser)](Session& session) {
    return decide(session, *Authorized(session, Action::kManage, path));
  };
}

// It does no more than a reader's load, but its report tells of the table's own files.
Result SyncView(const Path& path, Session& session) {
  const TablePtr table = Authorized(session, Action::kReadRaw, path);
  if (!table->IsPublished(/*last_look_will_do=*/false)) return Notices({NotPublished(*table)});
  CheckRunning(*table);
  return Sync(session, *table);
}

Plan Repair(Parser& parser) {
  const Path path = parser.TableName();
  parser.Expect("SYNC METADATA");
  return std::bind_front(SyncView, path);
}

// Refreshes a table's Compatibility Mode copy, whatever its interval.
Result SyncCopy(const Path& path, Session& session) {
  const catalog::RelationName name = session.Table(path);
  const auto copy = FindCompatibility(session.catalog, name);
  if (!copy) return SyncView(path, session);
  const Securable object = Securable::Of(name);
  Action action = Action::kManage;
  for (const Action enough : {Action::kRefresh, Action::kModify}) {
    if (session.catalog.access().Allows(session.caller, enough, object)) action = enough;
  }
  Authorize(session, action, object);
  const catalog::CopyProgress done = RefreshNow(session.catalog, name, *copy, session.stop);
  Result result{.rows = {{}}};
  for (const auto& [column, value] : {std::pair("source_version", done.source_version),
                                      {"copied_files", done.copied_files},
                                      {"copied_bytes", done.copied_bytes},
                                      {"num_files", done.files},
                                      {"size_in_bytes", done.bytes}}) {
    result.columns.emplace_back(column, ColumnType::kLong);
    result.rows.front().emplace_back(std::to_string(value));
  }
  return result;
}

Plan SyncUniform(Parser& parser) {
  if (!parser.Accept("STREAMING TABLE") && !parser.Accept("MATERIALIZED VIEW")) {
    parser.Accept("TABLE");
  }
  const Path path = parser.TableName();
  parser.Expect("SYNC UNIFORM");
  return std::bind_front(SyncCopy, path);
}

constexpr auto kStatements = std::to_array<Statement>({
    {"ALTER TABLE", AlterTable},
    {"MSCK REPAIR TABLE", Repair},
    {"REPAIR TABLE", Repair},
    {"REFRESH", SyncUniform},
});

}  // namespace

std::span<const Statement> PublishingStatements() { return kStatements; }

}  // namespace tarn::sql
