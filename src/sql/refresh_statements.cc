// Making, refreshing, scheduling and dropping streaming tables and materialized views.
#include <array>

#include "catalog/compatibility.h"
#include "jobs/refreshing.h"
#include "publish/uniform_switch.h"
#include "sql/helpers.h"
#include "sql/refresh_syntax.h"
#include "table/feed.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::CompatibilityChange;
using catalog::kMaterializedView;
using catalog::kStreamingTable;
using catalog::RelationName;
using catalog::Securable;
using derived::RefreshDefinition;
using derived::Refreshed;
using derived::Schedule;

enum class IfThere : uint8_t { kFail, kKeep, kRefresh, kReplace };

std::string_view ParseKind(Parser& parser) {
  if (parser.Accept("MATERIALIZED VIEW")) return kMaterializedView;
  parser.Expect("STREAMING TABLE");
  return kStreamingTable;
}

derived::Refresher RefresherOf(Session& session, const RelationName& name) {
  return {session.services, name, session.caller.origin, session.stop};
}

Result Recorded(Session& session, const RelationName& name,
                const std::function<Refreshed()>& work) {
  const Refreshed refreshed = jobs::RecordRefresh(session.catalog, session.caller, name, work);
  Result result{.columns = {"outcome"}, .rows = {{refreshed.outcome}}};
  for (const std::string& notice : refreshed.notices) result.rows.push_back({notice});
  return result;
}

// An empty `kind` is either.
void AuthorizeAs(Session& session, Action action, const RelationName& name, std::string_view kind) {
  const Securable object = Securable::Of(name);
  Authorize(session, action, object);
  const std::string own = catalog::RefreshedKind(session.catalog.grants(), name);
  if (!own.empty() && (kind.empty() || own == kind)) return;
  if (!session.catalog.relations().Find(name) && !session.catalog.IsDelta(name))
    ThrowMissing(object);
  throw Error(ErrorCode::kInvalidArgument, "{} is not a {}", object.FullName(),
              kind.empty() ? "streaming table or a materialized view" : AsciiLower(kind))
      .WithHint("DESCRIBE EXTENDED shows what it is");
}

Schedule Started(const Session& session, Schedule schedule) {
  schedule.since_ms = session.catalog.clock().NowMs();
  if (schedule.kind == Schedule::Kind::kCron && !schedule.NextMs(schedule.since_ms)) {
    throw Error(ErrorCode::kInvalidArgument, "this CRON names no time that is yet to come");
  }
  return schedule;
}

void SetSettings(Session& session, const RelationName& name,
                 const catalog::Grants::SettingsEdit& edit) {
  const Securable object = Securable::Of(name);
  session.catalog.grants().EditSettings(session.caller, object, [&](StringMap& settings) {
    if (catalog::RefreshedKind(settings).empty()) ThrowMissing(object);
    edit(settings);
  });
}

// Only Tarn writes the table, so there is no other writer that this could shut out.
void ImplyIcebergCompat(table::Format format, StringMap& properties) {
  if (format == table::Format::kDelta && publish::EnablesIceberg(properties) &&
      !properties.contains("delta.enableIcebergCompatV3")) {
    properties.emplace("delta.enableIcebergCompatV2", "true");
  }
}

Refreshed CreateNew(Session& session, const RelationName& name, RefreshClauses clauses) {
  catalog::Catalog& catalog = session.catalog;
  table::Definition& table = clauses.definition.table;
  catalog.relations().CheckFree(catalog::Kind::kTable, name);
  const auto copy = CompatibilityChange::Define(catalog, session.caller, name, table.properties,
                                                /*exists=*/false);
  ImplyIcebergCompat(clauses.definition.format, table.properties);
  catalog::Policy policy;
  const auto store = [&](StringMap& settings) {
    clauses.clustering.StoreIn(settings);
    clauses.schedule.StoreIn(settings);
    policy.StoreIn(settings);
    copy.StoreIn(settings);
  };
  const auto check = [&](const table::Snapshot& draft) {
    for (const auto& column : table.columns)
      CheckColumnRules(session, column, draft.layout().columns);
    if (copy.has_copy() && !clauses.policy.Empty()) catalog::RefuseProtectedCopy();
    copy.CheckColumns(draft.layout());
    policy = clauses.policy.Resolve(session, name, draft);
  };
  return RefresherOf(session, name)
      .Create(session.caller, {.definition = clauses.definition,
                               .table = {.comment = table.comment, .settings = store},
                               .on_draft = check,
                               .created = [&] { copy.Apply(catalog, session.caller); }});
}

