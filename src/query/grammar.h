// The parser behind syntax.h, by recursive descent. Its precedence is Spark's.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "query/syntax.h"

namespace tarn::query {

// Counts a level of nesting for as long as it lives.
class Nesting {
 public:
  explicit Nesting(int& depth, int limit = kMaxNesting) : depth_(depth) {
    Check(depth_ + 1, limit);
    ++depth_;
  }
  ~Nesting() { --depth_; }
  Nesting(const Nesting&) = delete;

  static void Check(int depth, int limit = kMaxNesting);

 private:
  int& depth_;
};

Expr CallOf(std::string name, std::vector<Expr> args);
Expr LiteralOf(std::string text, Type type);
Expr CastOf(Expr value, DataType type);

Select AllOf(From from);
From Derived(Select query);

// Moves its arguments, which a braced list would copy.
template <typename... Args>
std::vector<Expr> ExprList(Args... args) {
  std::vector<Expr> list;
  (list.push_back(std::move(args)), ...);
  return list;
}

class Grammar {
 public:
  explicit Grammar(Cursor& cursor) : in_(cursor) {}

  Select Query();
  Expr Expression();

 private:
  // grammar_operators.cc
  Expr Chain(std::string_view word, Expr (Grammar::*operand)());
  Expr Conjunction();
  Expr Negation();
  Expr Predicated();
  std::optional<Expr> Membership(Expr& value);
  Expr IsTest(Expr value);
  Expr InTest(Expr value);
  Expr LikeTest(const std::string& name, Expr value);
  Expr Binary(int level = 0);
  Expr Unary();
  Expr Postfix();
  Expr JsonPath(Expr value);
  bool SeesOperator(std::string_view symbols) const;

  // grammar_primaries.cc
  Expr Primary();
  Expr Bracketed();
  Expr Named();
  Expr Star(Path qualifier);
  Expr Case();
  Expr Call(Path name);
  bool KeywordArguments(const std::string& name, Expr& call);
  Expr Argument();
  void ClausesAfterCall(CallClauses& clauses);
  Window WindowSpecification();
  FrameBound Bound();
  std::vector<Expr> Expressions();
  std::vector<SortKey> SortKeys();

  // grammar_literals.cc
  std::optional<Expr> Literal();
  Expr Number(std::string_view sign);
  Expr Interval();
  bool SeesNumber() const;

  // grammar_queries.cc
  Select SetChain(bool intersect);
  Select QueryPrimary();
  Select Plain();
  Select Values();
  SelectItem Item();
  void GroupBy(Select& select);
  std::vector<std::vector<Expr>> GroupingSets();
  void Ordering(Select& select);
  From FromClause();
  bool Join(From& left);
  From LateralView();
  From Relation();
  bool SeesStream() const;
  From Stream();
  void TimeTravel(From& table);
  void Alias(From& relation);
  std::optional<std::string> AcceptAlias();
  std::vector<std::string> Names();
  bool SeesQuery() const;

  // grammar_reshaping.cc
  From Pivot(From rows);
  From Unpivot(From rows);
  From Sample(From rows);

  Cursor& in_;
  int depth_ = 0;
  size_t repeated_bytes_ = 0;  // by PIVOT
};

}  // namespace tarn::query
