#include "delta/column_references.h"

#include <algorithm>
#include <cctype>

namespace tarn::delta {
namespace {

bool IsWordByte(unsigned char c) { return c >= 0x80 || std::isalnum(c) != 0 || c == '_'; }

bool AtName(std::string_view sql) { return !sql.empty() && (sql[0] == '`' || IsWordByte(sql[0])); }

void SkipString(std::string_view& sql) {
  size_t end = 1;
  while (end < sql.size() && sql[end] != sql[0]) end += sql[end] == '\\' ? 2 : 1;
  sql.remove_prefix(std::min(end + 1, sql.size()));
}

std::string TakeName(std::string_view& sql) {
  std::string name;
  if (sql[0] != '`') {
    for (; !sql.empty() && IsWordByte(sql[0]); sql.remove_prefix(1)) name += sql[0];
    return name;
  }
  while (sql.starts_with('`')) {
    const size_t end = std::min(sql.find('`', 1), sql.size());
    name += sql.substr(1, end - 1);
    sql.remove_prefix(std::min(end + 1, sql.size()));
    if (sql.starts_with('`')) name += '`';
  }
  return name;
}

}  // namespace

std::vector<ColumnPath> ColumnReferences(std::string_view sql) {
  std::vector<ColumnPath> paths;
  while (!sql.empty()) {
    if (sql[0] == '\'' || sql[0] == '"') {
      SkipString(sql);
    } else if (!AtName(sql)) {
      sql.remove_prefix(1);
    } else {
      ColumnPath path = {TakeName(sql)};
      while ((sql = Trim(sql)).starts_with('.') && AtName(sql = Trim(sql.substr(1))))
        path.push_back(TakeName(sql));
      if (!sql.starts_with('(')) paths.push_back(std::move(path));
    }
  }
  return paths;
}

bool IsAtOrBeneath(const ColumnPath& path, const ColumnPath& column) {
  return std::ranges::mismatch(column, path, {}, AsciiLower, AsciiLower).in1 == column.end();
}

std::string FormatPath(const ColumnPath& path) {
  std::string text;
  for (const std::string& name : path) {
    const char* quote = std::ranges::all_of(name, IsWordByte) ? "" : "`";
    text += text.empty() ? "" : ".";
    text += quote;
    for (const char c : name) text.append(c == '`' ? 2 : 1, c);
    text += quote;
  }
  return text;
}

}  // namespace tarn::delta