// What the statement leaves out is taken away, but for grants, policies and a flow.
Refreshed Redefine(Session& session, const RelationName& name, RefreshClauses clauses,
                   bool afresh) {
  catalog::Catalog& catalog = session.catalog;
  RefreshDefinition& stated = clauses.definition;
  const auto copy = CompatibilityChange::Define(catalog, session.caller, name,
                                                stated.table.properties, /*exists=*/true);
  const table::SnapshotPtr head = OpenTable(catalog, session.caller, name)->Load();
  if (clauses.format.value_or(head->layout().format) != head->layout().format) {
    throw Error(ErrorCode::kInvalidArgument, "{} cannot change its format",
                Securable::Of(name).FullName())
        .WithHint("DROP it first, or create one of another name");
  }
  ImplyIcebergCompat(head->layout().format, stated.table.properties);
  copy.CheckColumns(head->layout());
  if (!clauses.policy.Empty()) {
    const catalog::Policy added = clauses.policy.Resolve(session, name, *head);
    const auto lock = catalog.relations().Lock(name);
    AddPolicy(session, name, added);
  }
  const auto edit = [&](RefreshDefinition& definition) {
    if (!stated.query.empty()) definition.TakeQuery(stated);
    definition.table = stated.table;
    if (afresh) definition.epoch.clear();
  };
  // Nobody lends their rights to a query that they have not stated.
  const bool takes_over = !stated.query.empty();
  Refreshed refreshed = RefresherOf(session, name).Redefine(session.caller, edit, takes_over);
  SetSettings(session, name, [&](StringMap& settings) {
    clauses.clustering.StoreIn(settings);
    clauses.schedule.StoreIn(settings);
  });
  catalog.grants().SetComment(session.caller, Securable::Of(name), stated.table.comment);
  copy.Apply(catalog, session.caller);
  return refreshed;
}

Result RunCreate(Session& session, const RelationName& name, RefreshClauses clauses,
                 IfThere if_there) {
  RefreshDefinition& definition = clauses.definition;
  CheckProperties(definition.table.properties);
  // SHOW TBLPROPERTIES lists it, so it may have been copied with the rest.
  definition.table.properties.erase(std::string(table::kProgressKey));
  CheckOneArrangement(definition.table, clauses.clustering);
  definition.catalog = session.current_catalog;
  definition.schema = session.current_schema;
  definition.format = clauses.format.value_or(table::Format::kDelta);
  clauses.schedule = Started(session, clauses.schedule);
  Authorize(session, definition.IsView() ? Action::kCreateMaterializedView : Action::kCreateTable,
            Securable::Of(name.space));
  if (if_there >= IfThere::kRefresh && session.catalog.relations().Find(name)) {
    AuthorizeAs(session, Action::kAlter, name, definition.kind);
    const bool afresh = if_there == IfThere::kReplace;
    return Recorded(session, name, [&] { return Redefine(session, name, clauses, afresh); });
  }
  Result result;
  Unless(if_there == IfThere::kKeep, ErrorCode::kAlreadyExists, [&] {
    session.catalog.relations().CheckFree(catalog::Kind::kTable, name);
    result = Recorded(session, name, [&] { return CreateNew(session, name, clauses); });
  });
  return result;
}

Plan Create(Parser& parser) {
  IfThere if_there = IfThere::kFail;
  if (parser.Accept("OR REFRESH")) {
    if_there = IfThere::kRefresh;
  } else if (parser.Accept("OR REPLACE")) {
    if_there = IfThere::kReplace;
  }
  const std::string_view kind = ParseKind(parser);
  if (if_there == IfThere::kFail && parser.IfNotExists()) if_there = IfThere::kKeep;
  const Path path = parser.TableName();
  return [path, if_there, clauses = RefreshClauses::Parse(parser, kind)](Session& session) {
    return RunCreate(session, session.Table(path), clauses, if_there);
  };
}

