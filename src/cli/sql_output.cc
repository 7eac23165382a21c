#include "cli/sql_output.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_writer.h"
#include "cli/report.h"

namespace tarn::cli {
namespace {

// A longer value overflows its column, rather than widen every row.
constexpr size_t kMaxColumnWidth = 120;

// The header, then the rows.
std::vector<sql::Row> LinesOf(const sql::Result& result) {
  if (result.columns.empty()) return {};
  std::vector<sql::Row> lines(1);
  for (const sql::Column& column : result.columns) lines.front().emplace_back(column.name);
  lines.insert(lines.end(), result.rows.begin(), result.rows.end());
  return lines;
}

// In terminal cells, which is what fmt pads by.
size_t WidthOf(std::string_view text) {
  return kMaxColumnWidth - (fmt::formatted_size("{:<{}}", text, kMaxColumnWidth) - text.size());
}

std::string CsvField(const sql::Cell& cell) {
  if (!cell) return "";
  if (!cell->empty() && cell->find_first_of(",\"\r\n") == std::string::npos) return *cell;
  std::string quoted = "\"";
  for (const char c : *cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

std::string AsTable(const sql::Result& result) {
  std::vector<sql::Row> lines = LinesOf(result);
  if (lines.empty()) return "OK\n";
  std::vector<size_t> widths(result.columns.size());
  for (sql::Row& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) {
      line[i] = Printable(line[i].value_or("NULL"));
      widths[i] = std::max(widths[i], WidthOf(line[i].value_or("")));
    }
  }
  sql::Row& rule = *lines.emplace(lines.begin() + 1);
  for (const size_t width : widths) rule.emplace_back(std::string(width, '-'));
  std::string text;
  for (const sql::Row& line : lines) {
    for (size_t i = 0; i + 1 < line.size(); ++i) {
      text += fmt::format("{:<{}}  ", line[i].value_or(""), widths[i]);
    }
    text += line.back().value_or("") + '\n';
  }
  return text + fmt::format("({} row{})\n", result.rows.size(), result.rows.size() == 1 ? "" : "s");
}

std::string AsCsv(const sql::Result& result) {
  std::string text;
  for (const sql::Row& line : LinesOf(result)) {
    for (const sql::Cell& cell : line) text += CsvField(cell) + ',';
    text.back() = '\n';
  }
  return text;
}

std::string AsJson(const sql::Result& result) {
  JsonWriter out;
  out.BeginArray();
  for (const sql::Row& row : result.rows) {
    out.BeginObject();
    for (size_t i = 0; i < row.size(); ++i) {
      const sql::Cell& cell = row[i];
      const bool is_text = cell && result.columns[i].type == sql::ColumnType::kString;
      out.Key(result.columns[i].name);
      is_text ? out.Value(*cell) : out.Raw(cell.value_or("null"));
    }
    out.EndObject();
  }
  return out.EndArray().Take() + '\n';
}

}  // namespace tarn::cli
