#include "sql/parser.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "query/syntax.h"

namespace tarn::sql {

using enum Token::Kind;

std::string Parser::TextUntil(Stops stops, std::string_view what) {
  const size_t start = Mark();
  const auto stopped = [&] {
    return std::ranges::any_of(stops, [&](std::string_view stop) { return Sees(stop); });
  };
  std::string open;  // the brackets, with 'c' for CASE
  for (bool after_dot = false; Peek().kind != kEnd; after_dot = Is(Take(), ".")) {
    if (after_dot) continue;
    if (open.empty() && (SeesUnlisted(")|]") || stopped())) break;
    if (SeesUnlisted("(|[|CASE")) {
      open += SeesUnlisted("CASE") ? 'c' : '(';
    } else if (SeesUnlisted(")|]") || (open.ends_with('c') && SeesUnlisted("END"))) {
      open.pop_back();
    }
  }
  if (Mark() == start) Want(what);
  return std::string(TextSince(start));
}

// These parse it here too, so that a syntax error has its place in the statement.
std::string Parser::QueryText(Stops stops) {
  const size_t start = Mark();
  if (stops.size() > 0) return TextUntil(stops, "a query");
  query::ParseSelect(*this);
  return std::string(TextSince(start));
}

std::string Parser::ExpressionText(Stops stops) {
  const size_t start = Mark();
  std::string text = TextUntil(stops, "an expression");
  const size_t end = Mark();
  Rewind(start);
  query::ParseExpr(*this);
  if (Mark() < end) Want("an operator");
  Rewind(end);
  return text;
}

table::ColumnDefinition Parser::DataType() {
  query::DataType parsed = query::ParseDataType(*this);
  return {.field = {.type = std::move(parsed.type)}, .rules = {.narrow_type = parsed.narrow_type}};
}

std::string Parser::OptionKey() {
  // One token only, or a key and its value would be joined.
  if (Peek().kind == kString) return Take().text;
  return fmt::to_string(fmt::join(DottedName(query::kMaxTokens, "a key"), "."));
}

std::string Parser::OptionValue() {
  if (auto text = AcceptString()) return *std::move(text);
  if (Accept("TRUE")) return "true";
  if (Accept("FALSE")) return "false";
  const auto digits = [this] {
    if (Peek().kind == kWord && ParseInteger<uint64_t>(Peek().text)) return Take().text;
    Want("a number");
  };
  const std::string whole = digits();
  return Accept(".") ? whole + '.' + digits() : whole;
}

StringMap Parser::Options() {
  StringMap options;
  Expect("(");
  while (options.empty() || Accept(",")) {
    std::string key = OptionKey();
    if (options.contains(key)) Reject("this key is given twice");
    Accept("=");
    options.emplace(std::move(key), OptionValue());
  }
  Expect(")");
  return options;
}

std::vector<std::string> Parser::OptionKeys() {
  std::vector<std::string> keys;
  Expect("(");
  while (keys.empty() || Accept(",")) keys.push_back(OptionKey());
  Expect(")");
  return keys;
}

LikePattern Parser::Like() {
  const auto pattern = Accept("LIKE") ? String() : AcceptString();
  return pattern ? LikePattern(*pattern) : LikePattern();
}

}  // namespace tarn::sql
