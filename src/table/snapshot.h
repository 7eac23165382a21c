// A table of any kind at one version: its layout, its files, and what is deleted from them.
#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/predicate.h"
#include "schema/row_positions.h"
#include "table/layout.h"

namespace tarn::table {

// A Parquet file whose rows delete those of a data file that equal them in some columns.
struct EqualityDeletes {
  std::string url;
  int64_t size = 0;
  std::vector<int32_t> field_ids;
};

// What a format keeps of a file, so that it can load its deleted rows, remove it or add it again.
struct FileOrigin {
  virtual ~FileOrigin() = default;
};

struct DataFile {
  std::string url;
  int64_t size = 0;
  std::optional<int64_t> record_count;  // deleted rows included
  int32_t spec_id = 0;
  std::vector<Value> partition;          // one for each field of that spec
  std::map<int32_t, ColumnStats> stats;  // by field id, for the columns that were asked for

  // Empty if no row is deleted by position. Otherwise it differs whenever those rows do.
  std::string position_deletes_id;
  std::optional<int64_t> deleted_count;  // by position, if the metadata tells
  std::vector<std::shared_ptr<const EqualityDeletes>> equality_deletes;

  // For row lineage: what a row has unless the file stores its own.
  std::optional<int64_t> first_row_id;
  int64_t sequence_number = 0;  // in Delta, the default row commit version

  std::shared_ptr<const FileOrigin> origin;
  // Whatever the clustering that wrote the file noted of it. Empty for any other file.
  std::string cluster_tag;
};

struct ScanOptions {
  Predicate filter;
  std::vector<int32_t> stats_fields;
};

// Immutable, and safe to share between threads.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  // Delta's version, or Iceberg's snapshot id. Nullopt for a table that has none yet.
  virtual std::optional<int64_t> version() const = 0;
  virtual const Layout& layout() const = 0;

  // Every live file that may hold a row which passes the filter. Blocks.
  virtual std::vector<DataFile> LoadFiles(const ScanOptions& options) const = 0;
  // The rows of one of those files that are deleted by position. Blocks.
  virtual RowPositions LoadDeletedRows(const DataFile& file) const = 0;
};

using SnapshotPtr = std::shared_ptr<const Snapshot>;

// Whoever writes a table's metadata can name any path in it. This is called with each one outside
// the table's location before it is read or returned, and throws kForbidden unless that is allowed.
using PathCheck = std::function<void(std::string_view url)>;

}  // namespace tarn::table
