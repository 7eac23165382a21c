// Reads the parts that statements have in common.
#pragma once
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "query/cursor.h"
#include "sql/like.h"
#include "table/change.h"

namespace tarn::sql {

using query::Path;
using query::Position;
using query::Script;
using query::Source;
using query::SyntaxError;
using query::Token;

class Parser : public query::Cursor {
 public:
  using Cursor::Cursor;

  // These take a query or an expression, and return it as it was written, for query::Query. It
  // ends before the first of the `stops`, which are phrases, that is outside brackets and CASE;
  // or else at a closing bracket that it did not open, or with the statement:
  //
  //   ExpressionText({",", "WHERE", "WHEN MATCHED|NOT"})
  using Stops = std::initializer_list<std::string_view>;
  std::string QueryText(Stops stops = {});
  std::string ExpressionText(Stops stops = {});

  // A column with no name, of a type such as ARRAY<INT>. query::DataTypeName is the inverse.
  table::ColumnDefinition DataType();

  // ( key [=] value, ... ). A key is a dotted name or a string, and keeps its letter case; a value
  // is a string, a number, or true or false.
  StringMap Options();
  // ( key, ... )
  std::vector<std::string> OptionKeys();
  // [[LIKE] 'pattern']
  LikePattern Like();

 private:
  std::string TextUntil(Stops stops, std::string_view what);
  std::string OptionKey();
  std::string OptionValue();
};

}  // namespace tarn::sql
