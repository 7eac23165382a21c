// An Iceberg manifest in memory, laid out for filtering.
#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "iceberg/manifest.h"
#include "table/pruning.h"

namespace tarn::table {

// Reads a bound, also as written before a promotion. Null if it tells nothing of such a type.
Value ParseBound(const Type& type, std::string_view bytes);

ColumnStats StatsOf(const iceberg::ManifestEntry& entry, int32_t field_id, const Type& type);

// Safe to share between threads.
class Manifest {
 public:
  // Entries are summed up in blocks of this many, so that a filter skips most of them unseen.
  static constexpr size_t kBlockSize = 32;

  struct Partition {
    std::vector<Value> values;  // one for each field of the spec
    std::vector<ValueRange> ranges;
  };

  // One column's statistics.
  struct Column {
    std::vector<ValueRange> entries;
    std::vector<ValueRange> blocks;
    ValueRange whole = ValueRange::Empty();
  };

  // Throws kCorrupt.
  Manifest(std::string_view bytes, iceberg::ManifestFile file, const iceberg::PartitionSpec& spec);

  const iceberg::ManifestFile& file() const { return file_; }
  // All of them, those with the status kDeleted too.
  std::span<const iceberg::ManifestEntry> entries() const { return batch_.entries; }
  // `entry` must be one of those.
  const Partition& PartitionOf(const iceberg::ManifestEntry& entry) const;

  // Decodes a column when it is first asked for. The result lives as long as the manifest.
  const Column& ColumnOf(int32_t field_id, const Type& type) const;

  size_t ByteSize() const;

 private:
  iceberg::ManifestFile file_;
  iceberg::EntryBatch batch_;
  std::vector<Partition> partitions_;
  std::vector<uint32_t> partition_of_;

  mutable std::mutex mutex_;
  mutable std::map<std::pair<int32_t, TypeKind>, Column> columns_;
  mutable size_t decoded_bytes_ = 0;
};

using ManifestPtr = std::shared_ptr<const Manifest>;

}  // namespace tarn::table
