// An expression once it is translated: DuckDB's SQL, and the type that Spark gives it.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "schema/type.h"

namespace tarn::query {

inline constexpr size_t kMaxSqlBytes = 16 << 20;

// The way from a condition to one scan of a table.
struct Route {
  size_t scan = 0;
  std::vector<size_t> common_tables;  // on the way, each of which others may read too

  auto operator<=>(const Route&) const = default;
};

// The stored column that a value is, where a condition on the value may skip that table's files.
struct Origin {
  Route route;
  const Field* field = nullptr;
  bool padded = false;   // an outer join may have put NULL in its place
  bool as_date = false;  // it is the date of that timestamp
};

struct Term {
  // It needs no brackets. DuckDB gives it SqlTypeOf(type), or a decimal of fewer digits.
  std::string sql;
  Type type;
  std::string name;  // of a column that holds it
  std::optional<std::string> literal;
  bool constant = false;
  bool varies = false;  // each time that it is computed
  bool aggregated = false;
  bool windowed = false;
  int char_length = 0;  // of a CHAR(n) column, which is padded for a comparison
  std::optional<Origin> origin;
  // A condition keeps its parts, from which Implied works.
  std::string op;
  std::vector<Term> operands;
};

using Terms = std::vector<Term>;

// No table holds an interval, so Type has no kind for one. It is void, with one of these.
inline constexpr std::string_view kMonths = "interval year to month";
inline constexpr std::string_view kDays = "interval day";
inline constexpr std::string_view kSeconds = "interval day to second";

Type IntervalType(std::string_view units);
Type DecimalType(int precision, int scale);  // cut down to 38 digits as Spark does
Type ListType(Type element);
Type MapType(Type key, Type value);

inline bool IsVoid(const Type& t) { return t.kind == TypeKind::kUnknown && t.parameters.empty(); }
inline bool IsInterval(const Type& t) { return t.kind == TypeKind::kUnknown && !IsVoid(t); }
inline bool IsIntegral(const Type& t) {
  return t.kind == TypeKind::kInt || t.kind == TypeKind::kLong;
}
inline bool IsFloating(const Type& t) {
  return t.kind == TypeKind::kFloat || t.kind == TypeKind::kDouble;
}
inline bool IsExact(const Type& t) { return IsIntegral(t) || t.kind == TypeKind::kDecimal; }
inline bool IsNumeric(const Type& t) { return IsExact(t) || IsFloating(t); }
inline bool IsTimestamp(const Type& t) {
  return t.kind >= TypeKind::kTimestamp && t.kind <= TypeKind::kTimestampTzNs;
}
inline bool IsDatetime(const Type& t) { return IsTimestamp(t) || t.kind == TypeKind::kDate; }

// Ignores ids, comments and NOT NULL.
bool SameType(const Type& a, const Type& b);
bool SameName(std::string_view a, std::string_view b);
std::string SqlTypeOf(const Type& type);
// In capitals, for an error.
std::string TypeText(const Type& type);

// `text` is the value as Spark writes it; for an interval, its months or microseconds.
Term Literal(std::string text, Type type);
inline Term StringLiteral(std::string text) {
  return Literal(std::move(text), {TypeKind::kString});
}
inline Term IntLiteral(int64_t value) { return Literal(std::to_string(value), {TypeKind::kInt}); }
// A piece of SQL that is no value, such as a type, to pass to Fill.
Term Fragment(std::string sql);

// A term of this SQL, which is made of `parts` and so is constant only if they all are.
Term Compose(std::string sql, Type type, const Terms& parts);
std::string JoinSql(const Terms& terms, std::string_view separator = ", ");

// Puts args[n] in place of each $n of `pattern`, and all of them in place of $*. A pattern is
// Tarn's own text: whatever comes from a user goes in `args`. An argument that the pattern repeats
// is still computed once if that could matter.
Term Fill(std::string_view pattern, Type type, const Terms& args);
// The same, for an aggregate, whose arguments must stay inside it.
Term FillInPlace(std::string_view pattern, Type type, const Terms& args);
// Has DuckDB give it exactly its type.
Term Exactly(Term term);

// Throws kLimitExceeded past kMaxSqlBytes.
void CheckSize(size_t sql_bytes);

template <typename... Args>
[[noreturn]] void Invalid(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::kInvalidArgument, format, std::forward<Args>(args)...);
}

}  // namespace tarn::query
