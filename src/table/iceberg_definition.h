// The updates that give an Iceberg table a definition, or change the one that it has. No I/O.
// These throw kInvalidArgument, or kUnsupported for what Iceberg cannot hold.
#pragma once
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "iceberg/table_commit.h"
#include "table/change.h"
#include "table/iceberg_snapshot.h"

namespace tarn::table {

using TableUpdates = std::vector<iceberg::TableUpdate>;

// For a new table. Its ids are those that the catalog will assign.
iceberg::TableDefinition ToIceberg(const Definition& definition);
// Makes a table like `staged`, in a commit that asserts creation.
TableUpdates CreationUpdates(const iceberg::TableMetadata& staged);
// A column keeps its id if it keeps its name and type, so that old specs still make sense.
TableUpdates ReplacementUpdates(const iceberg::TableMetadata& table, const Definition& definition);
// Returns to an older schema, and to the newest spec and the order that fit it.
TableUpdates RestorationUpdates(const iceberg::TableMetadata& table, int32_t schema_id);
// `live_specs` are those that the current snapshot's files use.
TableUpdates AlterationUpdates(const iceberg::TableMetadata& table, std::span<const Edit> edits,
                               const std::set<int32_t>& live_specs);

// The parts that these share.
inline constexpr std::string_view kIcebergNameMapping = "schema.name-mapping.default";
// The field, with ids after `last_id` at every depth.
Field NewColumn(const ColumnDefinition& column, int32_t& last_id);
const Field* FindChild(const Type& parent, std::string_view name);
const Field& GetColumn(const Type& columns, const ColumnPath& path);
std::string ClusterKeysText(const Type& columns, std::span<const ColumnPath> keys);
void CheckUserProperty(std::string_view key, std::string_view value, int format_version);
// Appends the updates that turn the properties `from` into `to`.
void ChangeProperties(const StringMap& from, const StringMap& to, TableUpdates& updates);

}  // namespace tarn::table
