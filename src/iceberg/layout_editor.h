// Applies a commit's updates to a table's schemas, partition specs and sort orders. Ids are
// assigned as Java assigns them, since writers predict them and put them in manifests.
#pragma once
#include <cstdint>
#include <optional>

#include "iceberg/edits.h"

namespace tarn::iceberg {

class LayoutEditor {
 public:
  explicit LayoutEditor(TableMetadata& table) : table_(table) {}

  // Each returns true if it changed the table.
  bool Apply(const update::AddSchema& update);
  bool Apply(const update::SetCurrentSchema& update);
  bool Apply(const update::RemoveSchemas& update);
  bool Apply(const update::AddSpec& update);
  bool Apply(const update::SetDefaultSpec& update);
  bool Apply(const update::RemovePartitionSpecs& update);
  bool Apply(const update::AddSortOrder& update);
  bool Apply(const update::SetDefaultSortOrder& update);

  // Checks what only holds once every update is applied.
  void Finish();

 private:
  // Every update starts with this.
  void Touch();
  const ColumnIndex& CurrentColumns();

  TableMetadata& table_;
  SearchBudget budget_;
  bool touched_ = false;
  std::optional<ColumnIndex> current_columns_;
  std::optional<int32_t> last_schema_id_;
  std::optional<int32_t> last_spec_id_;
  std::optional<int32_t> last_order_id_;
};

}  // namespace tarn::iceberg
