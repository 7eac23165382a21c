// The files of an Iceberg table's current snapshot.
#pragma once
#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "iceberg/manifest.h"
#include "storage/object_store.h"
#include "verify/differences.h"

namespace tarn::verify {

// Readers prune and count by the manifest list and the snapshot's summary, so this checks both
// against the entries on the way.
class IcebergFiles {
 public:
  // Reads the manifest list of the current snapshot, which must exist. Throws kNotFound and
  // kCorrupt. `partition_types` are those of the default spec.
  IcebergFiles(ObjectStore& store, const iceberg::TableMetadata& metadata,
               std::span<const Type> partition_types, Differences& differences);

  // Calls `visit` with each manifest's live entries, on up to `threads` threads.
  using Visitor = std::function<void(std::span<const iceberg::ManifestEntry>)>;
  void Scan(iceberg::ManifestContent content, size_t threads, const Visitor& visit);

  // False once a manifest could not be read, which leaves unknown what the view holds.
  bool complete() const { return complete_; }

  // Call it after a scan of each content.
  void CheckTotals() const;

 private:
  struct Totals {
    std::atomic<int64_t> files = 0;
    std::atomic<int64_t> rows = 0;
  };

  iceberg::EntryBatch Load(const iceberg::ManifestFile& manifest) const;
  void CheckSpec(const iceberg::ManifestFile& manifest, std::string_view bytes) const;
  void CheckEntries(const iceberg::ManifestFile& manifest, const iceberg::EntryBatch& batch) const;
  void CheckSummaries(const iceberg::ManifestFile& manifest,
                      const iceberg::EntryBatch& batch) const;

  ObjectStore& store_;
  const iceberg::TableMetadata& metadata_;
  const iceberg::Snapshot& snapshot_;
  std::span<const Type> partition_types_;
  Differences& differences_;
  std::vector<iceberg::ManifestFile> manifests_;
  Totals data_;
  Totals deletes_;
  std::atomic<bool> complete_ = true;
};

}  // namespace tarn::verify
