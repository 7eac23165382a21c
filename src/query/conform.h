// Makes a query's rows fit a table: its columns, their types, and its rules.
#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "query/query.h"
#include "table/change.h"

namespace tarn::query {

// Which column of the table each column of a query fills. With nothing set, they go by position.
struct Matching {
  // Columns, and the fields of structs, go by their own names.
  bool by_name = false;
  // A column list: one for each of the query's columns. An empty name leaves that one out.
  std::vector<std::string> columns;
  // The name of one more column, which ends the query and is passed on as it is.
  std::string carried;
  // A further condition that each row must pass, in Tarn's dialect: that of REPLACE WHERE.
  std::string required;
  std::string alias = "t";  // what it may call the table
};

// `select` is in DuckDB's SQL, and `columns` is the struct of its columns. Returns a SELECT for
// engine::WriteFiles, in which the columns that were not given have their default or generated
// values. Running it fails on a value that its column cannot hold unchanged, and on a row that
// breaks a constraint. Throws kInvalidArgument for columns or types that cannot match.
std::string Conform(Query& query, const table::Layout& layout, std::string_view select,
                    const Type& columns, const Matching& matching = {});

// Conforms and writes what the last Query::Select gave. Commit the files with engine::CommitFiles,
// which cleans up after a failure.
std::vector<table::NewFile> WriteQuery(Query& query, const table::Layout& layout,
                                       std::string_view select, const Matching& matching = {});

// The column of this name, in any letter case. Throws kInvalidArgument if there is none.
const Field& ColumnNamed(const table::Layout& layout, std::string_view name);
// Empty rules if it has none.
const table::ColumnRules& RulesOf(const table::Layout& layout, const Field& column);

// Throws kInvalidArgument unless `condition`, in Tarn's dialect, is true of every row of
// `snapshot`. Authorises nothing.
void CheckConstraint(Query& query, const table::Snapshot& snapshot, std::string_view name,
                     std::string_view condition);

}  // namespace tarn::query
