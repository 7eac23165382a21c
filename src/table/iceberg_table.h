// An Iceberg table, read through its manifests and committed through its catalog.
#pragma once
#include <functional>
#include <memory>

#include "base/clock.h"
#include "iceberg/manifest.h"
#include "iceberg/table_commit.h"
#include "storage/object_store.h"
#include "table/feed.h"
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

// What maintenance needs of an Iceberg table beyond the common interface. Every call blocks.
class IcebergTable : public Table {
 public:
  virtual MetadataPtr LoadMetadata() = 0;

  // What one of the snapshots in `metadata` did to the rows.
  virtual Step LoadStep(const MetadataPtr& metadata, const iceberg::Snapshot& commit) = 0;

  // Commits what `plan` makes of the newest metadata, again after each lost race, and returns the
  // metadata that results. A plan without updates commits nothing.
  using Plan = std::function<iceberg::TableCommit(const iceberg::TableMetadata& current)>;
  virtual MetadataPtr CommitMetadata(const Plan& plan) = 0;

  // Writes afresh, sorted by partition, those of the current manifests that `choose` leaves in its
  // argument. Commits nothing, and returns null, if it leaves none.
  using ChooseManifests = std::function<void(std::vector<iceberg::ManifestFile>& manifests)>;
  virtual MetadataPtr RewriteManifests(const ChooseManifests& choose, std::string_view user) = 0;
};

// Reads nothing, and returns an IcebergTable. `store` and `clock` must outlive it.
TablePtr OpenIcebergTable(ObjectStore& store, const Clock& clock,
                          std::unique_ptr<IcebergPointer> pointer, PathCheck check_path);

}  // namespace tarn::table
