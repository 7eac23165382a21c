// Iceberg's manifests and manifest lists, decoded once and kept within a memory budget.
#pragma once
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "storage/object_store.h"
#include "table/manifest.h"

namespace tarn::table {

// The stored form of a path in Iceberg's metadata. Throws kCorrupt for a relative one.
std::string StoredUrl(std::string_view path);

using ManifestListPtr = std::shared_ptr<const std::vector<iceberg::ManifestFile>>;

// Format 1 may list a snapshot's manifests in place of a manifest list. Reads each of them.
ManifestListPtr LoadEmbeddedList(ObjectStore& store, const iceberg::Snapshot& snapshot,
                                 const PathCheck& check_path);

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

  bool Has(const iceberg::TableMetadata& table, const iceberg::ManifestFile& file) const;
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
    std::shared_ptr<const void> value;
    int64_t bytes = 0;
    std::string key;
  };

  // Of the callers that miss one key together, one calls `load` and the rest wait.
  std::shared_ptr<const void> Get(const std::string& key, const std::function<Item()>& load);
  void Shrink();

  mutable std::mutex mutex_;
  std::list<Item> items_;  // the most recently used first
  std::unordered_map<std::string_view, std::list<Item>::iterator> by_key_;
  std::unordered_set<std::string> loading_;
  std::condition_variable loaded_;
  int64_t budget_ = kDefaultBudget;
  Usage usage_;
};

}  // namespace tarn::table
