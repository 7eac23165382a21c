// The built-in functions and operators. Each has Spark's meaning, and no other name reaches DuckDB.
#pragma once
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "query/term.h"

namespace tarn::query {

// Computes a constant, and gives it as DuckDB writes it. Nullopt is NULL.
using Evaluate = std::function<std::optional<std::string>(const Term& constant)>;

struct Call {
  std::string name;  // in lower case
  Terms args;
  bool distinct = false;
  bool ignore_nulls = false;
  std::optional<Term> filter;
  std::optional<Term> order;  // WITHIN GROUP's keys
  std::optional<Term> over;   // what goes in OVER's brackets
  Evaluate evaluate;

  // The value of an argument that must be known before any row is.
  std::string Constant(size_t index) const;
};

// One way to call a function. function_table.cc explains the codes.
struct Signature {
  std::string_view names;
  std::string_view parameters;
  char result;
  std::string_view pattern;
};

std::span<const Signature> ScalarSignatures();
std::span<const Signature> AggregateSignatures();
std::span<const Signature> WindowSignatures();

// A function that no signature can describe. It returns nullopt to leave the call to them.
struct Form {
  std::string_view names;
  std::optional<Term> (*apply)(Call& call);
};

std::span<const Form> OperatorForms();
std::span<const Form> FunctionForms();

bool IsBuiltIn(std::string_view name);
bool IsAggregate(std::string_view name);
// In order, and without the operators.
std::vector<std::string> BuiltInNames();

// `call.name` is built in. Throws kInvalidArgument if the arguments do not fit it.
Term Apply(Call call);
Term Apply(std::string name, Terms args);

// For forms.
[[noreturn]] void Mismatch(const Call& call);
// Fills a pattern whose aggregates are written as sum(#$0)@.
Term FillAggregate(std::string_view pattern, Type type, const Call& call);
// A string or NULL counts as a double. Nullopt for what is no number.
std::optional<Term> AsNumber(const Term& value);
// Exact, and rounded half up.
Term DivideDecimals(const Term& dividend, const Term& divisor, const Type& quotient);

}  // namespace tarn::query
