#include "metastore/contents.h"

#include <fmt/ranges.h>

#include <array>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "metastore/migrations.h"
#include "metastore/sqlite.h"

namespace tarn::metastore {
namespace {

using Parameter = Parameters::value_type;
using Places = std::vector<size_t>;

constexpr size_t kMostColumns = 32;
constexpr size_t kPageRows = 200;

// Parameters are a braced list, whose length is fixed when it is compiled.
void AsParameters(const std::vector<Parameter>& values,
                  const std::function<void(Parameters)>& use) {
  const auto run = [&]<size_t... kPlace>(std::index_sequence<kPlace...>) {
    if (sizeof...(kPlace) == values.size()) use({values[kPlace]...});
  };
  [&]<size_t... kCount>(std::index_sequence<kCount...>) {
    (run(std::make_index_sequence<kCount>()), ...);
  }(std::make_index_sequence<kMostColumns + 1>());
}

Places All(const TableShape& table) {
  Places places(table.columns.size());
  std::iota(places.begin(), places.end(), 0);
  return places;
}

std::vector<Parameter> Values(const TableShape& table, const Row& row, const Places& places) {
  std::vector<Parameter> values;
  for (const size_t i : places) {
    if (std::holds_alternative<int64_t>(row.values.at(i))) {
      values.emplace_back(row.Number(i));
    } else if (table.is_binary[i]) {
      values.emplace_back(Bytes{row.Text(i)});
    } else {
      values.emplace_back(std::string_view(row.Text(i)));
    }
  }
  return values;
}

std::string Names(const TableShape& table, const Places& places) {
  std::vector<std::string_view> names;
  for (const size_t i : places) names.push_back(table.columns[i]);
  return fmt::to_string(fmt::join(names, ", "));
}

std::string Marks(size_t count) {
  std::string marks = "$1";
  for (size_t i = 2; i <= count; ++i) marks += fmt::format(", ${}", i);
  return marks;
}

}  // namespace

std::vector<TableShape> ShapesAfter(int64_t steps) {
  const auto model = PeekIntoSqlite(":memory:");
  Migrate(*model, Migrations().first(steps));
  std::vector<TableShape> tables;
  for (const Row& row : model->Query("SELECT name FROM sqlite_schema WHERE type = 'table' AND "
                                     "name NOT IN ('migrations', 'changes', 'replicas', 'plans', "
                                     "'plan_pages', 'errands') ORDER BY rowid")) {
    TableShape& table = tables.emplace_back(TableShape{.name = row.Text(0)});
    for (const Row& column :
         model->Query("SELECT name, type, pk FROM pragma_table_info($1)", {table.name})) {
      if (const auto place = static_cast<size_t>(column.Number(2)); place > 0) {
        table.key.resize(std::max(table.key.size(), place));
        table.key[place - 1] = table.columns.size();
      }
      table.columns.push_back(column.Text(0));
      table.is_binary.push_back(column.Text(1) == "BYTEA");
    }
    if (table.columns.size() > kMostColumns) {
      throw Error(ErrorCode::kInternal, "the metastore's table {} is too wide", table.name);
    }
  }
  return tables;
}

void VisitRows(Connection& db, const TableShape& table, const std::function<void(Row&)>& visit) {
  const std::string select = fmt::format("SELECT {} FROM {}", Names(table, All(table)), table.name);
  const std::string key = Names(table, table.key);
  const std::string page = key.empty() ? "" : fmt::format(" ORDER BY {} LIMIT {}", key, kPageRows);
  const std::string next =
      fmt::format("{} WHERE ({}) > ({}){}", select, key, Marks(table.key.size()), page);
  for (std::vector<Row> rows = db.Query(select + page); !rows.empty();) {
    const Row last = rows.back();
    for (Row& row : rows) visit(row);
    if (key.empty()) return;
    AsParameters(Values(table, last, table.key), [&](auto after) { rows = db.Query(next, after); });
  }
}

void InsertRow(Connection& db, const TableShape& table, const Row& row) {
  const Places all = All(table);
  const std::string sql = fmt::format("INSERT INTO {} ({}) VALUES ({})", table.name,
                                      Names(table, all), Marks(all.size()));
  AsParameters(Values(table, row, all), [&](auto values) { db.Defer(sql, values); });
}

void UpdateRow(Connection& db, const TableShape& table, const Row& row) {
  const Places all = All(table);
  std::vector<std::string> same;
  for (const size_t i : table.key) same.push_back(fmt::format("{} = ${}", table.columns[i], i + 1));
  const std::string sql =
      fmt::format("UPDATE {} SET ({}) = ({}) WHERE {}", table.name, Names(table, all),
                  Marks(all.size()), fmt::join(same, " AND "));
  AsParameters(Values(table, row, all), [&](auto values) { db.Execute(sql, values); });
}

}  // namespace tarn::metastore