Plan ParseFlow(Parser& parser, const std::string& flow) {
  const Path path = parser.TableName();
  RefreshDefinition parsed;
  ParseUpserts(parser, parsed);
  parsed.upserts->flow = flow;
  return [path, parsed](Session& session) {
    const RelationName name = session.Table(path);
    AuthorizeAs(session, Action::kAlter, name, kStreamingTable);
    RefreshDefinition stated = parsed;
    stated.catalog = session.current_catalog;
    stated.schema = session.current_schema;
    const auto edit = [&](RefreshDefinition& definition) {
      if (!definition.query.empty() &&
          !(definition.upserts && definition.upserts->flow == stated.upserts->flow)) {
        throw Error(ErrorCode::kUnsupported, "{} has another flow, and takes only one",
                    Securable::Of(name).FullName())
            .WithHint("give that flow's name to change it");
      }
      definition.TakeQuery(stated);
    };
    return Recorded(session, name, [&] {
      return RefresherOf(session, name).Redefine(session.caller, edit, /*takes_over=*/true);
    });
  };
}

Plan CreateFlow(Parser& parser) {
  const std::string flow = catalog::FoldName(parser.Name("a flow's name"));
  parser.StringAfter("COMMENT");
  parser.Expect("AS AUTO CDC INTO");
  return ParseFlow(parser, flow);
}

Plan ApplyChanges(Parser& parser) { return ParseFlow(parser, ""); }

Plan Refresh(Parser& parser) {
  const std::string_view kind = parser.Accept("TABLE") ? "" : ParseKind(parser);
  const Path path = parser.TableName();
  const bool full = parser.Accept("FULL");
  const bool waits = parser.Accept("SYNC") || !parser.Accept("ASYNC");
  return [=](Session& session) {
    const RelationName name = session.Table(path);
    const Securable object = Securable::Of(name);
    // A full refresh loses whatever the sources no longer hold.
    AuthorizeAs(session, full ? Action::kAlter : Action::kRefresh, name, kind);
    if (!waits) {
      jobs::RequestRefresh(session.catalog, session.caller, name, full);
      return Result{};
    }
    derived::Refresher refresher = RefresherOf(session, name);
    try {
      return Recorded(session, name, [&] {
        return full ? refresher.RefreshFully(session.caller) : refresher.Refresh();
      });
    } catch (const Error& error) {
      if (session.catalog.access().Allows(session.caller, Action::kInspect, object)) throw;
      throw Error(error.code(),
                  "cannot refresh {}; the cause is withheld, as it may quote its sources",
                  object.FullName())
          .WithHint("SHOW JOBS shows it to the owner");
    }
  };
}

Plan Alter(Parser& parser) {
  const std::string_view kind = ParseKind(parser);
  const Path path = parser.TableName();
  std::optional<Schedule> schedule = Schedule();
  if (!parser.Accept("DROP SCHEDULE")) {
    parser.Expect("ADD|ALTER");
    schedule = AcceptSchedule(parser);
  }
  if (!schedule) parser.Fail();
  return [=](Session& session) {
    const RelationName name = session.Table(path);
    AuthorizeAs(session, Action::kAlter, name, kind);
    SetSettings(session, name, std::bind_front(&Schedule::StoreIn, Started(session, *schedule)));
    return Result{};
  };
}

Plan Drop(Parser& parser) {
  const std::string_view kind = ParseKind(parser);
  const bool if_exists = parser.IfExists();
  return [=, path = parser.TableName()](Session& session) {
    const RelationName name = session.Table(path);
    return Unless(if_exists, ErrorCode::kNotFound, [&] {
      AuthorizeAs(session, Action::kAlter, name, kind);
      DropRelation(session, name, catalog::Kind::kTable);
    });
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"CREATE", Create},
    {"CREATE FLOW", CreateFlow},
    {"APPLY CHANGES INTO", ApplyChanges},
    {"REFRESH", Refresh},
    {"ALTER", Alter},
    {"DROP", Drop},
});

}  // namespace

std::span<const Statement> RefreshStatements() { return kStatements; }

}  // namespace tarn::sql
