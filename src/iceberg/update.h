// The updates and requirements that a commit is made of, named as the REST specification names
// them.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "iceberg/table_metadata.h"
#include "iceberg/view_metadata.h"

namespace tarn::iceberg {

// In place of an id: the schema, spec, order or view version that this commit added last.
inline constexpr int32_t kLastAdded = -1;

// clang-format off
namespace update {
struct AssignUuid { std::string uuid; };
struct UpgradeFormatVersion { int format_version = 0; };
struct AddSchema { Schema schema; std::optional<int32_t> last_column_id; };
struct SetCurrentSchema { int32_t schema_id = kLastAdded; };
struct RemoveSchemas { std::vector<int32_t> schema_ids; };
// Without `has_field_ids`, the table assigns them.
struct AddSpec { PartitionSpec spec; bool has_field_ids = true; };
struct SetDefaultSpec { int32_t spec_id = kLastAdded; };
struct RemovePartitionSpecs { std::vector<int32_t> spec_ids; };
struct AddSortOrder { SortOrder order; };
struct SetDefaultSortOrder { int32_t order_id = kLastAdded; };
struct AddSnapshot { Snapshot snapshot; };
struct RemoveSnapshots { std::vector<int64_t> snapshot_ids; };
struct SetSnapshotRef { std::string name; SnapshotRef ref; };
struct RemoveSnapshotRef { std::string name; };
struct SetLocation { std::string location; };
struct SetProperties { StringMap updates; };
struct RemoveProperties { std::vector<std::string> removals; };
struct SetStatistics { StatisticsFile file; };
struct RemoveStatistics { int64_t snapshot_id = 0; };
struct SetPartitionStatistics { StatisticsFile file; };
struct RemovePartitionStatistics { int64_t snapshot_id = 0; };
struct AddEncryptionKey { EncryptedKey key; };
struct RemoveEncryptionKey { std::string key_id; };
struct AddViewVersion { ViewVersion version; };
struct SetCurrentViewVersion { int32_t version_id = kLastAdded; };
}  // namespace update

namespace requirement {
struct Create {};
struct TableUuid { std::string uuid; };
// Without `snapshot_id`, the branch or tag must not exist.
struct RefSnapshotId { std::string ref; std::optional<int64_t> snapshot_id; };
struct LastAssignedFieldId { int32_t id = 0; };
struct CurrentSchemaId { int32_t id = 0; };
struct LastAssignedPartitionId { int32_t id = 0; };
struct DefaultSpecId { int32_t id = 0; };
struct DefaultSortOrderId { int32_t id = 0; };
struct ViewUuid { std::string uuid; };
}  // namespace requirement
// clang-format on

using TableUpdate = std::variant<
    update::AssignUuid, update::UpgradeFormatVersion, update::AddSchema, update::SetCurrentSchema,
    update::RemoveSchemas, update::AddSpec, update::SetDefaultSpec, update::RemovePartitionSpecs,
    update::AddSortOrder, update::SetDefaultSortOrder, update::AddSnapshot, update::RemoveSnapshots,
    update::SetSnapshotRef, update::RemoveSnapshotRef, update::SetLocation, update::SetProperties,
    update::RemoveProperties, update::SetStatistics, update::RemoveStatistics,
    update::SetPartitionStatistics, update::RemovePartitionStatistics, update::AddEncryptionKey,
    update::RemoveEncryptionKey>;

using TableRequirement =
    std::variant<requirement::Create, requirement::TableUuid, requirement::RefSnapshotId,
                 requirement::LastAssignedFieldId, requirement::CurrentSchemaId,
                 requirement::LastAssignedPartitionId, requirement::DefaultSpecId,
                 requirement::DefaultSortOrderId>;

using ViewUpdate =
    std::variant<update::AssignUuid, update::UpgradeFormatVersion, update::AddSchema,
                 update::SetLocation, update::SetProperties, update::RemoveProperties,
                 update::AddViewVersion, update::SetCurrentViewVersion>;

}  // namespace tarn::iceberg
