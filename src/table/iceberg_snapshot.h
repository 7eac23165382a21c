// One snapshot of an Iceberg table, for reading.
#pragma once
#include <memory>

#include "iceberg/table_metadata.h"
#include "storage/object_store.h"
#include "table/table.h"

namespace tarn::table {

// Reads nothing yet. Throws kNotFound if the table has no such snapshot. `store` must outlive it.
SnapshotPtr OpenIcebergSnapshot(ObjectStore& store,
                                std::shared_ptr<const iceberg::TableMetadata> metadata,
                                const AsOf& as_of, PathCheck check_path);

}  // namespace tarn::table
