// Queries, and the views that keep them.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "query/views.h"
#include "sql/helpers.h"
#include "sql/row_text.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::Kind;
using catalog::RelationName;
using catalog::Securable;

Plan Select(Parser& parser) {
  parser.Rewind();
  return [text = parser.QueryText()](Session& session) {
    query::Query query = session.NewQuery();
    const std::string select = query.Select(text, Printable);
    const auto add = [&](const auto& batch) { return AddRows(*batch, *session.rows); };
    query.worker().Query(select, {.on_schema = [](const auto&) {}, .on_batch = add});
    Result result;
    for (const Field& field : query.columns().fields)
      result.columns.emplace_back(field.name, field.type);
    return result;
  };
}

Plan Explain(Parser& parser) {
  parser.AcceptUnlisted("EXTENDED|FORMATTED|COST");
  return [text = parser.QueryText()](Session& session) {
    Result result{.columns = {"plan"}};
    for (std::string& line : session.NewQuery().Explain(text))
      result.rows.push_back({std::move(line)});
    return result;
  };
}

Plan ShowBuiltIns(Parser& parser) {
  return [pattern = parser.Like()](Session&) {
    Result result{.columns = {"function"}};
    for (const std::string& name : query::BuiltInNames()) {
      if (pattern.Matches(name)) result.rows.push_back({name});
    }
    return result;
  };
}

struct NewView {
  bool replace = false;
  bool if_not_exists = false;
  bool must_exist = false;  // and keeps its properties
  Path path;
  std::vector<Field> columns;  // names and comments
  StringMap properties;
  std::string text;
};

iceberg::ViewDefinition Define(Session& session, const NewView& view, const RelationName& name) {
  query::Context context = session.QueryContext();
  context.parameters = context.parameter_types = {};
  context.is_trial = true;
  query::Query query(session.services, session.caller, std::move(context));
  const std::string select = query.Select(view.text);
  query.worker().Describe(select);  // which finds what the translator leaves to DuckDB
  if (std::ranges::count(query.sources(), name.Key(), &RelationName::Key) > 0) {
    query::Invalid("{} would be defined by itself", Securable::Of(name).FullName());
  }
  // With no catalog, an engine takes the view's own, by whatever name it knows that.
  const std::string home = catalog::FoldName(session.current_catalog);
  query::ViewText text{
      view.text, home == name.space.catalog ? "" : home, {session.current_schema}, query.columns()};
  std::vector<Field>& columns = text.columns.fields;
  if (!view.columns.empty() && view.columns.size() != columns.size()) {
    query::Invalid("the view names {} columns, and its query has {}", view.columns.size(),
                   columns.size());
  }
  std::set<std::string> names;
  for (size_t i = 0; i < columns.size(); ++i) {
    Field& column = columns[i];
    text.query_names.push_back(column.name);
    if (!view.columns.empty())
      column = {.name = view.columns[i].name, .type = column.type, .doc = view.columns[i].doc};
    if (query::IsVoid(column.type)) column.type = {TypeKind::kString};
    if (query::IsInterval(column.type))
      query::Invalid("a view cannot hold an interval, as {} is: CAST it", column.name);
    if (!names.insert(catalog::FoldName(column.name)).second) {
      query::Invalid("the view would have two columns named {}: give one an alias", column.name);
    }
  }
  iceberg::ViewDefinition definition = query::DefinitionOf(std::move(text), view.properties);
  definition.version.timestamp_ms = session.catalog.clock().NowMs();
  return definition;
}

void Replace(Session& session, const NewView& view, const RelationName& name) {
  namespace update = iceberg::update;
  const iceberg::ViewMetadata old = session.catalog.views().Load(name).metadata;
  iceberg::ViewDefinition definition = Define(session, view, name);
  definition.version.schema_id = iceberg::kLastAdded;
  update::RemoveProperties removed;
  for (const auto& [key, value] : old.properties) {
    if (!view.must_exist && !definition.properties.contains(key)) removed.removals.push_back(key);
  }
  session.catalog.views().Commit(
      session.caller, name,
      {.requirements = {{old.view_uuid}},
       .updates = {update::AddSchema{definition.schema}, update::AddViewVersion{definition.version},
                   update::SetCurrentViewVersion{}, update::SetProperties{definition.properties},
                   removed}});
}

Result Save(Session& session, const NewView& view) {
  const RelationName name = session.Table(view.path);
  const Securable object = Securable::Of(name, Kind::kView);
  if (!view.must_exist) Authorize(session, Action::kCreateTable, Securable::Of(name.space));
  const auto row = session.catalog.relations().Find(name);
  if (view.must_exist || (view.replace && row && row->kind == Kind::kView)) {
    Authorize(session, Action::kAlter, object);
    Replace(session, view, name);
    return {};
  }
  return Unless(view.if_not_exists, ErrorCode::kAlreadyExists, [&] {
    session.catalog.relations().CheckFree(Kind::kView, name);
    session.catalog.views().Create(session.caller, name, Define(session, view, name));
  });
}

template <bool kReplace>
Plan CreateView(Parser& parser) {
  NewView view{.replace = kReplace,
               .if_not_exists = !kReplace && parser.IfNotExists(),
               .path = parser.TableName()};
  if (parser.Accept("(")) {
    while (view.columns.empty() || parser.Accept(",")) {
      view.columns.push_back(
          {.name = parser.Name("a column's name"), .doc = parser.StringAfter("COMMENT")});
    }
    parser.Expect(")");
  }
  while (!parser.Accept("AS")) {
    if (const auto comment = parser.StringAfter("COMMENT")) {
      view.properties["comment"] = *comment;
    } else {
      parser.Expect("TBLPROPERTIES");
      view.properties.merge(parser.Options());
    }
  }
  view.text = parser.QueryText();
  return [view](Session& session) { return Save(session, view); };
}

Plan AlterView(Parser& parser) {
  NewView view{.must_exist = true, .path = parser.TableName()};
  parser.Expect("AS");
  view.text = parser.QueryText();
  return [view](Session& session) { return Save(session, view); };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"SELECT|WITH|VALUES|TABLE|FROM|(", Select},
    {"EXPLAIN", Explain},
    {"SHOW SYSTEM FUNCTIONS", ShowBuiltIns},
    {"CREATE VIEW", CreateView<false>},
    {"CREATE OR REPLACE VIEW", CreateView<true>},
    {"ALTER VIEW", AlterView},
});

}  // namespace

std::span<const Statement> QueryStatements() { return kStatements; }

}  // namespace tarn::sql
