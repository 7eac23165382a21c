#include "query/conform.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "engine/nested_sql.h"
#include "engine/scan.h"
#include "engine/sql_text.h"
#include "engine/write_columns.h"
#include "query/casts.h"
#include "query/store_value.h"

namespace tarn::query {
namespace {

using engine::QuoteName;
using table::Layout;

constexpr std::string_view kRow = "__tarn_row";

// For each of the table's columns that is given, the position of the query's.
using Sources = std::map<int32_t, size_t>;

Sources MatchColumns(const Layout& layout, const Type& columns, const Matching& matching) {
  std::vector<std::string> names = matching.columns;
  if (names.empty()) {
    for (const Field& field : (matching.by_name ? columns : layout.columns).fields) {
      names.push_back(field.name);
    }
  }
  if (names.size() != columns.fields.size()) {
    throw Error(ErrorCode::kInvalidArgument, "{} values are given for {} columns ({})",
                columns.fields.size(), names.size(), fmt::join(names, ", "))
        .WithHint("list the columns after the table's name, or use BY NAME");
  }
  Sources sources;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!names[i].empty() && !sources.emplace(ColumnNamed(layout, names[i]).id, i).second) {
      throw Error(ErrorCode::kInvalidArgument, "column {} is given twice", names[i]);
    }
  }
  return sources;
}

// Whoever writes a table's metadata chooses its rules, so they must not read with a writer's
// rights.
Term Rule(Query& query, std::string_view what, std::string_view sql,
          const std::vector<Input>& inputs) try {
  return query.StoredExpression(sql, inputs);
} catch (const Error& error) {
  throw error.In(fmt::format("cannot apply {}", what));
}

std::string StoreColumns(Query& query, const Layout& layout, std::string_view select,
                         const Type& columns, const Sources& sources, const Matching& matching) {
  std::vector<std::string> names;
  while (names.size() < columns.fields.size())
    names.push_back(fmt::format("__tarn_s{}", names.size()));
  std::string defaults;  // as further columns, so that each is computed once for a row
  std::vector<std::string> values;
  for (const Field& column : layout.columns.fields) {
    const table::ColumnRules& rules = RulesOf(layout, column);
    Term source{"NULL", {}};
    if (const auto given = sources.find(column.id); given != sources.end()) {
      source = {names[given->second], columns.fields[given->second].type};
    } else if (!rules.default_value.empty()) {
      const Term value = Rule(query, "the default of " + column.name, rules.default_value, {});
      source = {fmt::format("__tarn_d{}", values.size()), value.type};
      defaults += fmt::format(", {} AS {}", value.sql, source.sql);
    }
    const std::string value = StoreValue(layout, column, source.sql, source.type, matching.by_name);
    values.push_back(engine::AsPartitioned(layout, column, value) + " AS " +
                     QuoteName(column.name));
  }
  if (!matching.carried.empty()) values.push_back(matching.carried);
  return fmt::format("SELECT {} FROM (SELECT *{} FROM ({}) AS __tarn_given({}))",
                     fmt::join(values, ", "), defaults, select, fmt::join(names, ", "));
}

using Row = std::vector<Input>;  // just one

std::string Replace(const std::string& select, const Row& row,
                    const std::vector<std::string>& columns) {
  if (columns.empty()) return select;
  return fmt::format("SELECT * REPLACE ({}) FROM ({}) AS {}", fmt::join(columns, ", "), select,
                     QuoteName(row[0].alias));
}

std::string RowColumn(const Row& row, const Field& column) {
  return QuoteName(row[0].alias) + '.' + QuoteName(column.name);
}

