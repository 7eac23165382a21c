// How entries are shared out among manifests, so that there are few, none is costly to rewrite, and
// readers can skip most of them.
#pragma once
#include <cstddef>
#include <span>
#include <vector>

#include "iceberg/manifest.h"

namespace tarn::iceberg {

// Removing one file rewrites its manifest, so they are far smaller than Iceberg's usual 8 MB.
inline constexpr size_t kManifestBytes = 1 << 20;
// A manifest with fewer live entries is small, and gets merged with others.
inline constexpr size_t kFullManifestEntries = 512;

inline size_t LiveEntryCount(const ManifestFile& file) {
  return static_cast<size_t>(int64_t{file.added_files_count} + file.existing_files_count);
}

// The positions of the small manifests that are due to be merged. Each entry is rewritten a few
// times at most, and each spec keeps no more than a few dozen small manifests.
std::vector<size_t> ChooseManifestsToMerge(std::span<const ManifestFile* const> manifests);

// Sorts entries of one spec by partition, and cuts them into manifests. It points into `batches`.
class ManifestPacking {
 public:
  ManifestPacking(std::span<const EntryBatch> batches, std::span<const Type> partition_types);

  size_t count() const { return count_; }
  std::vector<ManifestEntry> Entries(size_t manifest) const;

 private:
  std::vector<const ManifestEntry*> sorted_;
  size_t count_ = 0;
};

}  // namespace tarn::iceberg
