// Operators, from the loosest to the tightest. Each becomes a call of the function of its name.
#include <algorithm>
#include <array>

#include "query/grammar.h"

namespace tarn::query {
namespace {

struct Operator {
  std::string_view symbols;
  int level;
  std::string_view name;  // where that differs
};

// One that starts another comes after it.
constexpr auto kOperators = std::to_array<Operator>({
    {"<=>", 0},
    {"<<", 4},
    {">>>", 4},
    {">>", 4},
    {"<>", 0, "!="},
    {"!=", 0},
    {"<=", 0},
    {">=", 0},
    {"==", 0, "="},
    {"=", 0},
    {"<", 0},
    {">", 0},
    {"||", 5, "concat"},
    {"|", 1},
    {"^", 2},
    {"&", 3},
    {"+", 5},
    {"-", 5},
    {"*", 6},
    {"/", 6},
    {"%", 6},
    {"div", 6},
});

Expr Not(Expr value) { return CallOf("not", ExprList(std::move(value))); }

}  // namespace

void Nesting::Check(int depth, int limit) {
  if (depth <= limit) return;
  throw Error(ErrorCode::kLimitExceeded, "a query nests at most {} deep", limit)
      .WithHint("each bracket, operator, call, join and subquery counts");
}

Expr CallOf(std::string name, std::vector<Expr> args) {
  Expr call{.kind = Expr::Kind::kCall, .path = {std::move(name)}, .args = std::move(args)};
  for (const Expr& arg : call.args) call.depth = std::max(call.depth, arg.depth + 1);
  Nesting::Check(call.depth);
  return call;
}

Expr CastOf(Expr value, DataType type) {
  Expr cast = CallOf("", ExprList(std::move(value)));
  cast.kind = Expr::Kind::kCast;
  cast.type = std::move(type);
  return cast;
}

Expr Grammar::Expression() {
  const Nesting nesting(depth_);
  return Chain("or", &Grammar::Conjunction);
}

Expr Grammar::Conjunction() { return Chain("and", &Grammar::Negation); }

// One call of all the operands, so that a long chain is not a deep tree.
Expr Grammar::Chain(std::string_view word, Expr (Grammar::*operand)()) {
  Expr first = (this->*operand)();
  if (!Is(in_.Peek(), word)) return first;
  std::vector<Expr> operands = ExprList(std::move(first));
  while (in_.AcceptUnlisted(word)) operands.push_back((this->*operand)());
  return CallOf(std::string(word), std::move(operands));
}

Expr Grammar::Negation() {
  if (!in_.AcceptUnlisted("NOT|!")) return Predicated();
  const Nesting nesting(depth_);
  return Not(Negation());
}

Expr Grammar::Predicated() {
  Expr value = Binary();
  if (in_.AcceptUnlisted("IS")) return IsTest(std::move(value));
  const size_t mark = in_.Mark();
  const bool negated = in_.AcceptUnlisted("NOT");
  if (auto test = Membership(value)) return negated ? Not(*std::move(test)) : *std::move(test);
  in_.Rewind(mark);  // as for DEFAULT 0 NOT NULL
  return value;
}

std::optional<Expr> Grammar::Membership(Expr& value) {
  if (in_.AcceptUnlisted("BETWEEN")) {
    Expr low = Binary();
    in_.Expect("AND");
    return CallOf("between", ExprList(std::move(value), std::move(low), Binary()));
  }
  if (Is(in_.Peek(1), "(") && in_.AcceptUnlisted("IN")) return InTest(std::move(value));
  if (in_.AcceptUnlisted("RLIKE|REGEXP")) {
    return CallOf("rlike", ExprList(std::move(value), Binary()));
  }
  if (in_.SeesUnlisted("LIKE|ILIKE"))
    return LikeTest(AsciiLower(in_.Take().text), std::move(value));
  return std::nullopt;
}

Expr Grammar::IsTest(Expr value) {
  const bool negated = in_.Accept("NOT");
  Expr test;
  if (in_.Accept("NULL|UNKNOWN")) {
    test = CallOf("isnull", ExprList(std::move(value)));
  } else if (in_.Accept("DISTINCT FROM")) {
    test = Not(CallOf("<=>", ExprList(std::move(value), Binary())));
  } else {
    if (!in_.Sees("TRUE") && !in_.Sees("FALSE")) in_.Fail();
    test = CallOf("<=>", ExprList(std::move(value), Primary()));
  }
  return negated ? Not(std::move(test)) : std::move(test);
}

Expr Grammar::InTest(Expr value) {
  in_.Expect("(");
  std::vector<Expr> args = ExprList(std::move(value));
  std::shared_ptr<const Select> query;
  if (SeesQuery()) {
    query = std::make_shared<Select>(Query());
  } else {
    for (Expr& item : Expressions()) args.push_back(std::move(item));
  }
  in_.Expect(")");
  Expr test = CallOf("in", std::move(args));
  if (query) test.kind = Expr::Kind::kInQuery;
  test.query = std::move(query);
  return test;
}

Expr Grammar::LikeTest(const std::string& name, Expr value) {
  if (in_.SeesUnlisted("ANY|SOME|ALL") && Is(in_.Peek(1), "(")) {
    const bool all = Is(in_.Take(), "ALL");
    in_.Expect("(");
    std::vector<Expr> args = ExprList(std::move(value), CallOf("array", Expressions()));
    in_.Expect(")");
    return CallOf(name + (all ? " all" : " any"), std::move(args));
  }
  std::vector<Expr> args = ExprList(std::move(value), Binary());
  if (in_.AcceptUnlisted("ESCAPE")) {
    args.push_back(LiteralOf(in_.String(), {TypeKind::kString}));
  }
  return CallOf(name, std::move(args));
}

bool Grammar::SeesOperator(std::string_view symbols) const {
  if (in_.Peek().kind == Token::Kind::kSymbol) return in_.Rest().starts_with(symbols);
  return symbols == "div" && Is(in_.Peek(), symbols);
}

Expr Grammar::Binary(int level) {
  Expr left = Unary();
  while (true) {
    const auto* const found = std::ranges::find_if(
        kOperators, [this](const Operator& each) { return SeesOperator(each.symbols); });
    if (found == kOperators.end() || found->level < level) return left;
    const size_t end = in_.Peek().offset + found->symbols.size();
    while (in_.Peek().offset < end) in_.Take();
    left = CallOf(std::string(found->name.empty() ? found->symbols : found->name),
                  ExprList(std::move(left), Binary(found->level + 1)));
  }
}

Expr Grammar::Unary() {
  if (!in_.SeesUnlisted("-|+|~")) return Postfix();
  const Nesting nesting(depth_);
  const std::string sign = in_.Take().text;
  // So that the least INT is one.
  if (const size_t mark = in_.Mark(); sign == "-" && SeesNumber()) {
    Expr number = Number(sign);
    if (!in_.SeesUnlisted("::")) return number;
    in_.Rewind(mark);
  }
  return CallOf(sign == "-" ? "negative" : sign == "+" ? "positive" : sign, ExprList(Unary()));
}

Expr Grammar::Postfix() {
  Expr value = Primary();
  while (true) {
    if (in_.AcceptUnlisted("[")) {
      value = CallOf("[]", ExprList(std::move(value), Expression()));
      in_.Expect("]");
    } else if (in_.AcceptUnlisted(".")) {
      value = CallOf("", ExprList(std::move(value)));
      value.kind = Expr::Kind::kField;
      value.text = in_.Name("a field's name");
    } else if (in_.AcceptUnlisted("::")) {
      value = CastOf(std::move(value), ParseDataType(in_));
    } else if (in_.Peek().kind == Token::Kind::kParameter) {
      value = JsonPath(std::move(value));
    } else {
      return value;
    }
  }
}

// raw:store.fruit[0], whose first step the lexer takes for a parameter.
Expr Grammar::JsonPath(Expr value) {
  std::string path = "$." + in_.Take().text;
  while (true) {
    if (in_.AcceptUnlisted("[")) {
      path += fmt::format("[{}]", in_.Integer());
      in_.Expect("]");
    } else if (in_.Peek(1).kind == Token::Kind::kWord && in_.AcceptUnlisted(".")) {
      path += '.' + in_.Take().text;
    } else {
      return CallOf(":", ExprList(std::move(value), LiteralOf(path, {TypeKind::kString})));
    }
  }
}

}  // namespace tarn::query
