// ANALYZE, for both formats: measures a table and its columns.
#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/text.h"
#include "engine/engine.h"
#include "iceberg/puffin.h"
#include "table/table.h"

namespace tarn::maintain {

struct Analysis {
  int64_t rows = 0;
  // For each column, by the names that DESCRIBE gives them: min, distinct_count and so on.
  std::vector<StringMap> figures;
  std::vector<iceberg::ColumnSketch> sketches;
};

// True for the types whose values have an order and a binary form.
bool CanAnalyze(const Type& type);

// `columns` are at the top level. Blocks.
Analysis Analyze(engine::Worker& worker, const table::Snapshot& snapshot,
                 std::span<const table::DataFile> files, std::span<const Field> columns);

// Makes the sketches the snapshot's statistics file, by which engines order their joins. Only an
// Iceberg table has one. Blocks.
void ShareWithEngines(ObjectStore& store, table::Table& table, const table::Snapshot& snapshot,
                      const Analysis& analysis);

}  // namespace tarn::maintain
