// Statements that read or write rows.
#include <array>

#include "sql/statement.h"

namespace tarn::sql {
namespace {

Plan RefuseRows(Parser& /*parser*/) {
  throw Error(ErrorCode::kUnsupported, "Tarn's SQL does not read or write rows")
      .WithHint("query tables with an Iceberg engine, such as DuckDB, Trino or Spark");
}

}  // namespace

std::span<const Statement> QueryStatements() {
  static constexpr std::array kStatements{
      Statement{"SELECT|WITH|VALUES|TABLE|FROM|(|EXPLAIN|INSERT|UPDATE|DELETE|MERGE|TRUNCATE|COPY",
                RefuseRows},
  };
  return kStatements;
}

}  // namespace tarn::sql
