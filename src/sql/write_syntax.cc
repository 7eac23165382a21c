#include "sql/write_syntax.h"

#include <algorithm>

namespace tarn::sql {
namespace {

using query::Clause;
using query::GivenValue;
using query::Is;

constexpr std::string_view kNextClause = "WHEN MATCHED|NOT";

GivenValue ParseValue(Parser& parser, Parser::Stops stops) {
  std::string text = parser.ExpressionText(stops);
  return AsciiLower(text) == "default" ? std::nullopt : GivenValue(std::move(text));
}

// Each of these follows an opening bracket, and takes the closing one.
std::vector<GivenValue> ParseValues(Parser& parser) {
  std::vector<GivenValue> values;
  while (values.empty() || parser.Accept(",")) values.push_back(ParseValue(parser, {","}));
  parser.Expect(")");
  return values;
}

std::vector<std::string> ParseNames(Parser& parser) {
  std::vector<std::string> names;
  while (names.empty() || parser.Accept(",")) names.push_back(parser.Name("a column's name"));
  parser.Expect(")");
  return names;
}

bool SeesColumnList(const Parser& parser) {
  return Is(parser.Peek(), "(") && query::IsName(parser.Peek(1)) &&
         query::IsOneOf(parser.Peek(2), ",|)");
}

// Takes nothing unless the rest of the statement is rows in brackets.
std::vector<std::vector<GivenValue>> AcceptRows(Parser& parser) {
  const size_t mark = parser.Mark();
  std::vector<std::vector<GivenValue>> rows;
  while (parser.Accept(rows.empty() ? "VALUES (" : ", (")) rows.push_back(ParseValues(parser));
  if (parser.AtEnd()) return rows;
  parser.Rewind(mark);
  return {};
}

std::string WithQuery(const std::string& with, const std::string& text) {
  return with.empty() ? text : fmt::format("{} SELECT * FROM ({})", with, text);
}

// Takes a table, a call or a query in brackets, with any version and alias, and returns its name.
std::string ParseSourceAlias(Parser& parser) {
  std::string alias = "__tarn_source";
  if (query::IsName(parser.Peek())) alias = parser.TableName().back();
  for (int depth = 0; depth > 0 || !parser.Sees("ON");) {
    if (parser.Peek().kind == Token::Kind::kEnd) parser.Want(depth > 0 ? "')'" : "ON");
    const bool is_version = depth == 0 && parser.AcceptUnlisted("OF|@");
    const Token& token = parser.Take();
    depth += static_cast<int>(Is(token, "(")) - static_cast<int>(Is(token, ")"));
    const bool is_keyword = Is(token, "FOR") || Is(parser.Peek(), "OF") ||
                            (Is(parser.Peek(), "AS") && Is(parser.Peek(1), "OF"));
    if (depth == 0 && query::IsName(token) && !is_version && !is_keyword) alias = token.text;
  }
  return alias;
}

bool AcceptStar(Parser& parser, Clause& clause) {
  clause.star = clause.when != Clause::When::kNotMatchedBySource && parser.Accept("*");
  if (clause.star && parser.Accept("EXCEPT (")) clause.except = ParseNames(parser);
  return clause.star;
}

void ParseInsertAction(Parser& parser, Clause& clause) {
  parser.Expect("INSERT");
  if (AcceptStar(parser, clause)) return;
  parser.Expect("(");
  while (clause.settings.empty() || parser.Accept(",")) {
    clause.settings.push_back({parser.DottedName(2, "a column's name")});
  }
  parser.Expect(") VALUES (");
  std::vector<GivenValue> values = ParseValues(parser);
  if (values.size() != clause.settings.size()) parser.Reject("give one value for each column");
  for (size_t i = 0; i < values.size(); ++i) clause.settings[i].value = std::move(values[i]);
}

Clause ParseClause(Parser& parser, const std::vector<Clause>& earlier) {
  Clause clause;
  if (parser.Accept("NOT MATCHED BY SOURCE")) {
    clause.when = Clause::When::kNotMatchedBySource;
  } else if (parser.Accept("NOT MATCHED")) {
    clause.when = Clause::When::kNotMatched;
    parser.Accept("BY TARGET");
  } else {
    parser.Expect("MATCHED");
  }
  if (std::ranges::any_of(earlier, [&](const Clause& other) {
        return other.when == clause.when && other.condition.empty();
      })) {
    parser.Reject("only the last clause of a kind may go without an AND condition");
  }
  if (parser.Accept("AND")) clause.condition = parser.ExpressionText({"THEN"});
  parser.Expect("THEN");
  if (clause.when == Clause::When::kNotMatched) {
    ParseInsertAction(parser, clause);
  } else if (parser.Accept("DELETE")) {
    clause.deletes = true;
  } else {
    parser.Expect("UPDATE SET");
    if (!AcceptStar(parser, clause)) clause.settings = ParseSettings(parser, {",", kNextClause});
  }
  return clause;
}

}  // namespace

NamedTable ParseTarget(Parser& parser) {
  NamedTable table{.path = parser.TableName()};
  const bool named = parser.Accept("AS") ||
                     (query::IsName(parser.Peek()) && !parser.SeesUnlisted("SET|WHERE|USING"));
  table.alias = named ? parser.Name("an alias") : table.path.back();
  return table;
}

std::vector<query::Setting> ParseSettings(Parser& parser, Parser::Stops stops) {
  std::vector<query::Setting> settings;
  while (settings.empty() || parser.Accept(",")) {
    Path column = parser.DottedName(kMaxTypeDepth, "a column's name");
    parser.Expect("=");
    settings.push_back({std::move(column), ParseValue(parser, stops)});
  }
  return settings;
}

std::string ParseWhere(Parser& parser) {
  return parser.Accept("WHERE") ? parser.ExpressionText() : "";
}

query::Insert ParseInsert(Parser& parser, bool overwrite, const std::string& with) {
  query::Insert insert{.overwrite = overwrite};
  if (parser.Accept("PARTITION (")) {
    while (insert.partition.empty() || parser.Accept(",")) {
      std::string name = parser.Name("a column's name");
      insert.partition.emplace_back(std::move(name),
                                    parser.Accept("=") ? parser.ExpressionText({","}) : "");
    }
    parser.Expect(")");
  }
  insert.by_name = parser.Accept("BY NAME");
  if (!insert.by_name && SeesColumnList(parser) && parser.Accept("("))
    insert.columns = ParseNames(parser);
  if (!overwrite && parser.Accept("REPLACE WHERE")) {
    insert.overwrite = true;
    // A query in brackets could not be told from a part of the condition.
    insert.replace_where = parser.ExpressionText({"SELECT", "VALUES", "WITH", "TABLE"});
  }
  if (!insert.by_name && with.empty()) insert.values = AcceptRows(parser);
  if (insert.values.empty()) insert.query = WithQuery(with, parser.QueryText());
  return insert;
}

query::Merge ParseMerge(Parser& parser, const std::string& with) {
  query::Merge merge;
  parser.Expect("USING");
  const size_t mark = parser.Mark();
  merge.source_alias = ParseSourceAlias(parser);
  merge.source = fmt::format("{} SELECT * FROM {}", with, parser.TextSince(mark));
  parser.Expect("ON");
  merge.condition = parser.ExpressionText({kNextClause});
  parser.Expect("WHEN");
  do {
    merge.clauses.push_back(ParseClause(parser, merge.clauses));
  } while (parser.Accept("WHEN"));
  return merge;
}

}  // namespace tarn::sql
