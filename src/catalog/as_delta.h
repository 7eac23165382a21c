// Managed Iceberg tables that are published as Delta too. Nothing here authorises.
#pragma once
#include <cstdint>
#include <string>

#include "catalog/names.h"
#include "catalog/table_view.h"
#include "delta/shape.h"

namespace tarn::catalog {

class Catalog;

// True if delta.universalFormat.enabledFormats lists 'delta'.
bool IsPublishedAsDelta(const iceberg::TableMetadata& metadata);

struct DeltaView {
  std::string location;  // the folder that holds _delta_log, in the stored form
  int64_t version = 0;
  delta::ShapePtr shape;  // its columns and protocol. It has no partition columns.
  Footprint footprint;    // to vend credentials for. They must be read-only.
};

// Brings the log up to the table's newest commit. Throws kUnsupported, with the cause and the cure,
// if the table is not published or Delta cannot express it, and kUnavailable if catching up takes
// too long. Blocks.
DeltaView LoadAsDelta(Catalog& catalog, const RelationName& name);

}  // namespace tarn::catalog
