// The only way from a user's SQL to a worker: translated, checked against the allow-list, and with
// each table replaced by a scan of what the caller may read.
#pragma once
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "query/services.h"
#include "schema/predicate.h"

namespace tarn::query {

struct Context {
  // What short names are relative to.
  std::string catalog;
  std::string schema;
  StringMap parameters;  // the values of :name markers
  std::stop_token stop;
  engine::Limits limits;
};

// Relations that a statement supplies itself, by lower-case name. Each is a SELECT in DuckDB's SQL,
// and is trusted.
using Bindings = std::map<std::string, std::string, std::less<>>;

// A relation whose columns an expression may use. The statement puts it in its own FROM clause,
// under `alias`, which is not empty, and with columns of these names and of their SqlType.
struct Input {
  std::string alias;
  Type columns;  // a struct
};

// Converts an expression in DuckDB's SQL as a value is when it is stored in a column: a fraction is
// cut, and an overflow fails. Throws kInvalidArgument if Databricks does not store one as the
// other.
std::string StoreAs(const std::string& sql, const Type& from, const Type& to);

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
  // As Expression, converted to SqlType(type) as a value is when it is stored in such a column.
  std::string Assignment(std::string_view sql, const Type& type,
                         const std::vector<Input>& inputs = {}, const Bindings& bindings = {});
  // The columns of the last Select, as a struct.
  const Type& columns() const;
  // What a condition on a table's rows implies for its files: true of every row that passes it.
  // Its columns may be qualified by `alias`.
  Predicate Implied(std::string_view condition, const table::Layout& layout,
                    std::string_view alias);

  // The tables and views that have been read so far, each once.
  const std::vector<catalog::RelationName>& sources() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tarn::query
