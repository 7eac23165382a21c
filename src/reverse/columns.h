// An Iceberg table's columns as Delta's: which of them Delta has, and how its readers find them.
#pragma once
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "delta/shape.h"
#include "publish/file_schema.h"
#include "table/layout.h"

namespace tarn::reverse {

// Throws kUnsupported, naming the column, unless Delta can express them all.
void CheckColumns(const Type& columns);

// What the files of one Parquet schema hold of a table's columns.
struct StoredColumns {
  // Finds them as Iceberg does. Throws kUnsupported if Delta would read other values.
  StoredColumns(const publish::FileSchema& file, const table::Layout& layout);

  struct Name {
    int32_t parent = 0;  // 0 for the table
    int32_t id = 0;      // 0 for what is no column of the table now
    std::string text;
  };
  bool has_ids = false;
  std::vector<Name> names;  // of every struct's members
  std::set<int32_t> ids;    // of the columns that they hold
};

// Most of Delta's readers go by names alone, even where the log tells them to go by ids, while
// Iceberg's writers give a column whatever name it has at the time.
struct Mapping {
  // The least that finds each column in all of `files`. Throws kUnsupported if none does.
  Mapping(const Type& table_columns, std::span<const StoredColumns* const> files);

  // Differs whenever the statistics of such a file would be written differently.
  std::string Signature(const StoredColumns& file) const;

  delta::ColumnMapping mode = delta::ColumnMapping::kNone;
  Type columns;  // with their physical names
  // delta-rs would accept the table as it is mapped, and give wrong values.
  bool misleads = false;
};

}  // namespace tarn::reverse
