// What ANALYZE last found in a table. It is among the table's settings in the catalog.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "catalog/catalog.h"
#include "table/layout.h"

namespace tarn::catalog {

struct Statistics {
  int64_t bytes = 0;
  std::optional<int64_t> rows;
  std::map<std::string, StringMap> columns;  // each one's figures, by StatisticsKey

  // As DESCRIBE shows it.
  std::string Text() const;
};

// It outlasts a rename, and passes to no later column of the same name.
std::string StatisticsKey(const table::Layout& layout, const Field& column);

// Gives nullopt also if the caller may not read every value of the table.
std::optional<Statistics> FindStatistics(Catalog& catalog, const Caller& caller,
                                         const RelationName& table);
// Keeps the figures of other columns. Blocks.
void StoreStatistics(Catalog& catalog, Caller& caller, const RelationName& table,
                     const Statistics& statistics);

}  // namespace tarn::catalog
