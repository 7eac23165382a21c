// The table's columns as each format has them, once they are known to agree.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "delta/definition.h"
#include "iceberg/table_metadata.h"
#include "verify/differences.h"

namespace tarn::verify {

// Iceberg's field ids, by the id of the parent and the name in a data file.
using NameMapping = std::map<std::pair<int32_t, std::string>, int32_t>;
inline constexpr int32_t kRootId = -1;

struct Columns {
  // These have the same shape, names and types. Void columns, which hold nothing, are left out.
  Type delta;
  Type iceberg;
  bool delta_reads_by_id = false;
  NameMapping name_mapping;
  // Positions in both, in the order of the partition tuple.
  std::vector<size_t> partition_columns;
  std::vector<Type> partition_types;
};

// Compares the schemas and the partitioning. Returns nullopt if they differ, since files cannot be
// compared then. Throws kInvalidArgument for a malformed name mapping.
std::optional<Columns> MatchColumns(const delta::Definition& definition,
                                    const iceberg::TableMetadata& metadata,
                                    Differences& differences);

}  // namespace tarn::verify
