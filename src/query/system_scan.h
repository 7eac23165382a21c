// What the definition of a system table works with.
#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/catalog.h"
#include "engine/engine.h"
#include "query/system_tables.h"
#include "table/pruning.h"

namespace tarn::query {

class SystemScan;

struct SystemTable {
  std::string_view name;  // with its schema, unless that is information_schema
  // Names between commas, each with its type unless it is a string.
  std::string_view columns;
  void (*fill)(SystemScan& scan);
  // If set, what DuckDB selects, with {} for the rows that were added.
  std::string_view select;
  // If set, the columns of the rows that are added, in place of `columns`.
  std::string_view added_columns;
};

std::span<const SystemTable> InformationSchema();
std::span<const SystemTable> SystemCatalog();

// One reading of a system table. Its rows go to the worker in chunks, so the server holds few.
class SystemScan {
 public:
  SystemScan(catalog::Catalog& catalog, catalog::Caller& caller, std::string catalog_name,
             const SystemTable& table, engine::Worker& worker, const Predicate& filter);

  catalog::Catalog& catalog() const { return catalog_; }
  catalog::Caller& caller() const { return caller_; }
  // The catalog that the table was named in.
  const std::string& catalog_name() const { return catalog_name_; }
  bool Allows(catalog::Action action, const catalog::Securable& object) const;

  // False only if the query keeps no row with such a value. True if there is no such column.
  bool Wants(std::string_view column, const table::ValueRange& range) const;
  bool Wants(std::string_view column, const std::string& value) const;

  void Add(engine::TextRow row);
  // Returns a SELECT of the table.
  std::string Finish();

 private:
  void Send();

  catalog::Catalog& catalog_;
  catalog::Caller& caller_;
  const std::string catalog_name_;
  const SystemTable& table_;
  engine::Worker& worker_;
  const table::Layout layout_;
  const table::Pruner pruner_;
  std::vector<engine::TextRow> rows_;
  size_t bytes_ = 0;
  std::vector<std::string> chunks_;
};

// Cells.
std::optional<std::string> TimeCell(std::optional<int64_t> ms);
std::optional<std::string> NumberCell(std::optional<int64_t> number);
std::optional<std::string> UnlessEmpty(std::string text);

}  // namespace tarn::query
