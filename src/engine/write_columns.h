// The columns of a table's data files, as COPY is to write them.
#pragma once
#include <string>
#include <vector>

#include "engine/write.h"

namespace tarn::engine {

// True if the default spec has the column itself, with no transform.
bool IsPartitionColumn(const table::Layout& layout, const Field& field);
// A column's value as it will be read: Delta's protocol takes an empty partition value for null.
std::string AsPartitioned(const table::Layout& layout, const Field& column,
                          const std::string& value);
// Neither format stores a column that is always null.
bool IsStored(const Field& field);

struct FileColumns {
  // Those that are stored, by their physical names at every depth.
  Type stored{.kind = TypeKind::kStruct};
  // For each, an expression over the logical columns, which checks NOT NULL.
  std::vector<std::string> values;
  // COPY's option FIELD_IDS after a comma, or nothing.
  std::string field_ids;
};

FileColumns PlanColumns(const table::Layout& layout, const WriteOptions& options);

// The value of a partition's source column, which may lie in a struct. It checks NOT NULL.
std::string PartitionSource(const table::Layout& layout, int32_t field_id);

// A condition that is true if -0.0 is anywhere in `value`. Empty if its type has no room for one.
std::string HoldsNegativeZero(const Type& type, const std::string& value);

}  // namespace tarn::engine
