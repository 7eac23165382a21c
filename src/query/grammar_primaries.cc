// Names, calls, CASE and brackets.
#include "query/grammar.h"

namespace tarn::query {
namespace {

using Kind = Expr::Kind;

constexpr size_t kMaxNameParts = 32;

// No word is reserved, but one of these where a value should be is surely a mistake.
constexpr std::string_view kNeverColumns = "FROM|WHERE|SELECT|UNION|HAVING|THEN|WHEN|AND|AS";
constexpr std::string_view kTakeUnits =
    "timestampadd|timestampdiff|dateadd|datediff|date_add|date_diff";
constexpr std::string_view kUnits =
    "YEAR|QUARTER|MONTH|WEEK|DAY|DAYOFYEAR|HOUR|MINUTE|SECOND|MILLISECOND|MICROSECOND";

Expr Text(std::string text) { return LiteralOf(std::move(text), {TypeKind::kString}); }

}  // namespace

std::vector<Expr> Grammar::Expressions() {
  std::vector<Expr> list;
  while (list.empty() || in_.Accept(",")) list.push_back(Expression());
  return list;
}

std::vector<SortKey> Grammar::SortKeys() {
  std::vector<SortKey> keys;
  while (keys.empty() || in_.Accept(",")) {
    SortKey& key = keys.emplace_back(Expression());
    key.descending = !in_.AcceptUnlisted("ASC") && in_.AcceptUnlisted("DESC");
    key.nulls_first = !key.descending;
    if (!in_.AcceptUnlisted("NULLS")) continue;
    key.nulls_first = in_.Accept("FIRST");
    if (!key.nulls_first) in_.Expect("LAST");
  }
  return keys;
}

Expr Grammar::Primary() {
  if (auto literal = Literal()) return *std::move(literal);
  if (in_.Peek().kind == Token::Kind::kParameter) {
    return {.kind = Kind::kParameter, .text = in_.Take().text};
  }
  if (in_.AcceptUnlisted("(")) return Bracketed();
  if (in_.AcceptUnlisted("*")) return Star({});
  if (in_.AcceptUnlisted("CASE")) return Case();
  if (!IsName(in_.Peek()) || in_.SeesUnlisted(kNeverColumns)) in_.Want("an expression");
  return Named();
}

Expr Grammar::Bracketed() {
  Expr value;
  if (SeesQuery()) {
    value = {.kind = Kind::kScalar, .query = std::make_shared<Select>(Query())};
  } else {
    std::vector<Expr> items = Expressions();
    value = items.size() == 1 ? std::move(items.front()) : CallOf("struct", std::move(items));
  }
  in_.Expect(")");
  return value;
}

Expr Grammar::Named() {
  const bool identifier = in_.SeesUnlisted("IDENTIFIER") && Is(in_.Peek(1), "(");
  Path path = in_.DottedName(identifier ? kMaxNameParts : 1);
  while (path.size() < kMaxNameParts && in_.AcceptUnlisted(".")) {
    if (in_.AcceptUnlisted("*")) return Star(std::move(path));
    path.push_back(in_.Name());
  }
  if (in_.AcceptUnlisted("(")) return Call(std::move(path));
  return {.kind = Kind::kName, .path = std::move(path)};
}

Expr Grammar::Star(Path qualifier) {
  Expr star{.kind = Kind::kStar, .path = std::move(qualifier)};
  if (Is(in_.Peek(1), "(") && !IsOneOf(in_.Peek(2), "SELECT|(") && in_.AcceptUnlisted("EXCEPT")) {
    in_.Expect("(");
    while (star.args.empty() || in_.Accept(",")) {
      star.args.push_back({.kind = Kind::kName, .path = in_.DottedName(kMaxNameParts)});
    }
    in_.Expect(")");
  }
  return star;
}

// Its arguments are each condition and its value, then the value for the rest. The form that
// compares has what it compares before them.
Expr Grammar::Case() {
  std::vector<Expr> args;
  const bool compares = !in_.Sees("WHEN");
  if (compares) args.push_back(Expression());
  in_.Expect("WHEN");
  do {
    args.push_back(Expression());
    in_.Expect("THEN");
    args.push_back(Expression());
  } while (in_.Accept("WHEN"));
  args.push_back(in_.Accept("ELSE") ? Expression() : Expr());
  in_.Expect("END");
  return CallOf(compares ? "case of" : "case when", std::move(args));
}

Expr Grammar::Argument() {
  const size_t mark = in_.Mark();
  Path parameters;
  if (IsName(in_.Peek())) {
    parameters.push_back(in_.Take().text);
  } else if (in_.AcceptUnlisted("(")) {
    while (IsName(in_.Peek()) && IsOneOf(in_.Peek(1), ",|)")) {
      parameters.push_back(in_.Take().text);
      if (Is(in_.Take(), ")")) break;
    }
  }
  if (parameters.size() == 1 && SeesOperator("=>")) {
    in_.Expect("= >");
    return CallOf("=>", ExprList(Text(parameters[0]), Expression()));
  }
  if (parameters.empty() || !SeesOperator("->")) {
    in_.Rewind(mark);
    return Expression();
  }
  in_.Expect("- >");
  Expr lambda = CallOf("", ExprList(Expression()));
  lambda.kind = Kind::kLambda;
  lambda.path = std::move(parameters);
  return lambda;
}

// The calls that have words between their arguments. Returns false if this is none, perhaps having
// read the first arguments.
bool Grammar::KeywordArguments(const std::string& name, Expr& call) {
  std::vector<Expr>& args = call.args;
  if (name == "cast" || name == "try_cast") {
    Expr value = Expression();
    in_.Expect("AS");
    call = CastOf(std::move(value), ParseDataType(in_));
    call.text = name == "cast" ? "" : "try";
    return true;
  }
  if (name == "exists" && SeesQuery()) {
    call = {.kind = Kind::kExists, .query = std::make_shared<Select>(Query())};
    return true;
  }
  if (name == "extract" && Is(in_.Peek(1), "FROM")) {
    args.push_back(Text(in_.Name("a field, such as YEAR")));
    in_.Expect("FROM");
    args.push_back(Expression());
    return true;
  }
  if (name == "trim") {
    std::string function = "btrim";
    if (!Is(in_.Peek(1), ")") && in_.SeesUnlisted("BOTH|LEADING|TRAILING")) {
      const Token& side = in_.Take();
      if (!Is(side, "BOTH")) function = Is(side, "LEADING") ? "trim leading" : "trim trailing";
    }
    if (!in_.SeesUnlisted("FROM")) args.push_back(Expression());
    if (!in_.Accept("FROM")) return false;
    args.insert(args.begin(), Expression());
    call.path = {function};
    return true;
  }
  if (name == "position" || name == "substring" || name == "substr" || name == "overlay") {
    args.push_back(name == "position" ? Binary() : Expression());
    while (in_.AcceptUnlisted("IN|PLACING|FROM|FOR")) args.push_back(Expression());
    return args.size() > 1;
  }
  if (IsOneOf({Token::Kind::kWord, name}, kTakeUnits) && in_.SeesUnlisted(kUnits) &&
      Is(in_.Peek(1), ",")) {
    const std::string unit = in_.Take().text;
    in_.Expect(",");
    args = Expressions();
    const bool is_unit = args.size() == 2;  // or else a column of that name
    args.insert(args.begin(), is_unit ? Text(unit) : Expr{.kind = Kind::kName, .path = {unit}});
    if (is_unit) call.path = {name.ends_with("add") ? "timestampadd" : "timestampdiff"};
    return true;
  }
  return false;
}

// Its bracket has been taken.
Expr Grammar::Call(Path name) {
  const std::string word = name.size() == 1 ? AsciiLower(name.front()) : "";
  Expr call{.kind = Kind::kCall, .path = std::move(name)};
  auto clauses = std::make_shared<CallClauses>();
  if (!KeywordArguments(word, call)) {
    clauses->distinct = in_.AcceptUnlisted("DISTINCT");
    while (call.args.empty() ? !in_.SeesUnlisted(")") : in_.Accept(",")) {
      call.args.push_back(Argument());
      if (word == "struct" && in_.AcceptUnlisted("AS")) {
        call.args.back() = CallOf("as", ExprList(std::move(call.args.back()), Text(in_.Name())));
      }
    }
    clauses->ignore_nulls = in_.SeesUnlisted("IGNORE") && in_.Accept("IGNORE NULLS");
  }
  in_.Expect(")");
  if (call.kind != Kind::kCall) return call;
  ClausesAfterCall(*clauses);
  Expr whole = CallOf("", std::move(call.args));
  whole.path = std::move(call.path);
  whole.clauses = std::move(clauses);
  return whole;
}

void Grammar::ClausesAfterCall(CallClauses& clauses) {
  if (in_.SeesUnlisted("WITHIN") && in_.Accept("WITHIN GROUP ( ORDER BY")) {
    clauses.within_group = SortKeys();
    in_.Expect(")");
  }
  if (in_.SeesUnlisted("FILTER") && in_.Accept("FILTER ( WHERE")) {
    clauses.filter = Expression();
    in_.Expect(")");
  }
  if (Is(in_.Peek(1), "NULLS") && in_.SeesUnlisted("IGNORE|RESPECT")) {
    clauses.ignore_nulls = Is(in_.Take(), "IGNORE");
    in_.Take();
  }
  if (in_.AcceptUnlisted("OVER")) clauses.over = WindowSpecification();
}

Window Grammar::WindowSpecification() {
  if (!in_.Accept("(")) return {.name = in_.Name("a window's name")};
  Window window;
  if (in_.Accept("PARTITION|DISTRIBUTE BY")) window.partition_by = Expressions();
  if (in_.Accept("ORDER|SORT BY")) window.order_by = SortKeys();
  if (in_.Sees("ROWS") || in_.Sees("RANGE")) {
    window.frame = Is(in_.Take(), "ROWS") ? "ROWS" : "RANGE";
    const bool between = in_.Accept("BETWEEN");
    window.from = Bound();
    if (between) in_.Expect("AND");
    window.to = between ? Bound() : FrameBound{.words = "CURRENT ROW"};
  }
  in_.Expect(")");
  return window;
}

FrameBound Grammar::Bound() {
  for (const char* words : {"UNBOUNDED PRECEDING", "UNBOUNDED FOLLOWING", "CURRENT ROW"}) {
    if (in_.Accept(words)) return {.words = words};
  }
  FrameBound bound{.offset = Binary()};
  bound.words = in_.Sees("PRECEDING") ? "PRECEDING" : "FOLLOWING";
  in_.Expect(bound.words);
  return bound;
}

}  // namespace tarn::query
