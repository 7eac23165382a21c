#include "iceberg/table_metadata.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"

namespace tarn::iceberg {

const Schema* TableMetadata::FindSchema(int32_t schema_id) const {
  for (const Frozen<Schema>& schema : std::views::reverse(schemas)) {
    if (schema->schema_id == schema_id) return &*schema;
  }
  return nullptr;
}

const PartitionSpec* TableMetadata::FindSpec(int32_t spec_id) const {
  const auto found = std::ranges::find(partition_specs, spec_id, &PartitionSpec::spec_id);
  return found == partition_specs.end() ? nullptr : &*found;
}

const Snapshot* TableMetadata::FindSnapshot(int64_t snapshot_id) const {
  // The newest, which are asked for most, come last.
  for (const Frozen<Snapshot>& snapshot : std::views::reverse(snapshots)) {
    if (snapshot->snapshot_id == snapshot_id) return &*snapshot;
  }
  return nullptr;
}

const Snapshot* TableMetadata::CurrentSnapshot() const {
  const auto main = refs.find(kMainBranch);
  return main == refs.end() ? nullptr : FindSnapshot(main->second.snapshot_id);
}

const Schema& TableMetadata::CurrentSchema() const {
  if (const Schema* schema = FindSchema(current_schema_id)) return *schema;
  throw Error(ErrorCode::kInvalidArgument, "'current-schema-id' is {}, which no schema has",
              current_schema_id);
}

const PartitionSpec& TableMetadata::DefaultSpec() const {
  if (const PartitionSpec* spec = FindSpec(default_spec_id)) return *spec;
  throw Error(ErrorCode::kInvalidArgument, "'default-spec-id' is {}, which no partition spec has",
              default_spec_id);
}

}  // namespace tarn::iceberg
