// What a statement returns.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "schema/type.h"

namespace tarn::sql {

enum class ColumnType : uint8_t { kString, kBoolean, kLong, kTimestamp };

struct Column {
  // NOLINTNEXTLINE(google-explicit-constructor): so that a list of names is a list of columns
  Column(const char* name, ColumnType type = ColumnType::kString);
  Column(std::string name, Type type) : name(std::move(name)), type(std::move(type)) {}

  std::string name;
  Type type;
};

// Every value is text, as the Statement Execution API sends it. Nullopt is NULL.
using Cell = std::optional<std::string>;
using Row = std::vector<Cell>;

Cell BooleanCell(bool value);
// 2024-05-01T12:00:00.000Z
Cell TimestampCell(std::optional<int64_t> ms);

// With no columns, it is the result of a statement that returns nothing.
struct Result {
  std::vector<Column> columns;
  std::vector<Row> rows;  // a query adds its own to Session::rows instead
  // It holds a secret, so it is sent once and never kept for a later fetch.
  bool secret = false;
};

}  // namespace tarn::sql
