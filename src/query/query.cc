#include "query/query.h"
#include "query/store_value.h"

#include "engine/sql_text.h"
#include "query/casts.h"
#include "query/reading.h"
#include "query/streams.h"

namespace tarn::query {
namespace {

// No scan has this number.
const Route kInputRoute{SIZE_MAX};

void AddColumns(const Input& input, bool has_origins, Scope& scope) {
  const auto& [alias, columns, layout] = input;
  for (const Field& field : columns.fields) {
    Term value{engine::QuoteName(alias) + '.' + engine::QuoteName(field.name), field.type,
               field.name};
    if (layout != nullptr) value.char_length = CharLength(*layout, field);
    if (has_origins) value.origin = {kInputRoute, &field};
    scope.columns.push_back({{alias}, std::move(value)});
  }
}

Scope ScopeOf(const std::vector<Input>& inputs) {
  Scope scope;
  for (const Input& input : inputs) AddColumns(input, /*has_origins=*/false, scope);
  return scope;
}

// One text of the statement's own.
struct Text {
  explicit Text(Reading& reading, const Bindings* bindings = nullptr)
      : work{reading}, names(work, bindings) {}

  Relation Rows(std::string_view sql) {
    const Context& context = work.reading.context;
    Relation rows = translator.Query(ParseSelect(sql, context.parameters));
    if (context.streams != nullptr && context.streams->Flows() && work.translation.streams == 0) {
      throw Error(ErrorCode::kInvalidArgument, "the query of a streaming table must read a STREAM")
          .WithHint("write FROM STREAM source, or create a materialized view");
    }
    return rows;
  }
  Term Value(std::string_view sql, const Scope& scope) {
    return translator.Value(ParseExpr(sql, work.reading.context.parameters), scope);
  }
  Term Finished(Term term) {
    if (term.aggregated || term.windowed)
      Invalid("an aggregate or a window function needs a SELECT around it");
    term = Exactly(std::move(term));
    term.sql = '(' + work.Finish(term.sql) + ')';
    return term;
  }
  std::string Finished(const Relation& rows, const std::function<Term(Term)>& project,
                       Type& columns) {
    const Translator::Rows aliased = translator.Aliased(rows);
    columns = {.kind = TypeKind::kStruct};
    Terms items;
    for (const Column& column : aliased.columns) {
      const std::string name = column.value.name.substr(0, column.value.name.find('\0'));
      columns.fields.push_back({.name = name, .type = column.value.type});
      items.push_back(Exactly(project(column.value)));
      if (!name.empty()) items.back().sql += " AS " + engine::QuoteName(name);
    }
    return work.Finish(fmt::format("SELECT {} FROM {}", JoinSql(items), aliased.sql));
  }

  Work work;
  CatalogNames names;
  Translator translator{work.translation, names};
};

}  // namespace

Query::Query(Services& services, catalog::Caller& caller, Context context)
    : reading_(std::make_unique<Reading>(services, caller, std::move(context))) {}

Query::~Query() = default;

engine::Worker& Query::worker() { return reading_->worker(); }

std::string Query::Select(std::string_view sql, const Bindings& bindings) {
  Text text(*reading_, &bindings);
  return text.Finished(text.Rows(sql), std::identity(), columns_);
}

std::string Query::Select(std::string_view sql, const std::function<Term(Term column)>& project) {
  Text text(*reading_);
  text.work.is_only_shown = true;
  return text.Finished(text.Rows(sql), project, columns_);
}

std::vector<std::string> Query::Explain(std::string_view sql) {
  Text text(*reading_);
  text.Rows(sql);
  return text.work.Explain();
}

void Query::Check(std::string_view sql) {
  Text text(*reading_);
  text.Rows(sql);
  reading_->dependence.varies |= text.work.translation.varies;
}

Term Query::TypedExpression(std::string_view sql, const std::vector<Input>& inputs,
                            const Bindings& bindings) {
  Text text(*reading_, &bindings);
  return text.Finished(text.Value(sql, ScopeOf(inputs)));
}

std::string Query::Expression(std::string_view sql, const std::vector<Input>& inputs,
                              const Bindings& bindings) {
  return TypedExpression(sql, inputs, bindings).sql;
}

std::string Query::Condition(std::string_view sql, const std::vector<Input>& inputs) {
  const Term term = TypedExpression(sql, inputs);
  if (term.type.kind != TypeKind::kBoolean && !IsVoid(term.type)) {
    Invalid("a condition must be BOOLEAN, and this one is {}", TypeText(term.type));
  }
  return Cast(term, Type{TypeKind::kBoolean}).sql;
}

Term Query::StoredExpression(std::string_view sql, const std::vector<Input>& inputs) {
  Text text(*reading_);
  text.names.Confine();
  const Term term = text.Value(sql, ScopeOf(inputs));
  if (text.work.translation.queries > 0)
    Invalid("an expression that a table keeps cannot use a subquery");
  return text.Finished(term);
}

Predicate Query::Implied(std::string_view condition, const table::Layout& layout,
                         std::string_view alias, const std::vector<Input>& others) {
  Text text(*reading_);
  Scope scope = ScopeOf(others);
  const Input table{alias.empty() ? "t" : std::string(alias), layout.columns,
                    &layout};  // the origins point into it
  AddColumns(table,
             /*has_origins=*/true, scope);
  const auto evaluate = [&](const Term& constant) { return text.names.Compute(constant); };
  return query::Implied(text.Value(condition, scope), evaluate)[kInputRoute];
}

const std::vector<catalog::RelationName>& Query::sources() const { return reading_->sources; }
const Dependence& Query::dependence() const { return reading_->dependence; }

}  // namespace tarn::query
