// The syntax of the statements that change rows.
#pragma once
#include <string>
#include <vector>

#include "query/modify.h"
#include "sql/parser.h"

namespace tarn::sql {

struct NamedTable {
  Path path;
  std::string alias;  // its own name, unless it is given another
};

// name [[AS] alias]
NamedTable ParseTarget(Parser& parser);
// column = value, ...
std::vector<query::Setting> ParseSettings(Parser& parser, Parser::Stops stops);
// Empty if there is no WHERE.
std::string ParseWhere(Parser& parser);

// These two read what follows the target. `with` is a WITH clause before the statement, or empty.
query::Insert ParseInsert(Parser& parser, bool overwrite, const std::string& with);
query::Merge ParseMerge(Parser& parser, const std::string& with);

}  // namespace tarn::sql
