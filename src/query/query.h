// The only way from a user's SQL to a worker: parsed, typed and written out again, with
// each table replaced by a scan of what the caller may read.
#pragma once
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "catalog/functions.h"
#include "query/services.h"
#include "query/term.h"
#include "schema/predicate.h"

namespace tarn::query {

class Streams;

struct Context {
  // What short names are relative to.
  std::string catalog;
  std::string schema;
  StringMap parameters;  // the values of :name markers
  std::stop_token stop;
  engine::Limits limits;
  // By name, where that is not STRING. A parameter with a type and no value is NULL.
  StringMap parameter_types;
  // Whom current_user() and the policies describe, if not the caller.
  std::optional<catalog::Principal> invoker;
  Streams* streams = nullptr;  // for a refresh
  bool is_trial = false;       // its SQL will be described and not run, so it reads no table
};

// Relations that a statement supplies itself, by lower-case name. Each is a SELECT in DuckDB's SQL,
// and is trusted.
using Bindings = std::map<std::string, std::string, std::less<>>;

// A relation whose columns an expression may use. The statement puts it in its own FROM clause,
// under `alias`, which is not empty, and with columns of these names and of their SqlType.
struct Input {
  std::string alias;
  Type columns;                           // a struct
  const table::Layout* layout = nullptr;  // if they are a table's
};

// What a result depends on besides its text. It covers the views and functions in that too.
struct Dependence {
  bool user = false;             // current_user()
  std::set<std::string> groups;  // whose membership was asked by name, folded
  bool every_group = false;      // it was asked of a name that comes from a row
  bool date = false;             // current_date()
  bool varies = false;           // now(), rand() and the like
  // Each table, as it was read before any policy was applied.
  std::vector<std::pair<catalog::RelationName, table::SnapshotPtr>> snapshots;
  std::set<std::string> views;                         // the id, version and definer of each
  std::map<std::string, catalog::Function> functions;  // the SQL functions that it calls, by key
};

// The folded names of the groups of which is_account_group_member() is true.
std::set<std::string> GroupsOf(catalog::Catalog& catalog, const catalog::Principal& principal);

// One statement's or job's use of a worker. Its arguments are in Tarn's dialect, and its results in
// DuckDB's. For one thread, and every call blocks.
class Query {
 public:
  // `services` and `caller` must outlive it.
  Query(Services& services, catalog::Caller& caller, Context context);
  ~Query();

  // Taken on first use.
  engine::Worker& worker();

  // Translates a query, and authorises each table and view in it. Within one Query, a table is read
  // at one version.
  std::string Select(std::string_view sql, const Bindings& bindings = {});
  // Translates one expression, which may hold subqueries. The result is in brackets.
  std::string Expression(std::string_view sql, const std::vector<Input>& inputs = {},
                         const Bindings& bindings = {});
  Term TypedExpression(std::string_view sql, const std::vector<Input>& inputs = {},
                       const Bindings& bindings = {});
  // As Expression, and it must be a boolean.
  std::string Condition(std::string_view sql, const std::vector<Input>& inputs = {});
  // One that a table keeps, such as a constraint: it has no subquery, parameter or SQL function.
  Term StoredExpression(std::string_view sql, const std::vector<Input>& inputs = {});
  // As Select, with each column as `project` makes it.
  std::string Select(std::string_view sql, const std::function<Term(Term column)>& project);
  // Authorises a query as Select does, and returns a line for each table that it would read.
  std::vector<std::string> Explain(std::string_view sql);
  // Authorises a query as Select does and notes what it depends on, but prepares no scan.
  void Check(std::string_view sql);
  // The columns of the last Select, as a struct.
  const Type& columns() const { return columns_; }
  // What a condition on a table's rows implies for its files: true of every row that passes it.
  // Its columns may be qualified by `alias`, and it may use those of `others` too.
  Predicate Implied(std::string_view condition, const table::Layout& layout, std::string_view alias,
                    const std::vector<Input>& others = {});

  // The tables and views that have been read so far, each once, also within views.
  const std::vector<catalog::RelationName>& sources() const;
  const Dependence& dependence() const;

 private:
  std::unique_ptr<class Reading> reading_;
  Type columns_;
};

}  // namespace tarn::query
