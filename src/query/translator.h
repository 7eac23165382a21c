// From a syntax tree to DuckDB's SQL. Every name in the result is quoted or made up here, and every
// table comes from Names, so nothing that a user writes can name anything else in the worker.
#pragma once
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "query/functions.h"
#include "query/implied.h"
#include "query/read_files.h"
#include "query/syntax.h"
#include "table/table.h"

namespace tarn::query {

inline constexpr size_t kMaxColumns = 10'000;

struct Relation {
  std::string sql;            // a SELECT, whose columns count by their places
  Terms columns;              // their names, types and origins
  Path name;                  // in full, if it has one
  bool has_metadata = false;  // its last column, which * leaves out
  std::string count;          // of a stored table alone: its count(*), as a cheaper expression
};

Relation RelationOf(const FileRows& files);

// A name that an expression may use.
struct Column {
  Path qualifier;
  Term value;
  bool hidden = false;         // USING has merged it, so it needs its qualifier
  bool unstarred = false;      // it must be asked for by name
  mutable std::string folded;  // its name, once it has been searched: folding is slow
};

struct Scope {
  std::vector<Column> columns;
  const Scope* outer = nullptr;
  bool is_output = false;  // of a SELECT, which the arguments of an aggregate do not see first
  bool ends_subquery = false;
};

// What a query shares with the views and functions in it.
struct Translation {
  int depth = 0;
  int lambda_depth = 0;
  size_t aliases = 0;
  size_t queries = 0;
  size_t copied_bytes = 0;
  size_t spent_bytes = 0;
  bool varies = false;
  size_t streams = 0;  // how often a STREAM has been read so far
  std::vector<int> common_table_uses;
  std::vector<std::pair<Route, Predicate>> filters;

  // For each use of a name, which may stand for a long text or a wide type. Throws kLimitExceeded.
  Term Copy(const Term& term);
  // Counts all that is built on the way, kept or not, which bounds the server's time and memory.
  // Throws kLimitExceeded.
  void Spend(size_t bytes);
  void Spend(const Term& term);
  // True of every row of that scan which the result depends on.
  Predicate FilterOf(size_t scan) const;
};

// What the names in one text mean, and on whose rights.
class Names {
 public:
  virtual ~Names() = default;

  // A table or a view.
  virtual Relation Open(const Path& name, const table::AsOf& as_of) = 0;
  virtual Relation OpenFiles(const FileCall& call, bool stream) = 0;
  virtual Relation OpenStream(const Path& name, OnChange on_change) = 0;
  // A function that is not built in. `bare` is for one without brackets, such as current_user, and
  // then the answer may be nullopt.
  virtual std::optional<Term> Call(const Path& name, Terms args, bool bare) = 0;
  virtual Expr Parameter(const std::string& name) = 0;
  virtual std::optional<std::string> Compute(const Term& constant) = 0;
};

class Translator {
 public:
  Translator(Translation& translation, Names& names) : shared_(translation), names_(names) {}

  Relation Query(const Select& select, const Scope* outer = nullptr);
  Term Value(const Expr& expr, const Scope& scope);

  // A part of a FROM clause.
  struct Rows {
    std::string sql;
    std::vector<Column> columns;
    std::string count;  // as in Relation
  };
  Rows Aliased(const Relation& relation, const Path& qualifier = {});
  // A SELECT of whatever `reshape` makes of the relation's columns.
  Relation Reshaped(const Relation& relation, const std::function<Terms(Terms columns)>& reshape);

 private:
  struct Common {
    std::string name;
    size_t index;
    Terms columns;
    bool streams = false;
  };

  // translate_expressions.cc
  Term Translate(const Expr& expr, const Scope& scope);
  Terms Values(const std::vector<Expr>& exprs, const Scope& scope);
  Term Name(const Path& path, const Scope& scope);
  std::optional<Term> FindColumn(const Path& path, const Scope& scope) const;
  Term Called(const Expr& expr, const Scope& scope);
  Terms Arguments(const std::string& function, const Expr& call, const Scope& scope);
  Terms StructArguments(const Expr& call, const Scope& scope);
  Term Lambda(const Expr& lambda, const Type& over, const Scope& scope);
  Term Subquery(const Expr& expr, const Scope& scope);
  Term InRows(const Terms& left, const Relation& rows, bool null_is_false);
  Term Over(const Window& window, const Scope& scope);
  Terms Star(const Expr& star, const Scope& scope);
  Term Condition(const Expr& expr, const Scope& scope, std::string_view clause);
  std::string Constant(const Expr& expr, const Type& type, std::string_view clause);
  static Term Sorted(Term value, const SortKey& key);
  static Term AsKey(Term value);
  Evaluate Evaluator();

  // translate_queries.cc
  std::string With(const Select& select, const Scope* outer);
  Relation Plain(const Select& select, const Scope* outer);
  Terms Items(const Select& select, const Scope& scope, Scope& aliases);
  std::string GroupBy(const Select& select, const Terms& items, const Scope& scope, Scope& output);
  std::string OrderBy(const Select& select, const Terms& items, const Scope& output);
  Relation Literals(const Select& select, const Scope* outer);
  Relation SetOperation(const Select& select, const Scope* outer);

  // translate_from.cc
  Rows FromClause(const From& from, const Scope* outer);
  Relation Table(const From& from);
  Relation TableFunction(const From& from, const Scope* outer);
  FileCall FileArguments(const Expr& call);
  std::optional<Terms> Generate(const Expr& call, const Scope& scope, bool outer);
  Rows Join(const From& join, const Scope* outer);
  Term JoinUsing(const From& join, Rows& left, Rows& right, std::vector<Column>& merged);
  void Restrict(const Term& condition, const std::vector<Column>& columns);
  static void Rename(Terms& columns, const std::vector<std::string>& names, std::string_view what);

  Translation& shared_;
  Names& names_;
  std::vector<Common> commons_;  // those in scope, innermost last
  const Select* select_ = nullptr;
  bool in_aggregate_ = false;
  const Expr* condition_ = nullptr;  // the innermost, such as a WHERE
};

// A refresh sees only the new rows of a stream, so what it makes of a row must not depend on the
// others. Throws kUnsupported for `what`, which would.
[[noreturn]] void RefuseOnStream(std::string_view what);

// Views and functions add to the depth of the query that uses them.
inline constexpr int kMaxTranslationDepth = 3 * kMaxNesting;

}  // namespace tarn::query
