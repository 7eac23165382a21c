// Listing, renaming, dropping and recovering tables.
#include <algorithm>
#include <array>

#include "catalog/recovery.h"
#include "derived/upkeep.h"
#include "sql/helpers.h"
#include "sql/table_syntax.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::Kind;
using catalog::NamespaceName;
using catalog::RelationName;
using catalog::Securable;

// The kind of what is to be changed, which the statement called a table or a view.
Kind AuthorizeChange(Session& session, const RelationName& name, Kind called) {
  const Securable object = Securable::Of(name, called);
  Authorize(session, Action::kAlter, object);
  const auto row = session.catalog.relations().Find(name);
  if (!row) ThrowMissing(object);
  if ((row->kind == Kind::kView) == (called == Kind::kView)) return row->kind;
  throw Error(ErrorCode::kInvalidArgument, "{} is a {}", object.FullName(),
              AsciiLower(catalog::NounOf(row->kind)))
      .WithHint(called == Kind::kView ? "write TABLE in place of VIEW"
                                      : "write VIEW in place of TABLE");
}

template <Kind kCalled>
Plan Drop(Parser& parser) {
  const bool if_exists = parser.IfExists();
  return [if_exists, path = parser.TableName()](Session& session) {
    const RelationName name = session.Table(path);
    return Unless(if_exists, ErrorCode::kNotFound, [&] { DropRelation(session, name, kCalled); });
  };
}

template <Kind kCalled>
Plan Rename(Parser& parser) {
  const Path old_path = parser.TableName();
  parser.Expect("RENAME TO");
  return [old_path, new_path = parser.TableName()](Session& session) {
    const RelationName from = session.Table(old_path);
    const RelationName to = session.Table(new_path);
    if (from.space.catalog != to.space.catalog) {
      throw Error(ErrorCode::kUnsupported, "cannot rename {} to {}, which is in another catalog",
                  Securable::Of(from).FullName(), Securable::Of(to).FullName())
          .WithHint("write the new name in full: a short one is in the current catalog");
    }
    const Kind kind = AuthorizeChange(session, from, kCalled);
    Authorize(session, Action::kCreateTable, Securable::Of(to.space));
    session.catalog.relations().Rename(session.caller, kind, from, to);
    return Result{};
  };
}

Result UndropFirst(Session& session, const std::vector<catalog::DroppedTable>& tables,
                   std::string_view named) {
  if (tables.empty()) {
    session.catalog.ledger().audit().Record(session.caller, "undrop", named,
                                            catalog::Audit::Outcome::kDenied);
    throw Error(ErrorCode::kNotFound, "there is no dropped table {} that you may recover", named)
        .WithHint("SHOW TABLES DROPPED lists them, for 7 days");
  }
  Authorize(session, Action::kCreateTable, Securable::Of(tables.front().name.space));
  Undrop(session.catalog, session.caller, tables.front());
  return {};
}

Plan UndropById(Parser& parser) {
  return [id = parser.String()](Session& session) {
    return UndropFirst(session, FindDropped(session.catalog, session.caller, id),
                       fmt::format("with the id {:.36}", id));
  };
}

Plan UndropByName(Parser& parser) {
  return [path = parser.TableName()](Session& session) {
    const RelationName name = session.Table(path);
    name.Check();
    auto tables = ListDropped(session.catalog, session.caller, name.space);
    std::erase_if(tables, [&](const auto& table) { return table.name.Key() != name.Key(); });
    return UndropFirst(session, tables, Securable::Of(name).FullName());
  };
}

Path SchemaClause(Parser& parser) {
  return parser.Accept("IN|FROM") ? parser.SchemaName() : Path();
}

Plan ShowDropped(Parser& parser) {
  const Path path = SchemaClause(parser);
  const int64_t limit = parser.Accept("LIMIT") ? parser.Integer() : INT64_MAX;
  return [=](Session& session) {
    const NamespaceName space = session.Schema(path);
    Browse(session, space);
    Result result{.columns = {"catalogName",
                              "schemaName",
                              "tableName",
                              "tableId",
                              "tableType",
                              {"deletedAt", ColumnType::kTimestamp},
                              "owner",
                              "comment"}};
    for (const auto& table : ListDropped(session.catalog, session.caller, space)) {
      if (std::ssize(result.rows) >= limit) break;
      result.rows.push_back({space.catalog, space.Text(), table.name.name, table.id,
                             table.managed ? "MANAGED" : "EXTERNAL",
                             TimestampCell(table.dropped_ms),
                             session.catalog.principals().NameOf(table.owner_id), table.comment});
    }
    return result;
  };
}

// As in Databricks, the tables include the views.
std::vector<std::string> NamesIn(Session& session, const NamespaceName& space, Kind kind) {
  std::vector<std::string> names = session.catalog.relations().List(Kind::kView, space, {});
  if (kind == Kind::kView) return names;
  if (catalog::Mount* mount = session.catalog.FindMount(space)) {
    return Await<std::vector<std::string>>(session.catalog, [&](auto done) {
      mount->ListTables(/*look_again=*/true, std::move(done));
    });
  }
  const std::vector<std::string> tables = session.catalog.relations().List(kind, space, {});
  const auto views_end = names.insert(names.end(), tables.begin(), tables.end());
  std::ranges::inplace_merge(names, views_end, {}, catalog::FoldName);
  return names;
}

template <Kind kKind>
Plan Show(Parser& parser) {
  const Path path = SchemaClause(parser);
  return [path, pattern = parser.Like()](Session& session) {
    const NamespaceName space = session.Schema(path);
    Browse(session, space);
    const bool views = kKind == Kind::kView;
    Result result{.columns = {views ? "namespace" : "database",
                              views ? "viewName" : "tableName",
                              {"isTemporary", ColumnType::kBoolean}}};
    for (const std::string& name : NamesIn(session, space, kKind)) {
      if (pattern.Matches(name) && MaySee(session, Securable::Of(RelationName{space, name}))) {
        result.rows.push_back({space.Text(), name, BooleanCell(false)});
      }
    }
    return result;
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"DROP TABLE", Drop<Kind::kTable>},
    {"DROP VIEW", Drop<Kind::kView>},
    {"ALTER TABLE", Rename<Kind::kTable>},
    {"ALTER VIEW", Rename<Kind::kView>},
    {"UNDROP TABLE WITH ID", UndropById},
    {"UNDROP TABLE", UndropByName},
    {"SHOW TABLES DROPPED", ShowDropped},
    {"SHOW TABLES", Show<Kind::kTable>},
    {"SHOW VIEWS", Show<Kind::kView>},
});

}  // namespace

void DropRelation(Session& session, const RelationName& name, Kind called) {
  const bool had_copies = session.catalog.access().IsProtected(name);
  session.catalog.relations().Drop(session.caller, AuthorizeChange(session, name, called), name,
                                   catalog::Removal::kPurgeIfManaged);
  if (had_copies) derived::RequestUpkeep(session.catalog, name, "it was dropped");
}

std::span<const Statement> TableStatements() { return kStatements; }

}  // namespace tarn::sql
