// Iceberg's manifests and manifest lists, decoded once and kept within a memory budget.
#pragma once
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "iceberg/manifest.h"
#include "storage/object_store.h"
#include "table/pruning.h"

namespace tarn::table {

// A manifest, laid out for filtering. Safe to share between threads.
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
using ManifestListPtr = std::shared_ptr<const std::vector<iceberg::ManifestFile>>;

// These files never change, so nothing in it goes stale. It checks no path: its callers do. Safe to
// share between threads.
class ManifestCache {
 public:
  static constexpr int64_t kDefaultBudget = int64_t{512} << 20;

  // The one that every table of this process uses, so that one budget holds for all.
  static ManifestCache& Shared();

  void SetBudget(int64_t bytes);

  // These block, and throw kCorrupt if a file is damaged or absent.
  ManifestListPtr LoadList(ObjectStore& store, const iceberg::TableMetadata& table,
                           const iceberg::Snapshot& snapshot);
  ManifestPtr Load(ObjectStore& store, const iceberg::TableMetadata& table,
                   const iceberg::ManifestFile& file);

  // Null unless it is in memory.
  ManifestPtr Find(const iceberg::TableMetadata& table, const iceberg::ManifestFile& file);
  // Counts the columns that have been decoded since a manifest was loaded.
  void Reweigh(const iceberg::TableMetadata& table, const Manifest& manifest);

  struct Usage {
    int64_t bytes = 0;
    int64_t hits = 0;
    int64_t misses = 0;
  };
  Usage usage() const;

 private:
  struct Item {
    std::string key;
    std::shared_ptr<const void> value;
    int64_t bytes = 0;
  };

  std::shared_ptr<const void> Get(const std::string& key);
  void Put(Item item);
  void Shrink();

  mutable std::mutex mutex_;
  std::list<Item> items_;  // the most recently used first
  std::unordered_map<std::string_view, std::list<Item>::iterator> by_key_;
  int64_t budget_ = kDefaultBudget;
  Usage usage_;
};

}  // namespace tarn::table
