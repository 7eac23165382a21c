// An Iceberg table, read through its manifests and committed through its catalog.
#pragma once
#include <memory>

#include "base/clock.h"
#include "iceberg/table_commit.h"
#include "storage/object_store.h"
#include "table/table.h"

namespace tarn::table {

using MetadataPtr = std::shared_ptr<const iceberg::TableMetadata>;

// A table's entry in its catalog. Every call blocks.
class IcebergPointer {
 public:
  virtual ~IcebergPointer() = default;

  // Null if the table does not exist yet.
  virtual MetadataPtr Load() = 0;
  // The metadata that a new table would have. A commit that asserts creation finishes it.
  virtual MetadataPtr Stage(const iceberg::TableDefinition& definition) = 0;
  // Throws kConflict if a requirement fails.
  virtual MetadataPtr Commit(const iceberg::TableCommit& commit) = 0;
};

// Reads nothing. `store` and `clock` must outlive the table.
TablePtr OpenIcebergTable(ObjectStore& store, const Clock& clock,
                          std::unique_ptr<IcebergPointer> pointer, PathCheck check_path);

}  // namespace tarn::table
