// One snapshot of an Iceberg table, for reading.
#pragma once
#include <memory>

#include "iceberg/table_metadata.h"
#include "storage/object_store.h"
#include "table/feed.h"
#include "table/table.h"

namespace tarn::table {

// A comma-separated list of field ids.
inline constexpr std::string_view kClusterByProperty = "tarn.clusterBy";

Layout IcebergLayout(const iceberg::TableMetadata& metadata, const iceberg::Schema& schema);

// Null only for the newest version of a table that has none. Throws kNotFound.
const iceberg::Snapshot* FindIcebergSnapshot(const iceberg::TableMetadata& metadata,
                                             const AsOf& as_of);

// The schema that was current when it was made, or else the current one.
const iceberg::Schema& SchemaOf(const iceberg::TableMetadata& metadata,
                                const iceberg::Snapshot* snapshot);

// Its files' `origin` is a ScanTask.
// Reads nothing yet. Throws kNotFound if the table has no such snapshot. `store` must outlive it.
SnapshotPtr OpenIcebergSnapshot(ObjectStore& store,
                                std::shared_ptr<const iceberg::TableMetadata> metadata,
                                const AsOf& as_of, PathCheck check_path);

// What one of the table's snapshots did to its rows. Blocks.
Step LoadIcebergStep(ObjectStore& store, std::shared_ptr<const iceberg::TableMetadata> metadata,
                     const iceberg::Snapshot& commit, PathCheck check_path);

}  // namespace tarn::table
