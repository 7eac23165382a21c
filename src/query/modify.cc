// INSERT, DELETE and UPDATE.
#include "query/modify.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/scan.h"
#include "engine/sql_text.h"
#include "engine/write_columns.h"
#include "query/conform.h"
#include "query/data_type.h"
#include "query/new_rows.h"
#include "query/quoting.h"

namespace tarn::query {
namespace {

using table::Layout;

struct Fixed {
  const Field* column = nullptr;
  std::string value;
};

// The columns to which PARTITION gives a value.
std::vector<Fixed> FixedColumns(const Layout& layout, const Insert& insert) {
  std::vector<Fixed> fixed;
  for (const auto& [name, value] : insert.partition) {
    const Field& column = ColumnNamed(layout, name);
    if (!engine::IsPartitionColumn(layout, column)) {
      throw Error(ErrorCode::kInvalidArgument, "{} is not a partition column", name)
          .WithHint("use REPLACE WHERE to overwrite by any column");
    }
    if (!value.empty()) fixed.push_back({&column, value});
  }
  return fixed;
}

std::vector<std::string> OtherColumns(const Layout& layout, const std::vector<Fixed>& fixed) {
  std::vector<std::string> names;
  for (const Field& column : layout.columns.fields) {
    if (std::ranges::count(fixed, &column, &Fixed::column) == 0) names.push_back(column.name);
  }
  return names;
}

// Rows of VALUES that can share a query: they say DEFAULT in the same places, and each column's
// values are of one kind. Otherwise they would be brought to a common type, making 7 of '007'.
struct Shape {
  std::vector<std::string> given;  // as Matching::columns
  StringMap forms;                 // by the path to each value, or part of one

  bool operator<(const Shape& other) const {
    return std::tie(given, forms) < std::tie(other.given, other.forms);
  }
};

// `to` is the column's type, if that is known. NULL keeps the form of the value above it.
void NoteForm(const Type& from, const Type* to, const std::string& path, StringMap& forms) {
  constexpr int kMostScale = 18;
  if (IsVoid(from)) return;
  // More decimals change no number, so long as there is room for them.
  const bool may_widen = IsExact(from) && to != nullptr && IsNumeric(*to) &&
                         from.scale <= kMostScale &&
                         from.precision - from.scale <= kMaxDecimalPrecision - kMostScale;
  forms[path] = may_widen ? "" : fmt::format("{} {}", static_cast<int>(from.kind), from.scale);
  for (size_t i = 0; i < from.fields.size(); ++i) {
    NoteForm(from.fields[i].type,
             to != nullptr && i < to->fields.size() ? &to->fields[i].type : nullptr,
             fmt::format("{}.{}", path, i), forms);
  }
}

std::map<Shape, std::string> GroupValues(Query& query, const Layout& layout, const Insert& insert,
                                         const std::vector<std::string>& names) {
  constexpr size_t kMostShapes = 256;
  std::map<Shape, std::string> groups;
  StringMap forms;
  for (const std::vector<GivenValue>& row : insert.values) {
    std::vector<std::string> given = names;
    std::vector<std::string> values;
    for (size_t i = 0; i < row.size(); ++i) {
      if (!row[i] && row.size() == names.size()) given[i].clear();
      values.push_back(row[i].value_or("NULL"));
      const bool is_named = !insert.by_name && i < names.size();
      NoteForm(query.TypedExpression(values.back()).type,
               is_named ? &ColumnNamed(layout, names[i]).type : nullptr, std::to_string(i), forms);
    }
    std::string& text = groups[{given, forms}];
    text += fmt::format("{} ({})", text.empty() ? "VALUES" : ",", fmt::join(values, ", "));
  }
  if (groups.size() > kMostShapes) {
    throw Error(ErrorCode::kLimitExceeded, "VALUES mixes types and DEFAULT in at most {} ways",
                kMostShapes)
        .WithHint("insert the rows in several statements");
  }
  return groups;
}

std::string InsertedRows(Query& query, const Target& target, const Insert& insert,
                         const std::vector<Fixed>& fixed, const std::string& text,
                         const std::vector<std::string>& names) {
  const std::string select = query.Select(text);
  Type columns = query.columns();
  Matching matching{.by_name = insert.by_name,
                    .columns = names,
                    .required = insert.replace_where,
                    .alias = target.alias};
  if (insert.by_name) {
    matching.columns.clear();
    for (const Field& field : columns.fields) matching.columns.push_back(field.name);
  }
  std::string more;
  for (const auto& [column, value] : fixed) {
    Term typed = query.TypedExpression(value);
    more += ", " + typed.sql;
    columns.fields.push_back({.type = std::move(typed.type)});
    matching.columns.push_back(column->name);
  }
  return Conform(query, target.snapshot.layout(), fmt::format("SELECT *{} FROM ({})", more, select),
                 columns, matching);
}

std::string Overwritten(const Insert& insert, const std::vector<Fixed>& fixed) {
  std::vector<std::string> tests;
  if (!insert.replace_where.empty()) tests.push_back('(' + insert.replace_where + ')');
  for (const auto& [column, value] : fixed) {
    tests.push_back(fmt::format("{} <=> CAST(({}) AS {})", NameToken(column->name), value,
                                DataTypeName(column->type)));
  }
  return fmt::to_string(fmt::join(tests, " AND "));
}

}  // namespace

Modified RunInsert(Query& query, const Target& target, const Insert& insert) {
  const Layout& layout = target.snapshot.layout();
  const std::vector<Fixed> fixed = FixedColumns(layout, insert);
  const auto names = insert.columns.empty() ? OtherColumns(layout, fixed) : insert.columns;
  RowChanges changes(query, target.snapshot);
  if (!insert.query.empty()) {
    changes.Insert(InsertedRows(query, target, insert, fixed, insert.query, names));
  }
  for (const auto& [shape, text] : GroupValues(query, layout, insert, names)) {
    changes.Insert(InsertedRows(query, target, insert, fixed, text, shape.given));
  }
  if (insert.overwrite) changes.DeleteWhere(Overwritten(insert, fixed), target.alias);
  return changes.Write();
}

Modified RunDelete(Query& query, const Target& target, const std::string& condition) {
  RowChanges changes(query, target.snapshot);
  changes.DeleteWhere(condition, target.alias);
  return changes.Write();
}

Modified RunUpdate(Query& query, const Target& target, const std::vector<Setting>& settings,
                   const std::string& condition) {
  const Layout& layout = target.snapshot.layout();
  const std::vector<Input> inputs{{target.alias, layout.columns, &layout}};
  const std::string alias = engine::QuoteName(target.alias);
  const std::string test = condition.empty() ? "true" : query.Condition(condition, inputs);
  RowChanges changes(query, target.snapshot);
  changes.Consider(condition.empty() ? Predicate()
                                     : query.Implied(condition, layout, target.alias));
  changes.Pick(fmt::format("SELECT {}, {}, false FROM ({}) AS {} WHERE {}", engine::kFileColumn,
                           engine::kPositionColumn, changes.Scan(), alias, test));
  changes.Replace(SelectNewRows(query, target, settings,
                                {.from = fmt::format("({}) AS {}", changes.Picked(), alias),
                                 .inputs = inputs,
                                 .replaces = true}));
  return changes.Write();
}

}  // namespace tarn::query
