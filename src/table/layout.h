// What a table's files look like, and the rules that its rows obey, in terms common to both
// formats.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "iceberg/table_metadata.h"
#include "schema/type.h"

namespace tarn::table {

enum class Format : uint8_t { kDelta, kIceberg };

// How a reader finds a column in a Parquet file.
enum class ColumnMatch : uint8_t {
  kById,            // Iceberg, and Delta in id mode. A file without ids needs `name_mapping`.
  kByPhysicalName,  // any other Delta table
};

// What a file cannot tell about a column. Expressions are in Spark's SQL.
struct ColumnRules {
  // Delta's byte, short, char(n) or varchar(n), which `Type` holds as int or string.
  std::string narrow_type;
  std::string generated_as;
  std::string default_value;

  bool operator==(const ColumnRules&) const = default;
};

// How a statement takes rows out of a file.
enum class RowDeletes : uint8_t { kRewriteFile, kMarkRows };

// The columns of a data file that keep a row's identity when it moves to another file.
struct RowLineage {
  Field row_id;
  Field last_updated;  // Iceberg's sequence number, or Delta's commit version

  bool operator==(const RowLineage&) const = default;
};

struct Layout {
  Format format = Format::kDelta;
  std::string location;
  std::string data_folder;  // where new data files go

  // Every field, at every depth, has an id of its own. Where Delta gives none it is made up, and
  // holds for this layout alone.
  Type columns{.kind = TypeKind::kStruct};
  ColumnMatch match = ColumnMatch::kById;
  std::string name_mapping;  // Iceberg's JSON, or empty

  // A Delta table has one, of identity fields.
  std::vector<iceberg::PartitionSpec> specs;
  int32_t default_spec_id = 0;
  std::vector<int32_t> cluster_by;  // field ids

  StringMap properties;
  std::string comment;

  // The rest is for writers.
  bool writes_field_ids = true;
  bool writes_element_ids = true;  // those of lists and maps too
  bool writes_partition_columns = true;
  std::map<int32_t, ColumnRules> column_rules;  // by field id
  StringMap constraints;                        // by name: conditions in Spark's SQL
  RowDeletes row_deletes = RowDeletes::kRewriteFile;
  bool change_data_feed = false;
  std::optional<RowLineage> row_lineage;

  // Throws kCorrupt if there is none.
  const iceberg::PartitionSpec& Spec(int32_t spec_id) const;
  bool operator==(const Layout&) const = default;
};

}  // namespace tarn::table
