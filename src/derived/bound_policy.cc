#include "derived/bound_policy.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "catalog/securable.h"
#include "derived/copy.h"
#include "engine/scan.h"
#include "engine/sql_text.h"
#include "query/casts.h"
#include "query/cursor.h"

namespace tarn::derived {
namespace {

using catalog::PolicyArgument;
using catalog::PolicyCall;

constexpr std::string_view kRow = "__tarn_row";

// If a column has gone since, it may be the masked one under an earlier identity.
bool WasAddedLater(const PolicyArgument& column, const table::Layout& old,
                   const table::Layout& newest) {
  return column.FindIn(newest) != nullptr &&
         std::ranges::all_of(old.columns.fields, [&](const Field& field) {
           return PolicyArgument::Of(old, field).FindIn(newest) != nullptr;
         });
}

bool Mentions(std::string_view expression, const Field& column) {
  query::Lexer lexer(expression);
  for (query::Token token = lexer.Next(); token.kind != query::Token::Kind::kEnd;
       token = lexer.Next()) {
    if (IsName(token) && catalog::FoldName(token.text) == catalog::FoldName(column.name))
      return true;
  }
  return false;
}

}  // namespace

const Field* FindRevealing(const Field& column, const table::Layout& layout,
                           const std::vector<PolicyCall>& masks) {
  for (const auto& [id, rules] : layout.column_rules) {
    const Field* generated = FindField(layout.columns, id);
    const auto masks_it = [&](const PolicyCall& mask) {
      return mask.arguments.front().FindIn(layout) == generated;
    };
    if (Mentions(rules.generated_as, column) && std::ranges::none_of(masks, masks_it))
      return generated;
  }
  return nullptr;
}

bool IsArrangedByMasked(const table::Layout& layout, const catalog::Policy& policy) {
  std::vector<int32_t> keys = layout.cluster_by;
  for (const iceberg::PartitionSpec& spec : layout.specs) {
    for (const iceberg::PartitionField& field : spec.fields) keys.push_back(field.source_id);
  }
  return std::ranges::any_of(policy.masks, [&](const PolicyCall& mask) {
    const Field* column = mask.arguments.front().FindIn(layout);
    return column != nullptr && std::ranges::any_of(keys, [&](int32_t id) {
             return id == column->id || FindField(column->type, id) != nullptr;
           });
  });
}

BoundPolicy::BoundPolicy(const catalog::RelationName& table, const catalog::Policy& policy,
                         const table::Layout& layout,
                         const std::function<table::SnapshotPtr()>& load_newest)
    : layout_(layout) {
  for (const Field& column : layout.columns.fields) untouched_.insert(column.name);
  const auto bind = [&](const PolicyCall& call) {
    std::vector<std::string> arguments;
    for (const PolicyArgument& argument : call.arguments) {
      const Field* column = argument.FindIn(layout);
      if (argument.IsColumn() && column == nullptr) {
        throw PolicyError(
            Error(ErrorCode::kForbidden,
                  "the policy of {} cannot be applied: this version has no column {}",
                  catalog::Securable::Of(table).FullName(), catalog::QuoteName(argument.text))
                .WithHint("read a version that has it, or have the table's owner drop the row "
                          "filter or the mask that names it"));
      }
      if (column != nullptr) untouched_.erase(column->name);
      arguments.push_back(column != nullptr
                              ? fmt::format("{}.{}", kRow, catalog::QuoteName(column->name))
                              : argument.text);
    }
    return CallText(call.function, arguments);
  };
  if (policy.row_filter) filter_ = bind(*policy.row_filter);
  for (const PolicyCall& mask : policy.masks) {
    const PolicyArgument& column = mask.arguments.front();
    if (column.FindIn(layout) == nullptr &&
        WasAddedLater(column, layout, load_newest()->layout())) {
      continue;
    }
    masks_[column.NameIn(layout)] = bind(mask);
  }
}

std::string BoundPolicy::Select(query::Query& query, std::string_view scan,
                                const Type& columns) const {
  const std::vector<query::Input> row = {{std::string(kRow), layout_.columns}};
  std::vector<std::string> values;
  for (const Field& column : columns.fields) {
    const std::string name = engine::QuoteName(column.name);
    const auto raw = std::ranges::find(layout_.columns.fields, column.name, &Field::name);
    if (raw == layout_.columns.fields.end()) {
      throw Error(ErrorCode::kCorrupt, "the table lacks its published column {}", column.name);
    }
    const auto mask = masks_.find(column.name);
    const std::string value = mask == masks_.end()
                                  ? fmt::format("{}.{}", kRow, name)
                                  : Cast(query.TypedExpression(mask->second, row), raw->type).sql;
    values.push_back(
        fmt::format("CAST({} AS {}) AS {}", value, engine::SqlType(column.type), name));
  }
  // The filter comes first, so that a mask never meets, and fails on, a hidden row.
  return fmt::format("SELECT {0}, {1} FROM (SELECT * FROM ({2}) {3} WHERE {4}) {3}",
                     fmt::join(values, ", "), engine::kFileColumn, scan, kRow,
                     query.Condition(filter_, row));
}

void CheckPolicy(const query::Services& services, const catalog::RelationName& table,
                 const catalog::Policy& policy, const table::Snapshot& snapshot,
                 const std::stop_token& stop) {
  EffectivePolicies policies(services);
  policies.LoadBasis(table, policy, stop);
  const table::Layout& layout = snapshot.layout();
  const BoundPolicy bound(table, policy, layout,
                          [&] { return table::SnapshotPtr(table::SnapshotPtr(), &snapshot); });
  catalog::Caller server = PolicyCaller(services.catalog);
  query::Query query(policies.services(), server, PolicyContext(stop, server.principal));
  const std::string scan = PrepareScan(query.worker(), snapshot, {}, {.position = true});
  query.worker().Describe(bound.Select(query, scan, CopyColumns(layout.columns)));
}

}  // namespace tarn::derived
