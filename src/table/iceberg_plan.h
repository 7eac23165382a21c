// Plans a scan of an Iceberg table: which files to read, and which delete files apply to each.
#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "iceberg/table_metadata.h"
#include "storage/object_store.h"
#include "table/manifest_cache.h"
#include "table/snapshot.h"

namespace tarn::table {

// A live entry, with the manifest that holds its bytes.
struct ListedFile {
  ManifestPtr manifest;
  const iceberg::ManifestEntry* entry = nullptr;
};

// A data file with its deletes. It is also the `origin` of an Iceberg table's DataFile.
struct ScanTask : FileOrigin {
  ListedFile data;
  // One vector or any number of position-delete files, and then the equality-delete files.
  std::vector<ListedFile> deletes;
  bool all_rows_match = false;  // the filter that it was planned with
};

struct ScanRequest {
  const iceberg::Snapshot* snapshot = nullptr;  // null for a table that has none
  // If set, only the files that were appended after this ancestor of the snapshot, with no deletes.
  std::optional<int64_t> appended_after;
  Predicate filter;
  // If set, these narrow the data manifests that are read, and the files that are taken from them.
  std::function<bool(const iceberg::ManifestFile&)> reads_manifest;
  std::function<bool(const iceberg::ManifestFile&, const iceberg::ManifestEntry&)> wants_file;
  // Only the files that the snapshot itself added, with the deletes that it made.
  bool own_only = false;
};

// Every live file that may hold a row which passes the filter, in the order of the manifests.
// The filter never narrows a file's deletes, so that the whole file can be rewritten.
// `layout` gives the filter's columns and the specs. Blocks.
std::vector<ScanTask> PlanScan(ObjectStore& store, const iceberg::TableMetadata& metadata,
                               const Layout& layout, const ScanRequest& request,
                               const PathCheck& check_path);

}  // namespace tarn::table
