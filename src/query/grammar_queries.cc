// SELECT and its clauses.
#include "query/grammar.h"

namespace tarn::query {
namespace {

// Without AS, none of these is an alias.
constexpr std::string_view kClauseWords =
    "FROM|WHERE|GROUP|HAVING|WINDOW|QUALIFY|ORDER|SORT|CLUSTER|DISTRIBUTE|LIMIT|OFFSET|UNION|"
    "INTERSECT|EXCEPT|MINUS|JOIN|INNER|CROSS|LEFT|RIGHT|FULL|SEMI|ANTI|NATURAL|LATERAL|ON|USING|"
    "PIVOT|UNPIVOT|TABLESAMPLE|WHEN|SELECT|INTO";

[[noreturn]] void Refuse(std::string_view what, std::string hint) {
  throw Error(ErrorCode::kUnsupported, "{} is not supported", what).WithHint(std::move(hint));
}

From JoinOf(From left, From right) {
  From join{.kind = From::Kind::kJoin};
  join.sides.push_back(std::move(left));
  join.sides.push_back(std::move(right));
  return join;
}

template <typename Tree>
Tree ParseAll(std::string_view text, const StringMap& parameters, Tree (*parse)(Cursor&)) {
  Cursor cursor({.text = text}, parameters);
  Tree tree = parse(cursor);
  if (!cursor.AtEnd()) cursor.Fail();
  return tree;
}

}  // namespace

Select AllOf(From from) {
  Select select{.from = std::move(from)};
  select.items.push_back({.value = {.kind = Expr::Kind::kStar}});
  return select;
}

From Derived(Select query) {
  return {.kind = From::Kind::kQuery, .query = std::make_shared<Select>(std::move(query))};
}

Select ParseSelect(Cursor& cursor) { return Grammar(cursor).Query(); }
Expr ParseExpr(Cursor& cursor) { return Grammar(cursor).Expression(); }

Select ParseSelect(std::string_view text, const StringMap& parameters) {
  return ParseAll<Select>(text, parameters, ParseSelect);
}

Expr ParseExpr(std::string_view text, const StringMap& parameters) {
  return ParseAll<Expr>(text, parameters, ParseExpr);
}

// After an opening bracket: ((SELECT 1) UNION ...) holds a query, and ((SELECT 1) + 1) does not.
bool Grammar::SeesQuery() const {
  size_t open = 0;
  while (open < kMaxNesting && Is(in_.Peek(open), "(")) ++open;
  const Token& first = in_.Peek(open);
  const bool named =
      IsName(in_.Peek(open + 1)) && !IsOneOf(in_.Peek(open + 1), "IS|IN|AS|NOT|LIKE");
  if (!Is(first, "SELECT") && !(IsOneOf(first, "WITH|TABLE") && named) &&
      !(Is(first, "VALUES") && !IsOneOf(in_.Peek(open + 1), ")|,|."))) {
    return false;
  }
  for (size_t at = open, depth = open; open > 0 && in_.Peek(at).kind != Token::Kind::kEnd; ++at) {
    if (Is(in_.Peek(at), "(")) ++depth;
    if (!Is(in_.Peek(at), ")") || --depth >= open) continue;
    --open;
    if (!IsOneOf(in_.Peek(at + 1), ")|UNION|INTERSECT|EXCEPT|MINUS|ORDER|LIMIT")) return false;
  }
  return true;
}

Select Grammar::Query() {
  const Nesting nesting(depth_);
  std::vector<CommonTable> with;
  if (in_.Accept("WITH")) {
    if (in_.SeesUnlisted("RECURSIVE") && !Is(in_.Peek(1), "AS")) {
      Refuse("WITH RECURSIVE", "join the table to itself once for each level");
    }
    while (with.empty() || in_.Accept(",")) {
      CommonTable& table = with.emplace_back(in_.Name());
      if (in_.Sees("(")) table.column_names = Names();
      in_.Expect("AS (");
      table.query = std::make_shared<Select>(Query());
      in_.Expect(")");
    }
  }
  Select select = SetChain(/*intersect=*/false);
  const bool ordered = in_.SeesUnlisted("ORDER|SORT|CLUSTER|DISTRIBUTE|LIMIT|OFFSET");
  if (with.empty() && !ordered) return select;
  // One that was in brackets may have clauses of its own.
  if (!select.with.empty() || select.limit || select.offset ||
      select.kind != Select::Kind::kPlain) {
    select = AllOf(Derived(std::move(select)));
  }
  select.with = std::move(with);
  Ordering(select);
  return select;
}

void Grammar::Ordering(Select& select) {
  if (in_.Accept("ORDER BY")) select.order_by = SortKeys();
  if (in_.SeesUnlisted("SORT|CLUSTER|DISTRIBUTE")) {
    Refuse("SORT BY, CLUSTER BY or DISTRIBUTE BY in a query", "use ORDER BY");
  }
  if (in_.Accept("LIMIT") && !in_.AcceptUnlisted("ALL")) select.limit = Expression();
  if (in_.AcceptUnlisted("OFFSET")) select.offset = Expression();
}

// INTERSECT binds more tightly than the rest.
Select Grammar::SetChain(bool intersect) {
  const auto operand = [&] { return intersect ? QueryPrimary() : SetChain(/*intersect=*/true); };
  Select left = operand();
  int wrapped = 0;
  while (in_.SeesUnlisted(intersect ? "INTERSECT" : "UNION|EXCEPT|MINUS")) {
    const bool is_union = Is(in_.Take(), "UNION");
    std::string name = intersect ? "INTERSECT" : is_union ? "UNION" : "EXCEPT";
    if (!in_.AcceptUnlisted("DISTINCT") && in_.Accept("ALL")) name += " ALL";
    if (wrapped == 0 || left.set_operator != name) {
      Nesting::Check(depth_ + ++wrapped);
      Select set{.kind = Select::Kind::kSet, .set_operator = std::move(name)};
      set.operands.push_back(std::move(left));
      left = std::move(set);
    }
    left.operands.push_back(operand());
  }
  return left;
}

Select Grammar::QueryPrimary() {
  if (in_.Accept("SELECT")) return Plain();
  if (in_.Accept("VALUES")) {
    From values = Derived(Values());
    Alias(values);
    return AllOf(std::move(values));
  }
  if (in_.AcceptUnlisted("TABLE")) return AllOf({.table = in_.TableName()});
  if (in_.AcceptUnlisted("FROM")) return AllOf(FromClause());
  in_.Expect("(");
  Select inner = Query();
  in_.Expect(")");
  return inner;
}

Select Grammar::Values() {
  Select select{.kind = Select::Kind::kValues};
  while (select.rows.empty() || in_.Accept(",")) {
    Expr row = Expression();
    // A call has clauses, and a bracketed list has none.
    const bool is_list = row.kind == Expr::Kind::kCall && row.path[0] == "struct" && !row.clauses;
    select.rows.push_back(is_list ? std::move(row.args) : ExprList(std::move(row)));
  }
  return select;
}

Select Grammar::Plain() {
  Select select;
  select.distinct = !in_.AcceptUnlisted("ALL") && in_.AcceptUnlisted("DISTINCT");
  while (select.items.empty() || in_.Accept(",")) select.items.push_back(Item());
  if (in_.Accept("FROM")) select.from = FromClause();
  if (in_.Accept("WHERE")) select.where = Expression();
  if (in_.Accept("GROUP BY")) GroupBy(select);
  if (in_.AcceptUnlisted("HAVING")) select.having = Expression();
  while (in_.AcceptUnlisted(select.windows.empty() ? "WINDOW" : ",")) {
    std::string name = in_.Name("a window's name");
    in_.Expect("AS");
    select.windows.emplace_back(std::move(name), WindowSpecification());
  }
  if (in_.AcceptUnlisted("QUALIFY")) select.qualify = Expression();
  return select;
}

SelectItem Grammar::Item() {
  SelectItem item{.value = Expression()};
  if (Is(in_.Peek(1), "(") && in_.AcceptUnlisted("AS")) {
    item.names = Names();
  } else if (auto name = AcceptAlias()) {
    item.names.push_back(*std::move(name));
  }
  return item;
}

void Grammar::GroupBy(Select& select) {
  select.group_by_all = in_.AcceptUnlisted("ALL");
  if (select.group_by_all) return;
  while (select.group_by.empty() || in_.Accept(",")) {
    Grouping& grouping = select.group_by.emplace_back();
    for (const char* form : {"ROLLUP", "CUBE", "GROUPING SETS"}) {
      if (in_.SeesUnlisted("ROLLUP|CUBE|GROUPING") && in_.Accept(fmt::format("{} (", form))) {
        grouping = {form, GroupingSets()};
      }
    }
    if (grouping.form.empty()) grouping.sets.push_back(ExprList(Expression()));
  }
  if (!IsOneOf(in_.Peek(1), "ROLLUP|CUBE") || !in_.AcceptUnlisted("WITH")) return;
  Grouping all{.form = Is(in_.Take(), "CUBE") ? "CUBE" : "ROLLUP"};
  for (Grouping& key : select.group_by) {
    if (!key.form.empty()) in_.Reject("this follows plain keys only");
    all.sets.push_back(std::move(key.sets.front()));
  }
  select.group_by = {std::move(all)};
}

std::vector<std::vector<Expr>> Grammar::GroupingSets() {
  std::vector<std::vector<Expr>> sets;
  while (sets.empty() || in_.Accept(",")) {
    std::vector<Expr>& set = sets.emplace_back();
    if (!in_.Accept("(")) {
      set.push_back(Expression());
    } else if (!in_.Accept(")")) {
      set = Expressions();
      in_.Expect(")");
    }
  }
  in_.Expect(")");
  return sets;
}

From Grammar::FromClause() {
  int joins = 0;
  From from = Relation();
  while (true) {
    if (in_.SeesUnlisted("LATERAL") && in_.Accept("LATERAL VIEW")) {
      from = JoinOf(std::move(from), LateralView());
    } else if (in_.Accept(",")) {
      from = JoinOf(std::move(from), Relation());
    } else if (in_.SeesUnlisted("PIVOT|UNPIVOT")) {
      from = Is(in_.Take(), "PIVOT") ? Pivot(std::move(from)) : Unpivot(std::move(from));
      Alias(from);
    } else if (!Join(from)) {
      break;
    }
    Nesting::Check(depth_ + ++joins);
  }
  return from;
}

bool Grammar::Join(From& left) {
  if (!in_.SeesUnlisted("JOIN|INNER|CROSS|LEFT|RIGHT|FULL|SEMI|ANTI|NATURAL")) return false;
  const bool natural = in_.AcceptUnlisted("NATURAL");
  JoinKind kind = JoinKind::kInner;
  if (!in_.Accept("INNER|CROSS")) {
    using enum JoinKind;
    kind = in_.Accept("LEFT")    ? kLeft
           : in_.Accept("RIGHT") ? kRight
           : in_.Accept("FULL")  ? kFull
                                 : kind;
    if (kind == kInner || kind == kLeft) {
      kind = in_.Accept("SEMI") ? kSemi : in_.Accept("ANTI") ? kAnti : kind;
    }
    in_.Accept("OUTER");
  }
  in_.Expect("JOIN");
  left = JoinOf(std::move(left), Relation());
  left.join = kind;
  left.natural = natural;
  if (natural) return true;
  if (in_.Accept("ON")) {
    left.on = Expression();
  } else if (in_.Accept("USING")) {
    left.using_names = Names();
  }
  return true;
}

From Grammar::LateralView() {
  From view{.kind = From::Kind::kFunction, .lateral = true, .outer = in_.Accept("OUTER")};
  view.function = Primary();
  if (view.function.kind != Expr::Kind::kCall) in_.Reject("expected a call, such as explode(a)");
  if (!in_.SeesUnlisted("AS")) view.alias = in_.Name("an alias");
  if (auto name = AcceptAlias()) view.column_names.push_back(*std::move(name));
  while (!view.column_names.empty() && in_.Accept(",")) view.column_names.push_back(in_.Name());
  return view;
}

From Grammar::Relation() {
  const Nesting nesting(depth_);
  const bool lateral = !Is(in_.Peek(1), ".") && in_.AcceptUnlisted("LATERAL");
  From from;
  if (in_.Accept("(")) {
    from = SeesQuery() ? Derived(Query()) : FromClause();
    in_.Expect(")");
    if (from.kind == From::Kind::kJoin && !in_.SeesUnlisted("AS")) return from;
    if (from.kind == From::Kind::kJoin) from = Derived(AllOf(std::move(from)));
  } else if (in_.SeesUnlisted("VALUES") && SeesQuery()) {
    in_.Take();
    from = Derived(Values());
  } else if (SeesStream()) {
    from = Stream();
  } else {
    from.table = in_.TableName();
    if (in_.AcceptUnlisted("(")) {
      from = {.kind = From::Kind::kFunction, .function = Call(from.table)};
      if (from.function.kind != Expr::Kind::kCall) in_.Reject("this is not a table function");
    } else {
      TimeTravel(from);
    }
  }
  if (in_.AcceptUnlisted("TABLESAMPLE")) from = Sample(std::move(from));
  from.lateral = lateral;
  Alias(from);
  return from;
}

// A table may itself be called stream.
bool Grammar::SeesStream() const {
  const Token& next = in_.Peek(1);
  return in_.SeesUnlisted("STREAM") &&
         (Is(next, "(") || (IsName(next) && !IsOneOf(next, kClauseWords) &&
                            !IsOneOf(next, "AS|FOR|VERSION|TIMESTAMP")));
}

From Grammar::Stream() {
  in_.Take();
  const bool bracketed = in_.AcceptUnlisted("(");
  From from{.table = in_.TableName()};
  if (in_.AcceptUnlisted("(")) {
    if (from.table.size() != 1 || AsciiLower(from.table[0]) != "read_files") {
      Refuse("a STREAM of this function", "stream from a table, or from read_files");
    }
    from = {.kind = From::Kind::kFunction, .function = Call(from.table)};
  }
  if (bracketed) in_.Expect(")");
  from.stream = true;
  if (from.kind == From::Kind::kTable && in_.Accept("WITH (")) {
    const Token& option = in_.Peek();
    const std::string name = option.kind == Token::Kind::kEnd ? "" : AsciiLower(in_.Take().text);
    if (name != "skipchangecommits" && name != "propagatedeletes") {
      in_.Reject("expected skipChangeCommits or propagateDeletes");
    }
    in_.Accept("=");
    const std::string value = in_.Sees(")") ? "true" : AsciiLower(in_.Take().text);
    if (value != "true" && value != "false") in_.Reject("expected true or false");
    if (value == "true") from.on_change = name[0] == 's' ? OnChange::kSkip : OnChange::kPropagate;
    in_.Expect(")");
  }
  return from;
}

void Grammar::TimeTravel(From& table) {
  if (in_.AcceptUnlisted("@")) {
    const std::string word = in_.Name("a version, such as v12");
    if ((word[0] == 'v' || word[0] == 'V') && ParseInteger<uint64_t>(word.substr(1))) {
      table.version = LiteralOf(word.substr(1), {TypeKind::kString});
    } else if (word.size() == 17 && ParseInteger(word)) {
      const auto part = [&](size_t at, size_t size = 2) { return word.substr(at, size); };
      table.timestamp = LiteralOf(fmt::format("{}-{}-{} {}:{}:{}.{}", part(0, 4), part(4), part(6),
                                              part(8), part(10), part(12), part(14, 3)),
                                  {TypeKind::kString});
    } else {
      in_.Reject("expected a version, such as v12, or a time, as yyyyMMddHHmmssSSS");
    }
    return;
  }
  const size_t mark = in_.Mark();
  in_.AcceptUnlisted("FOR");
  if (!in_.SeesUnlisted("VERSION|SYSTEM_VERSION|TIMESTAMP|SYSTEM_TIME") || !Is(in_.Peek(2), "OF")) {
    return in_.Rewind(mark);
  }
  const bool by_version = IsOneOf(in_.Take(), "VERSION|SYSTEM_VERSION");
  in_.Expect("AS OF");
  (by_version ? table.version : table.timestamp) = Binary();
}

void Grammar::Alias(From& relation) {
  auto alias = AcceptAlias();
  if (!alias) return;
  relation.alias = *std::move(alias);
  if (in_.SeesUnlisted("(")) relation.column_names = Names();
}

std::optional<std::string> Grammar::AcceptAlias() {
  if (in_.AcceptUnlisted("AS")) return in_.Name("an alias");
  if (!IsName(in_.Peek()) || in_.SeesUnlisted(kClauseWords) || SeesNumber()) return std::nullopt;
  return in_.Name();
}

std::vector<std::string> Grammar::Names() {
  std::vector<std::string> names;
  in_.Expect("(");
  while (names.empty() || in_.Accept(",")) names.push_back(in_.Name("a column's name"));
  in_.Expect(")");
  return names;
}

}  // namespace tarn::query
