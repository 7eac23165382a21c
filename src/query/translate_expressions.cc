// Resolves the names in an expression, and gives each part its type.
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "catalog/names.h"
#include "query/casts.h"
#include "query/grammar.h"
#include "query/translator.h"

namespace tarn::query {
namespace {

using enum TypeKind;
using Kind = Expr::Kind;

constexpr std::string_view kTakeLambdas =
    "transform|filter|exists|forall|map_filter|transform_values|transform_keys";

// True if the first `count` parts of `path` are how `qualifier` ends.
bool Qualifies(const Path& path, size_t count, const Path& qualifier) {
  return count <= qualifier.size() && std::equal(qualifier.end() - static_cast<ptrdiff_t>(count),
                                                 qualifier.end(), path.begin(), SameName);
}

bool IsConjunct(const Expr& part, const Expr& condition) {
  const auto holds = [&](const Expr& arg) { return IsConjunct(part, arg); };
  return &part == &condition || (condition.kind == Kind::kCall && condition.path == Path{"and"} &&
                                 std::ranges::any_of(condition.args, holds));
}

Term FieldOf(const Term& value, const std::string& name) {
  const Type& type = value.type;
  Term part;
  if (type.kind == kMap) {
    part = Apply("[]", {value, StringLiteral(name)});
  } else if (type.kind == kList) {
    const Term each = FieldOf({.sql = "__e", .type = type.fields[0].type}, name);
    part = Fill("list_transform($0, lambda __e: $1)", ListType(each.type),
                {value, Fragment(each.sql)});
  } else {
    const auto named = [&](const Field& field) { return SameName(field.name, name); };
    const auto field = std::ranges::find_if(type.fields, named);
    if (field == type.fields.end()) Invalid("{:.200} has no field {}", TypeText(type), name);
    part = Fill("struct_extract($0, $1)", field->type, {value, StringLiteral(field->name)});
    if (value.origin) {
      part.origin = value.origin;
      part.origin->field =
          &value.origin->field->type.fields[static_cast<size_t>(field - type.fields.begin())];
    }
  }
  part.name = name;
  return part;
}

[[noreturn]] void NoSuchColumn(const Path& path, const Scope& scope) {
  std::vector<std::string_view> names;
  for (const Scope* each = &scope; each != nullptr && names.empty(); each = each->outer) {
    for (const Column& column : each->columns) {
      if (!column.hidden && names.size() < 20) names.emplace_back(column.value.name);
    }
  }
  const Error error(ErrorCode::kInvalidArgument, "there is no column {}", fmt::join(path, "."));
  throw names.empty()
      ? error
      : error.WithHint(fmt::format("the columns include {}", fmt::join(names, ", ")));
}

}  // namespace

Evaluate Translator::Evaluator() {
  return [this](const Term& constant) { return names_.Compute(constant); };
}

Terms Translator::Values(const std::vector<Expr>& exprs, const Scope& scope) {
  Terms terms;
  for (size_t bytes = 0; const Expr& expr : exprs) {
    CheckSize(bytes += terms.emplace_back(Value(expr, scope)).sql.size());
  }
  return terms;
}

Term Translator::Value(const Expr& expr, const Scope& scope) {
  const Nesting nesting(shared_.depth, kMaxTranslationDepth);
  Term term = Translate(expr, scope);
  shared_.Spend(term);
  return term;
}

Term Translator::Translate(const Expr& expr, const Scope& scope) {
  switch (expr.kind) {
    case Kind::kLiteral:
      return Literal(expr.text, expr.type.type);
    case Kind::kParameter:
      return shared_.Copy(Value(names_.Parameter(expr.text), scope));
    case Kind::kName:
      return Name(expr.path, scope);
    case Kind::kCall:
      return Called(expr, scope);
    case Kind::kCast: {
      const Expr& operand = expr.args[0];
      Term cast = Cast(Value(operand, scope), expr.type,
                       expr.text.empty() ? OnFailure::kFail : OnFailure::kNull);
      if (operand.kind != Kind::kName && !cast.literal) {
        cast.name = fmt::format("CAST({} AS {})", cast.name, TypeText(cast.type));
      }
      return cast;
    }
    case Kind::kField:
      return FieldOf(Value(expr.args[0], scope), expr.text);
    case Kind::kStar:
      Invalid("* stands only in a SELECT list, count(*) and struct(*)");
    case Kind::kLambda:
      Invalid("a lambda is only an argument of transform, filter and the like");
    default:
      return Subquery(expr, scope);
  }
}

// The longest qualifier wins, and what is left after the column is its fields.
std::optional<Term> Translator::FindColumn(const Path& path, const Scope& scope) const {
  for (size_t qualifiers = path.size(); qualifiers-- > 0;) {
    const Term* found = nullptr;
    const std::string wanted = catalog::FoldName(path[qualifiers]);
    for (const Column& column : scope.columns) {
      if (column.folded.empty()) column.folded = catalog::FoldName(column.value.name);
      if (column.folded != wanted || (column.hidden && qualifiers == 0) ||
          !Qualifies(path, qualifiers, column.qualifier)) {
        continue;
      }
      if (found != nullptr && found->sql != column.value.sql) {
        throw Error(ErrorCode::kInvalidArgument, "{} is ambiguous", fmt::join(path, "."))
            .WithHint("put its table's name or alias before it");
      }
      found = &column.value;
    }
    if (found == nullptr) continue;
    if (found->varies) {
      throw Error(ErrorCode::kUnsupported, "{} is random, so it cannot be used again here",
                  found->name)
          .WithHint("compute it in a subquery");
    }
    Term term = shared_.Copy(*found);
    for (size_t i = qualifiers + 1; i < path.size(); ++i) term = FieldOf(term, path[i]);
    term.name = path.back();
    return term;
  }
  return std::nullopt;
}

Term Translator::Name(const Path& path, const Scope& scope) {
  bool outside = false;
  for (const Scope* each = &scope; each != nullptr; each = each->outer) {
    outside = outside || each->ends_subquery;
    auto term = each->is_output && in_aggregate_ ? std::nullopt : FindColumn(path, *each);
    if (!term) continue;
    // Written out in a subquery, count(*) would count that subquery's rows.
    if (outside && (term->aggregated || term->windowed)) {
      Invalid("a subquery cannot use {}, which is an aggregate or a window: select it first",
              term->name);
    }
    // A subquery's condition on an outer column removes none of the outer rows.
    if (each != &scope) term->origin.reset();
    return *std::move(term);
  }
  if (auto term = names_.Call(path, {}, /*bare=*/true)) return *std::move(term);
  NoSuchColumn(path, scope);
}

Terms Translator::Star(const Expr& star, const Scope& scope) {
  Terms terms;
  for (const Column& column : scope.columns) {
    if (column.unstarred) continue;
    if (star.path.empty() ? !column.hidden
                          : Qualifies(star.path, star.path.size(), column.qualifier)) {
      terms.push_back(shared_.Copy(column.value));
    }
  }
  if (terms.empty() && star.path.empty()) Invalid("* needs a FROM clause");
  if (terms.empty()) {
    const Term whole = Name(star.path, scope);
    if (whole.type.kind != kStruct) Invalid("{} is no table or struct, so it has no *", whole.name);
    for (const Field& field : whole.type.fields)
      terms.push_back(shared_.Copy(FieldOf(whole, field.name)));
  }
  for (const Expr& left_out : star.args) {
    const std::string sql = left_out.path.size() > 1 ? Name(left_out.path, scope).sql : "";
    const auto is_it = [&](const Term& term) {
      return sql.empty() ? SameName(term.name, left_out.path[0]) : term.sql == sql;
    };
    if (std::erase_if(terms, is_it) == 0) NoSuchColumn(left_out.path, scope);
  }
  return terms;
}

// Its parameters are named by its depth, so that a GROUP BY key is the same text wherever it
// stands.
Term Translator::Lambda(const Expr& lambda, const Type& over, const Scope& scope) {
  const Nesting nesting(shared_.lambda_depth);
  const std::string item = fmt::format("__x{}", shared_.lambda_depth);
  std::string head = "lambda " + item;
  Terms values;
  if (over.kind == kMap && lambda.path.size() == 2) {
    values = {{"struct_extract(" + item + ", 'key')", over.fields[0].type},
              {"struct_extract(" + item + ", 'value')", over.fields[1].type}};
  } else if (over.kind == kList && lambda.path.size() <= 2) {
    values = {{item, over.fields[0].type}, {"CAST(" + item + "_at - 1 AS INTEGER)", {kInt}}};
    if (lambda.path.size() == 2) head += ", " + item + "_at";
  } else {
    Invalid("a lambda takes an array's element and perhaps its index, or a map's key and value");
  }
  Scope inner{.outer = &scope};
  for (size_t i = 0; i < lambda.path.size(); ++i) {
    values[i].name = lambda.path[i];
    inner.columns.push_back({.value = values[i]});
  }
  const Term body = Value(lambda.args[0], inner);
  Term term = Compose(head + ": " + body.sql, body.type, {body});
  term.literal = "";  // no value, so Fill leaves it in its place
  term.name = "lambdafunction";
  return term;
}

Terms Translator::StructArguments(const Expr& call, const Scope& scope) {
  Terms args;
  const auto add = [&](std::string name, Term value) {
    if (args.size() == 2 * kMaxColumns) Invalid("a struct has at most {} fields", kMaxColumns);
    args.push_back(StringLiteral(std::move(name)));
    args.push_back(std::move(value));
  };
  for (const Expr& arg : call.args) {
    if (arg.kind == Kind::kStar) {
      for (const Term& column : Star(arg, scope)) add(column.name, column);
    } else if (arg.kind == Kind::kCall && arg.path[0] == "as" && !arg.clauses) {
      add(arg.args[1].text, Value(arg.args[0], scope));
    } else {
      const Term value = Value(arg, scope);
      const bool named = call.clauses && (arg.kind == Kind::kName || arg.kind == Kind::kField);
      add(named ? value.name : fmt::format("col{}", (args.size() / 2) + 1), value);
    }
  }
  return args;
}

Terms Translator::Arguments(const std::string& function, const Expr& call, const Scope& scope) {
  const std::vector<Expr>& args = call.args;
  if (function == "count" && args.size() == 1 && args[0].kind == Kind::kStar) {
    const bool rows = args[0].path.empty() && args[0].args.empty() && !call.clauses->distinct;
    return rows ? Terms{IntLiteral(1)} : Star(args[0], scope);
  }
  if (IsOneOf({Token::Kind::kWord, function}, kTakeLambdas)) {
    if (args.size() != 2 || args[1].kind != Kind::kLambda)
      Invalid("{} takes a value and a lambda", function);
    const Term whole = Value(args[0], scope);
    return {whole, Lambda(args[1], whole.type, scope)};
  }
  return Values(args, scope);
}

Term Translator::Called(const Expr& expr, const Scope& scope) {
  static const CallClauses kNone;
  const CallClauses& clauses = expr.clauses ? *expr.clauses : kNone;
  Call call{.name = expr.path.size() == 1 ? AsciiLower(expr.path[0]) : "",
            .distinct = clauses.distinct,
            .ignore_nulls = clauses.ignore_nulls,
            .evaluate = Evaluator()};
  const bool is_struct = call.name == "struct";
  if (is_struct) call.name = "named_struct";
  if (!IsBuiltIn(call.name) || (call.name == "unix_timestamp" && expr.args.empty())) {
    Term term = names_.Call(expr.path, Values(expr.args, scope), /*bare=*/false).value_or(Term());
    if (clauses.distinct || clauses.filter || clauses.over)
      Invalid("{} is no aggregate", expr.path.back());
    return shared_.Copy(term);
  }
  if (clauses.over) call.over = Over(*clauses.over, scope);
  const bool was_in_aggregate = in_aggregate_;
  in_aggregate_ = in_aggregate_ || (IsAggregate(call.name) && !clauses.over);
  call.args = is_struct ? StructArguments(expr, scope) : Arguments(call.name, expr, scope);
  if (clauses.filter) call.filter = Condition(*clauses.filter, scope, "FILTER");
  Terms keys;
  const bool by_rank = call.name == "percentile_cont" || call.name == "percentile_disc";
  if (by_rank) {
    if (clauses.within_group.size() != 1) Invalid("{} needs WITHIN GROUP (ORDER BY x)", call.name);
    call.args.push_back(Value(clauses.within_group[0].value, scope));
    call.args.push_back(IntLiteral(clauses.within_group[0].descending ? -1 : 1));
  }
  for (const SortKey& key : clauses.within_group | std::views::drop(by_rank ? 1 : 0))
    keys.push_back(Sorted(Value(key.value, scope), key));
  if (!keys.empty()) call.order = Compose(JoinSql(keys), {}, keys);
  in_aggregate_ = was_in_aggregate;
  if (call.name == "[]" && call.args.size() == 2 && call.args[0].type.kind == kStruct) {
    return FieldOf(call.args[0], call.Constant(1));
  }
  Term term = Apply(std::move(call));
  shared_.varies = shared_.varies || term.varies;
  return term;
}

// DuckDB would take a bare constant for a column's place.
Term Translator::AsKey(Term value) {
  if (value.constant) value.sql = fmt::format("coalesce({})", Exactly(value).sql + ", NULL");
  return value;
}

Term Translator::Sorted(Term value, const SortKey& key) {
  value = OrderKey(std::move(value));
  value.sql += key.descending ? " DESC" : " ASC";
  value.sql += key.nulls_first ? " NULLS FIRST" : " NULLS LAST";
  return value;
}

Term Translator::Over(const Window& window, const Scope& scope) {
  if (!window.name.empty()) {
    const Nesting nesting(shared_.depth, kMaxTranslationDepth);
    for (size_t i = 0; select_ != nullptr && i < select_->windows.size(); ++i) {
      const auto& [name, definition] = select_->windows[i];
      if (SameName(name, window.name)) return Over(definition, scope);
    }
    Invalid("there is no window {}", window.name);
  }
  Terms parts = Values(window.partition_by, scope);
  std::string sql = parts.empty() ? "" : "PARTITION BY " + JoinSql(parts);
  for (const SortKey& key : window.order_by) {
    sql += &key == window.order_by.data() ? " ORDER BY " : ", ";
    sql += parts.emplace_back(Sorted(AsKey(Value(key.value, scope)), key)).sql;
  }
  const auto bound = [&](const FrameBound& end) {
    return (end.offset ? Value(*end.offset, {}).sql + ' ' : "") + end.words;
  };
  if (!window.frame.empty()) {
    sql += fmt::format(" {} BETWEEN {} AND {}", window.frame, bound(window.from), bound(window.to));
  }
  return Compose(std::move(sql), {}, parts);
}

// For several columns, DuckDB gives NULL if any row has one, even where another column differs.
Term Translator::InRows(const Terms& left, const Relation& rows, bool null_is_false) {
  if (left.size() == 1 || null_is_false) {
    return Compose(fmt::format("(({}) IN ({}))", JoinSql(left), rows.sql), {kBoolean}, left);
  }
  const auto values = [](const Rows& side) {
    Terms terms;
    for (const Column& column : side.columns) terms.push_back(column.value);
    return terms;
  };
  const auto any_null = [](const Terms& side) {
    return '(' + JoinSql(side, " IS NULL OR ") + " IS NULL)";
  };
  const Rows from = Aliased(rows);
  const Terms right = values(from);
  const auto equals = [&](const Terms& side) {
    Terms tests;
    for (size_t i = 0; i < side.size(); ++i)
      tests.push_back(FillInPlace("$0 = $1", {kBoolean}, {side[i], right[i]}));
    return JoinSql(tests, " AND ");
  };
  // One side at a time, so that only rows with a NULL are compared with all the rest.
  const Rows open =
      Aliased({fmt::format("SELECT {} WHERE {}", JoinSql(left), any_null(left)), left});
  return Compose(
      fmt::format(
          "(CASE WHEN EXISTS (SELECT 1 FROM {0} WHERE {1}) THEN true "
          "WHEN EXISTS (SELECT 1 FROM {0} WHERE {2} AND coalesce({1}, true)) "
          "OR EXISTS (SELECT 1 FROM {0}, {3} WHERE coalesce({4}, true)) THEN NULL ELSE false END)",
          from.sql, equals(left), any_null(right), open.sql, equals(values(open))),
      {kBoolean}, left);
}

Term Translator::Subquery(const Expr& expr, const Scope& scope) {
  const Scope around{.outer = &scope, .ends_subquery = true};
  const size_t streams = shared_.streams;
  Relation rows = Query(*expr.query, &around);
  if (shared_.streams > streams) RefuseOnStream("a subquery around it");
  if (expr.kind == Kind::kExists) return {"(EXISTS (" + rows.sql + "))", {kBoolean}, "exists()"};
  Terms left;
  if (expr.kind == Kind::kInQuery) {
    const Expr& value = expr.args[0];
    const bool is_list = value.kind == Kind::kCall && value.path[0] == "struct" && !value.clauses;
    left = Values(is_list ? value.args : expr.args, scope);
  }
  if (rows.columns.size() != std::max<size_t>(left.size(), 1)) {
    Invalid("this subquery has {} columns, and should have {}", rows.columns.size(),
            std::max<size_t>(left.size(), 1));
  }
  if (left.empty()) return {'(' + rows.sql + ')', rows.columns[0].type, "scalarsubquery()"};
  rows = Reshaped(rows, [&](Terms right) {
    for (size_t i = 0; i < right.size(); ++i) {
      Terms pair{left[i], right[i]};
      Unify(pair, "the two sides of IN");
      left[i] = pair[0];
      right[i] = pair[1];
    }
    return right;
  });
  Term term = InRows(left, rows, condition_ != nullptr && IsConjunct(expr, *condition_));
  term.constant = false;
  term.name = "in()";
  return term;
}

Term Translator::Condition(const Expr& expr, const Scope& scope, std::string_view clause) {
  const Expr* const enclosing = std::exchange(condition_, &expr);
  Term term = Value(expr, scope);
  condition_ = enclosing;
  if (term.type.kind != kBoolean && !IsVoid(term.type)) {
    Invalid("{} takes a condition, and not {}", clause, TypeText(term.type));
  }
  return Cast(std::move(term), Type{kBoolean});
}

std::string Translator::Constant(const Expr& expr, const Type& type, std::string_view clause) {
  return Call{
      .name = std::string(clause), .args = {Cast(Value(expr, {}), type)}, .evaluate = Evaluator()}
      .Constant(0);
}

}  // namespace tarn::query
