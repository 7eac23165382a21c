// PIVOT, UNPIVOT and TABLESAMPLE, each of which becomes a subquery.
#include <algorithm>

#include "query/functions.h"
#include "query/grammar.h"

namespace tarn::query {
namespace {

using Kind = Expr::Kind;

constexpr size_t kMaxPivotBytes = 256 << 10;

Expr NameOf(Path path) { return {.kind = Kind::kName, .path = std::move(path)}; }
Expr Text(std::string text) { return LiteralOf(std::move(text), {TypeKind::kString}); }

// Has the star leave out each column that `value` uses.
void LeaveOut(const Expr& value, Expr& star) {
  for (const Expr& arg : value.args) LeaveOut(arg, star);
  if (value.clauses && value.clauses->filter) LeaveOut(*value.clauses->filter, star);
  const auto same = [&](const Expr& other) {
    return SameName(other.path.back(), value.path.back());
  };
  if (value.kind == Kind::kName && std::ranges::none_of(star.args, same))
    star.args.push_back(value);
}

Expr Filtered(Expr value, const Expr& condition) {
  if (value.kind != Kind::kCall || !value.clauses || !IsAggregate(AsciiLower(value.path[0]))) {
    for (Expr& arg : value.args) arg = Filtered(std::move(arg), condition);
    return value;
  }
  auto clauses = std::make_shared<CallClauses>(*value.clauses);
  clauses->filter =
      clauses->filter ? CallOf("and", ExprList(*clauses->filter, condition)) : condition;
  value.clauses = std::move(clauses);
  return value;
}

// A cell with no rows is NULL, even for a count. Only a list is empty.
Expr Cell(const Expr& aggregate, const Expr& condition) {
  Expr cell = Filtered(aggregate, condition);
  if (cell.kind == Kind::kCall &&
      IsOneOf({Token::Kind::kWord, cell.path[0]}, "collect_list|collect_set|array_agg")) {
    return cell;
  }
  return CallOf("if", ExprList(CallOf("bool_or", ExprList(condition)), std::move(cell), Expr()));
}

}  // namespace

From Grammar::Pivot(From rows) {
  const size_t start = in_.Mark();
  in_.Expect("(");
  std::vector<SelectItem> aggregates;
  while (aggregates.empty() || in_.Accept(",")) {
    const size_t mark = in_.Mark();
    SelectItem& item = aggregates.emplace_back(Expression());
    const std::string text(in_.TextSince(mark));
    item.names = {in_.Sees("FOR") ? text : AcceptAlias().value_or(text)};
  }
  in_.Expect("FOR");
  const Expr key = NameOf(in_.DottedName(2, "a column's name"));
  const size_t head = in_.TextSince(start).size();
  Select select = AllOf(std::move(rows));
  select.group_by_all = true;
  LeaveOut(key, select.items[0].value);
  for (const SelectItem& item : aggregates) LeaveOut(item.value, select.items[0].value);
  in_.Expect("IN (");
  while (select.items.size() == 1 || in_.Accept(",")) {
    const size_t mark = in_.Mark();
    const Expr value = Expression();
    const std::string text(in_.TextSince(mark));
    const Expr& plain = value.kind == Kind::kCast ? value.args[0] : value;
    const std::string shown = plain.kind != Kind::kLiteral ? text
                              : IsVoid(plain.type.type)    ? "null"
                                                           : plain.text;
    const std::string name = AcceptAlias().value_or(shown);
    // Each call in the aggregates gets a copy of the value.
    repeated_bytes_ += head * (1 + ((in_.Mark() - mark) / 8) + (text.size() / 256));
    if (repeated_bytes_ > kMaxPivotBytes) {
      throw Error(ErrorCode::kLimitExceeded, "PIVOT's aggregates, once for each value, are over {}",
                  FormatByteSize(kMaxPivotBytes));
    }
    const Expr condition = CallOf("<=>", ExprList(key, value));
    for (const SelectItem& item : aggregates) {
      select.items.push_back({Cell(item.value, condition),
                              {aggregates.size() == 1 ? name : name + '_' + item.names[0]}});
    }
  }
  in_.Expect(") )");
  return Derived(std::move(select));
}

From Grammar::Unpivot(From rows) {
  const bool keeps_nulls = in_.Accept("INCLUDE NULLS");
  if (!keeps_nulls) in_.Accept("EXCLUDE NULLS");
  in_.Expect("(");
  const std::string value = in_.Name("a name for the values");
  in_.Expect("FOR");
  const std::string label = in_.Name("a name for the columns' names");
  in_.Expect("IN (");
  Select select = AllOf(std::move(rows));
  std::vector<Expr> pairs;
  while (pairs.empty() || in_.Accept(",")) {
    Expr column = NameOf(in_.DottedName(2, "a column's name"));
    LeaveOut(column, select.items[0].value);
    Expr name = Text(AcceptAlias().value_or(column.path.back()));
    pairs.push_back(CallOf("struct", ExprList(std::move(name), std::move(column))));
  }
  in_.Expect(") )");
  select.items.push_back(
      {CallOf("inline", ExprList(CallOf("array", std::move(pairs)))), {label, value}});
  Select all = AllOf(Derived(std::move(select)));
  if (!keeps_nulls) all.where = CallOf("isnotnull", ExprList(NameOf({value})));
  return Derived(std::move(all));
}

From Grammar::Sample(From rows) {
  const std::string name = rows.table.empty() ? "" : rows.table.back();
  Select select = AllOf(std::move(rows));
  in_.Expect("(");
  if (!SeesNumber()) in_.Want("a number");
  Expr amount = Number("");
  if (in_.Accept("ROWS")) {
    select.limit = std::move(amount);
  } else {
    in_.Expect("PERCENT");
    Expr draw = CallOf("*", ExprList(CallOf("rand", {}), LiteralOf("100", {TypeKind::kInt})));
    select.where = CallOf("<", ExprList(std::move(draw), std::move(amount)));
  }
  in_.Expect(")");
  From sample = Derived(std::move(select));
  sample.alias = name;
  return sample;
}

}  // namespace tarn::query
