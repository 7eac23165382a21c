// What a table's protocol and metaData actions say, checked against what Tarn can read.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "delta/actions.h"
#include "schema/type.h"

namespace tarn::delta {

enum class ColumnMapping : uint8_t { kNone, kName, kId };

// What a column's metadata asks of writers. Expressions are in Spark's SQL.
struct ColumnRules {
  std::string narrow_type;  // byte, short, char(n) or varchar(n)
  std::string generated_as;
  std::string default_value;
  std::string invariant;  // as the schema has it, wrapped in JSON
  bool identity = false;

  bool operator==(const ColumnRules&) const = default;
};

struct Definition {
  TableActions actions;
  std::string table_id;
  std::optional<std::string> description;
  StringMap configuration;
  ColumnMapping column_mapping = ColumnMapping::kNone;
  // Every field has its physical name. Its id is 0 where Delta gives it none: everywhere without
  // column mapping, and in lists and maps without IcebergCompat.
  Type columns{.kind = TypeKind::kStruct};
  std::vector<size_t> partition_columns;  // positions in `columns`
  std::vector<std::string> collated_columns;
  // By the field's place in the order of VisitFields. Most fields have none.
  std::map<size_t, ColumnRules> column_rules;

  // True if the table property is "true".
  bool Enables(std::string_view property) const;
  bool IsPartitionColumn(size_t position) const;
};

// Throws kUnsupported for a reader version, feature or type that Tarn does not know, and kCorrupt
// if either action is missing or malformed.
Definition ParseDefinition(TableActions actions);

// True if Delta reads a file's values of primitive type `from` into a column of type `to`.
bool CanWiden(const Type& from, const Type& to);

}  // namespace tarn::delta
