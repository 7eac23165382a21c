// SQL functions, which queries call and policies are made of.
#include <algorithm>
#include <array>

#include "catalog/functions.h"
#include "query/casts.h"
#include "query/data_type.h"
#include "query/query.h"
#include "sql/helpers.h"
#include "sql/policy_clauses.h"

namespace tarn::sql {
namespace {

using catalog::Action;
using catalog::Function;
using catalog::Securable;

constexpr size_t kMostParameters = 100;

Path FunctionName(Parser& parser) {
  return parser.DottedName(catalog::kMaxNamespaceLevels + 2, "a function's name");
}

std::string TypeText(Parser& parser) {
  const query::DataType type = query::ParseDataType(parser);
  return query::DataTypeName(type.type, type.narrow_type);
}

std::vector<Function::Parameter> ParseParameters(Parser& parser) {
  std::vector<Function::Parameter> parameters;
  parser.Expect("(");
  if (parser.Accept(")")) return parameters;
  do {
    std::string name = parser.Name("a parameter's name");
    const auto is_same = [&](const auto& other) {
      return AsciiLower(other.name) == AsciiLower(name);
    };
    if (std::ranges::any_of(parameters, is_same)) parser.Reject("two parameters have this name");
    if (parameters.size() == kMostParameters) {
      parser.Reject(fmt::format("a function has at most {} parameters", kMostParameters));
    }
    parameters.push_back({std::move(name), TypeText(parser)});
    parser.StringAfter("COMMENT");
  } while (parser.Accept(","));
  parser.Expect(")");
  return parameters;
}

// All that follows the name. What a function reads, and whether its result varies, is found from
// its body and not taken from these words.
Function ParseDefinition(Parser& parser) {
  Function function{.parameters = ParseParameters(parser)};
  if (parser.Accept("RETURNS")) function.returns = TypeText(parser);
  while (!parser.Accept("RETURN")) {
    if (const auto comment = parser.StringAfter("COMMENT")) {
      function.comment = *comment;
    } else if (!parser.Accept("LANGUAGE SQL") && !parser.Accept("DETERMINISTIC") &&
               !parser.Accept("NOT DETERMINISTIC") && !parser.Accept("CONTAINS SQL") &&
               !parser.Accept("READS SQL DATA")) {
      parser.Fail();
    }
  }
  function.body = parser.SeesUnlisted("SELECT|WITH") ? fmt::format("({})", parser.QueryText())
                                                     : parser.ExpressionText();
  return function;
}

// Translates the body on the caller's rights, as each call will. Returns its type.
std::string CheckBody(Session& session, const Function& function) {
  query::Input parameters{function.name.name, {.kind = TypeKind::kStruct}};
  for (const auto& [name, type] : function.parameters) {
    parameters.columns.fields.push_back({.name = name, .type = query::ParseDataType(type).type});
  }
  query::Context context = session.QueryContext();
  context.parameters = context.parameter_types = {};  // a later call has none
  query::Query query(session.services, session.caller, std::move(context));
  const query::Term body = query.TypedExpression(function.body, {parameters});
  if (function.returns.empty()) return query::DataTypeName(body.type);
  Cast(body, query::ParseDataType(function.returns).type);
  return function.returns;
}

template <bool kReplaces>
Plan Create(Parser& parser) {
  const bool if_not_exists = !kReplaces && parser.IfNotExists();
  const Path path = FunctionName(parser);
  return [=, definition = ParseDefinition(parser)](Session& session) {
    Function function = definition;
    function.name = session.Table(path);
    function.catalog = session.current_catalog;
    function.schema = session.current_schema;
    Authorize(session, Action::kCreateFunction, Securable::Of(function.name.space));
    const auto replaced = kReplaces ? FindFunction(session.catalog, function.name) : std::nullopt;
    if (replaced) Authorize(session, Action::kAlter, Securable::Function(function.name));
    function.returns = CheckBody(session, function);
    const auto held = session.catalog.relations().Lock(function.name);
    return Unless(if_not_exists, ErrorCode::kAlreadyExists, [&] {
      SaveFunction(session.catalog, session.caller, function, replaced ? &*replaced : nullptr);
    });
  };
}

Plan Drop(Parser& parser) {
  const bool if_exists = parser.IfExists();
  return [if_exists, path = FunctionName(parser)](Session& session) {
    const catalog::RelationName name = session.Table(path);
    return Unless(if_exists, ErrorCode::kNotFound, [&] {
      const auto held = session.catalog.relations().Lock(name);
      Authorize(session, Action::kAlter, Securable::Function(name));
      DropFunction(session.catalog, session.caller, name);
    });
  };
}

Plan Show(Parser& parser) {
  const Path path = parser.Accept("IN|FROM") ? parser.SchemaName() : Path();
  return [path, pattern = parser.Like()](Session& session) {
    const catalog::NamespaceName space = session.Schema(path);
    Browse(session, space);
    Result result{.columns = {"function"}};
    for (const Function& function : ListFunctions(session.catalog, space)) {
      const Securable object = Securable::Function(function.name);
      if (function.name.space.levels.size() == space.levels.size() &&
          pattern.Matches(function.name.name) && MaySee(session, object)) {
        result.rows.push_back({object.FullName()});
      }
    }
    return result;
  };
}

Plan Describe(Parser& parser) {
  const bool extended = parser.Accept("EXTENDED");
  return [extended, path = FunctionName(parser)](Session& session) {
    const Securable object = Securable::Function(session.Table(path));
    Authorize(session, Action::kBrowse, object);
    const auto function = FindFunction(session.catalog, object.Name());
    if (!function) ThrowMissing(object);
    Result result{.columns = {"function_desc"}};
    const auto add = [&](std::string_view label, std::string_view value) {
      result.rows.push_back({fmt::format("{:<10}{}", label, value)});
    };
    add("Function:", Securable::Function(function->name).FullName());
    add("Type:", "SCALAR");
    if (function->parameters.empty()) add("Input:", "()");
    for (const Function::Parameter& parameter : function->parameters) {
      add(&parameter == function->parameters.data() ? "Input:" : "",
          fmt::format("{} {}", catalog::QuoteName(parameter.name), parameter.type));
    }
    add("Returns:", function->returns);
    if (!extended) return result;
    if (!function->comment.empty()) add("Comment:", function->comment);
    add("Owner:", session.catalog.principals().NameOf(function->owner_id));
    if (MaySeeBody(session.catalog, session.caller, *function)) add("Body:", function->body);
    return result;
  };
}

constexpr auto kStatements = std::to_array<Statement>({
    {"CREATE FUNCTION", Create<false>},
    {"CREATE OR REPLACE FUNCTION", Create<true>},
    {"DROP FUNCTION", Drop},
    {"SHOW FUNCTIONS", Show},
    {"SHOW USER FUNCTIONS", Show},
    {"DESCRIBE|DESC FUNCTION", Describe},
});

}  // namespace

std::span<const Statement> FunctionStatements() { return kStatements; }

}  // namespace tarn::sql
