#include "sql/policy_clauses.h"

#include <algorithm>
#include <cctype>

#include "base/url.h"
#include "catalog/functions.h"
#include "derived/bound_policy.h"
#include "sql/helpers.h"

namespace tarn::sql {
namespace {

using catalog::PolicyArgument;
using catalog::PolicyCall;
using catalog::Securable;

constexpr size_t kMostMasks = 1000;

bool IsConstantPart(const Token& token) {
  return token.kind == Token::Kind::kString || IsOneOf(token, "TRUE|FALSE|NULL|-|.") ||
         (token.kind == Token::Kind::kWord &&
          std::isdigit(static_cast<uint8_t>(token.text[0])) != 0);
}

const Field& ColumnNamed(const table::Layout& layout, const std::string& name) {
  const std::vector<Field>& columns = layout.columns.fields;
  auto found = std::ranges::find(columns, name, &Field::name);
  if (found == columns.end()) {
    found = std::ranges::find(columns, AsciiLower(name),
                              [](const Field& column) { return AsciiLower(column.name); });
  }
  if (found != columns.end()) return *found;
  throw Error(ErrorCode::kInvalidArgument, "the table has no column {}", catalog::QuoteName(name));
}

void CheckNotRevealed(const Field& column, const table::Layout& layout,
                      const std::vector<PolicyCall>& masks) {
  const Field* generated = derived::FindRevealing(column, layout, masks);
  if (generated == nullptr) return;
  throw Error(ErrorCode::kInvalidArgument, "cannot mask {}: the column {} is generated from it",
              catalog::QuoteName(column.name), catalog::QuoteName(generated->name))
      .WithHint("mask that column first");
}

}  // namespace

void PolicyClauses::ParseArguments(Parser& parser, Clause& clause) {
  parser.Expect("(");
  if (parser.Accept(")")) return;
  do {
    const size_t mark = parser.Mark();
    while (IsConstantPart(parser.Peek())) parser.Take();
    clause.arguments.push_back(parser.Mark() == mark
                                   ? Argument{parser.Name("a column or a constant"), true}
                                   : Argument{std::string(parser.TextSince(mark))});
  } while (parser.Accept(","));
  parser.Expect(")");
}

bool PolicyClauses::AcceptRowFilter(Parser& parser) {
  if (row_filter_ || !parser.Accept("ROW FILTER")) return false;
  row_filter_ = {parser.DottedName(catalog::kMaxNamespaceLevels + 2, "a function's name")};
  parser.Expect("ON");
  ParseArguments(parser, *row_filter_);
  return true;
}

bool PolicyClauses::AcceptMask(Parser& parser, std::string column) {
  if (!parser.Accept("MASK")) return false;
  if (!masks_.empty() && masks_.back().arguments.front().text == column) {
    parser.Reject("a column has one mask");
  }
  masks_.push_back({parser.DottedName(catalog::kMaxNamespaceLevels + 2, "a function's name"),
                    {{std::move(column), true}}});
  if (parser.Accept("USING COLUMNS")) ParseArguments(parser, masks_.back());
  return true;
}

PolicyCall PolicyClauses::ResolveCall(Session& session, const Clause& clause,
                                      const table::Layout& layout) {
  const Securable object = Securable::Function(session.Table(clause.function));
  Authorize(session, catalog::Action::kExecute, object);
  const auto function = FindFunction(session.catalog, object.Name());
  if (!function) ThrowMissing(object);
  if (function->parameters.size() != clause.arguments.size()) {
    throw Error(ErrorCode::kInvalidArgument, "{} takes {} argument(s), and would be given {}",
                object.Text(), function->parameters.size(), clause.arguments.size())
        .WithHint("a filter gets what follows ON; a mask gets its column, then USING COLUMNS");
  }
  PolicyCall call{.function = function->name, .function_id = function->id};
  for (const auto& [text, is_column] : clause.arguments) {
    call.arguments.push_back(is_column ? PolicyArgument::Of(layout, ColumnNamed(layout, text))
                                       : PolicyArgument{text});
  }
  return call;
}

catalog::Policy PolicyClauses::Resolve(Session& session, const catalog::RelationName& table,
                                       const table::Snapshot& snapshot) const {
  if (Empty()) return {};
  const table::Layout& layout = snapshot.layout();
  catalog::Policy policy{.location = NormalizeUrl(layout.location)};
  if (row_filter_) policy.row_filter = ResolveCall(session, *row_filter_, layout);
  for (const Clause& mask : masks_) policy.masks.push_back(ResolveCall(session, mask, layout));
  std::vector<PolicyCall> all =
      FindPolicy(session.catalog, table).value_or(catalog::Policy()).masks;
  all.insert(all.end(), policy.masks.begin(), policy.masks.end());
  if (all.size() > kMostMasks) {
    throw Error(ErrorCode::kLimitExceeded, "a table has at most {} masks", kMostMasks);
  }
  for (const PolicyCall& mask : policy.masks) {
    CheckNotRevealed(*mask.arguments.front().FindIn(layout), layout, all);
  }
  derived::CheckPolicy(session.services, table, policy, snapshot, session.stop);
  return policy;
}

void AddPolicy(Session& session, const catalog::RelationName& table, const catalog::Policy& added) {
  const std::string object = Securable::Of(table).Text();
  for (const PolicyCall* call : added.Calls()) {
    const bool is_filter = added.row_filter && call == &*added.row_filter;
    session.caller.Note(is_filter ? "set row filter" : "set mask", object,
                        fmt::format("{}({})", Securable::Function(call->function).FullName(),
                                    call->ArgumentsText({})));
  }
  EditPolicy(session.catalog, session.caller, table, [&](catalog::Policy& policy) {
    policy.location = added.location;
    if (added.row_filter) policy.row_filter = added.row_filter;
    for (const PolicyCall& mask : added.masks) {
      std::erase_if(policy.masks, [&](const PolicyCall& old) {
        return old.arguments.front().IsSameColumn(mask.arguments.front());
      });
      policy.masks.push_back(mask);
    }
  });
}

}  // namespace tarn::sql
