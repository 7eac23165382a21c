// Rewrites an Iceberg table's manifests so that they are few, and sorted by partition.
#pragma once
#include <cstdint>
#include <string_view>

#include "table/iceberg_table.h"

namespace tarn::maintain {

struct RewrittenManifests {
  int64_t replaced = 0;
  int64_t created = 0;
};

// Leaves in `manifests` those that a rewrite would improve: none, just after one.
void ChooseManifests(std::vector<iceberg::ManifestFile>& manifests, bool only_small);

// Blocks. With `only_small`, its cost does not grow with the table.
RewrittenManifests RewriteManifests(table::IcebergTable& table, bool only_small,
                                    std::string_view user);

}  // namespace tarn::maintain
