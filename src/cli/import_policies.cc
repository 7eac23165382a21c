#include "cli/import_policies.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/ids.h"
#include "base/json.h"
#include "base/worker_pool.h"
#include "query/data_type.h"
#include "query/quoting.h"

namespace tarn::cli {
namespace {

using query::NameToken;
using query::Token;

std::vector<Token> TokensOf(std::string_view text) {
  std::vector<Token> tokens;
  query::Lexer lexer(text);
  do {
    tokens.push_back(lexer.Next());
  } while (tokens.back().kind != Token::Kind::kEnd);
  return tokens;
}

std::string TypeText(const std::string& text) {
  const query::DataType type = query::ParseDataType(text);
  return query::DataTypeName(type.type, type.narrow_type);
}

// A body runs here on an admin's rights, so it may name no table and no other function. And it must
// hide from each reader what it hid before, so each group that it names must come whole.
void CheckBody(ImportTarget& target, const std::string& function, std::string_view body) {
  const std::vector<Token> tokens = TokensOf(body);
  const auto at = [&](size_t i) -> const Token& { return tokens[std::min(i, tokens.size() - 1)]; };
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (IsOneOf(at(i), "SELECT|FROM|TABLE|IDENTIFIER|;") ||
        (Is(at(i), ".") && Is(at(i + 2), "("))) {
      throw Error(ErrorCode::kUnsupported, "{} has a query, or calls another function", function);
    }
    const std::string word = AsciiLower(at(i).text);
    if (at(i).kind == Token::Kind::kString || !Is(at(i + 1), "(") ||
        (word != "is_member" && word != "is_account_group_member")) {
      continue;
    }
    if (at(i + 2).kind != Token::Kind::kString || !Is(at(i + 3), ")")) {
      throw Error(ErrorCode::kUnsupported, "{} computes the name of a group", function);
    }
    if (!target.NeedWholeGroup(at(i + 2).text)) {
      throw Error(ErrorCode::kUnsupported, "{} tests the group {}, which cannot be copied whole",
                  function, at(i + 2).text);
    }
  }
}

// Adds the statement that creates it, and returns its name here. That name differs whenever its
// definition does, so a later import never changes what an earlier one's tables show.
std::string AddFunction(ImportSource& source, ImportTarget& target, const Json& use,
                        std::vector<std::string>& statements) {
  const std::string& name = GetString(use, "function_name");
  const Json function = source.Get("functions/" + PercentEncode(name));
  if (FindString(function, "routine_body") != "SQL") {
    throw Error(ErrorCode::kUnsupported, "{} is not written in SQL", name);
  }
  const std::string& body = GetString(function, "routine_definition");
  CheckBody(target, name, body);
  std::map<int64_t, std::string> parameters;
  if (const Json* inputs = FindMember(function, "input_params")) {
    for (const Json& input : FindArray(*inputs, "parameters")) {
      parameters[GetInt64(input, "position")] = fmt::format(
          "{} {}", NameToken(GetString(input, "name")), TypeText(GetString(input, "type_text")));
    }
  }
  const std::string definition = fmt::format("({}) RETURNS {} COMMENT {} RETURN {}",
                                             fmt::join(std::views::values(parameters), ", "),
                                             TypeText(GetString(function, "full_data_type")),
                                             query::StringToken("Imported from " + name), body);
  const std::string own =
      fmt::format("{:.50}_{}", GetString(function, "name"), Fingerprint::Of(definition).Hex());
  std::string sql_name = fmt::format("{}.{}", kImportSchema, NameToken(own));
  statements.push_back(fmt::format("CREATE FUNCTION IF NOT EXISTS {}{}", sql_name, definition));
  return sql_name;
}

// Databricks lists them under an older key too, which holds only the columns.
std::string Arguments(const Json& use, std::string_view key, std::string_view columns_key) {
  std::vector<std::string> arguments;
  for (const Json& argument : FindArray(use, key)) {
    const auto column = FindString(argument, "column");
    if (!column) throw Error(ErrorCode::kUnsupported, "it gives its function a constant");
    arguments.push_back(NameToken(*column));
  }
  if (arguments.empty()) {
    std::ranges::transform(FindStrings(use, columns_key), std::back_inserter(arguments), NameToken);
  }
  return fmt::format("{}", fmt::join(arguments, ", "));
}

// Policies that apply by tags are not in a table's own description.
void CheckNoTagPolicy(ImportSource& source, const std::string& full_name) {
  if (source.is_open_source()) return;
  std::vector<Json> policies;
  const auto error = Attempt([&] {
    policies = source.List("policies/TABLE/" + PercentEncode(full_name), "policies",
                           {{"include_inherited", "true"}});
  });
  if (error && error->code() != ErrorCode::kNotFound) throw error->In("cannot list its policies");
  if (policies.empty()) return;
  throw Error(ErrorCode::kUnsupported, "the attribute-based policy {} may apply to it",
              FindString(policies.front(), "name").value_or(""));
}

}  // namespace

bool HasPolicy(const Json& table) {
  const auto is_masked = [](const Json& column) { return FindMember(column, "mask") != nullptr; };
  return FindMember(table, "row_filter") != nullptr ||
         std::ranges::any_of(FindArray(table, "columns"), is_masked);
}

ImportedPolicy ReadPolicy(ImportSource& source, ImportTarget& target, const Json& table,
                          const std::string& full_name, const std::string& sql_name) {
  std::vector<std::string> statements;
  const auto error = Attempt([&] {
    CheckNoTagPolicy(source, full_name);
    if (!HasPolicy(table)) return;
    for (const Json& column : FindArray(table, "columns")) {
      const Json* mask = FindMember(column, "mask");
      if (mask == nullptr) continue;
      const std::string function = AddFunction(source, target, *mask, statements);
      const std::string more = Arguments(*mask, "using_arguments", "using_column_names");
      statements.push_back(fmt::format(
          "ALTER {} ALTER COLUMN {} SET MASK {}{}", sql_name, NameToken(GetString(column, "name")),
          function, more.empty() ? "" : fmt::format(" USING COLUMNS ({})", more)));
    }
    const Json* filter = FindMember(table, "row_filter");
    if (filter == nullptr)
      return statements.push_back(fmt::format("ALTER {} DROP ROW FILTER", sql_name));
    const std::string function = AddFunction(source, target, *filter, statements);
    statements.push_back(fmt::format("ALTER {} SET ROW FILTER {} ON ({})", sql_name, function,
                                     Arguments(*filter, "input_arguments", "input_column_names")));
  });
  if (error && !IsRefusal(*error)) throw Error(*error);
  return error ? ImportedPolicy{.obstacle = error->message()}
               : ImportedPolicy{.statements = std::move(statements)};
}

}  // namespace tarn::cli