std::string Generate(Query& query, const Layout& layout, const std::string& select,
                     const Sources& sources, const Row& row) {
  std::vector<std::string> generated;
  for (const Field& column : layout.columns.fields) {
    const std::string& rule = RulesOf(layout, column).generated_as;
    if (rule.empty()) continue;
    const Term computed = Rule(query, "generated column " + column.name, rule, row);
    std::string value =
        StoreValue(layout, column, Cast(computed, column.type).sql, column.type, false);
    if (sources.contains(column.id)) {
      value = engine::FailIf(
          fmt::format("{} IS DISTINCT FROM {}", RowColumn(row, column), value),
          engine::QuoteString(fmt::format(
              "column {} is generated as {}, and a row gives it another value", column.name, rule)),
          RowColumn(row, column));
    }
    generated.push_back(value + " AS " + QuoteName(column.name));
  }
  return Replace(select, row, generated);
}

// The checks ride on a column. As a filter they could be pushed down to rows that the query drops.
std::string Check(Query& query, const Layout& layout, const std::string& select,
                  const std::string& required, const Row& row) {
  std::string cases;
  const auto demand = [&](const std::string& condition, const std::string& message) {
    cases +=
        fmt::format(" WHEN {} IS NOT TRUE THEN error({})", condition, engine::QuoteString(message));
  };
  for (const auto& [name, condition] : layout.constraints) {
    const std::string what = fmt::format("CHECK constraint {} ({})", name, condition);
    demand(Rule(query, what, condition, row).sql, what + " is violated by a row");
  }
  if (!required.empty()) {
    demand(query.Expression(required, row),
           fmt::format("a new row does not pass the condition of REPLACE WHERE ({})", required));
  }
  const auto carrier = std::ranges::find_if(layout.columns.fields, engine::IsStored);
  if (cases.empty() || carrier == layout.columns.fields.end()) return select;
  return Replace(select, row,
                 {fmt::format("CASE{} ELSE {} END AS {}", cases, RowColumn(row, *carrier),
                              QuoteName(carrier->name))});
}

}  // namespace

const Field& ColumnNamed(const Layout& layout, std::string_view name) {
  if (const Field* column = FindMember(layout.columns, name)) return *column;
  std::vector<std::string_view> names;
  for (const Field& column : layout.columns.fields) names.push_back(column.name);
  throw Error(ErrorCode::kInvalidArgument, "the table has no column {}", name)
      .WithHint(fmt::format("its columns are {}", fmt::join(names, ", ")));
}

const table::ColumnRules& RulesOf(const Layout& layout, const Field& column) {
  static const table::ColumnRules none;
  const auto found = layout.column_rules.find(column.id);
  return found == layout.column_rules.end() ? none : found->second;
}

std::string Conform(Query& query, const Layout& layout, std::string_view select,
                    const Type& columns, const Matching& matching) {
  const Sources sources = MatchColumns(layout, columns, matching);
  const Row row{{matching.alias, layout.columns, &layout}};
  const std::string stored = StoreColumns(query, layout, select, columns, sources, matching);
  return Check(query, layout, Generate(query, layout, stored, sources, row), matching.required,
               row);
}

std::vector<table::NewFile> WriteQuery(Query& query, const Layout& layout, std::string_view select,
                                       const Matching& matching) {
  const Type columns = query.columns();
  return engine::WriteFiles(query.worker(), layout,
                            Conform(query, layout, select, columns, matching));
}

void CheckConstraint(Query& query, const table::Snapshot& snapshot, std::string_view name,
                     std::string_view condition) {
  const std::string what = fmt::format("CHECK constraint {} ({})", name, condition);
  const Term test = Rule(query, what, condition,
                         {{std::string(kRow), snapshot.layout().columns, &snapshot.layout()}});
  if (test.type.kind != TypeKind::kBoolean) {
    throw Error(ErrorCode::kInvalidArgument, "{} is not a condition", what);
  }
  const std::string rows = engine::PrepareScan(query.worker(), snapshot, snapshot.LoadFiles({}));
  const auto count = query.worker().QueryText(
      fmt::format("SELECT count(*) FROM ({}) AS {} WHERE {} IS NOT TRUE", rows, kRow, test.sql));
  if (count[0][0] == "0") return;
  throw Error(ErrorCode::kInvalidArgument, "{} rows violate the new {}", *count[0][0], what)
      .WithHint("update or delete them first");
}

}  // namespace tarn::query
