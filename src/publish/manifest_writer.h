// Writes the manifests of one new snapshot.
#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string_view>
#include <unordered_set>

#include "iceberg/manifest.h"
#include "publish/manifests.h"
#include "publish/new_files.h"

namespace tarn::publish {

// Safe to share between threads. `metadata` must not change while it lives.
class ManifestWriter {
 public:
  ManifestWriter(const Context& context, NewFiles& files, const iceberg::TableMetadata& metadata,
                 const iceberg::Snapshot& snapshot);

  // Takes entries of the default spec, in any order. They gather in a window of bounded size, which
  // is sorted by partition and cut into manifests, so that readers can skip most of those.
  void Add(iceberg::ManifestContent content, iceberg::EntryBatch batch);

  // Writes these entries as one manifest.
  void Write(iceberg::ManifestContent content, int32_t spec_id,
             std::span<const iceberg::ManifestEntry> entries);

  // Writes what is left, and returns all that it has written.
  Manifests Finish();

 private:
  struct Window {
    std::vector<iceberg::EntryBatch> batches;
    size_t bytes = 0;
    std::unordered_set<std::string_view> partitions;  // as many as IsWorthCutting needs

    bool IsWorthCutting() const;
  };

  void Flush(iceberg::ManifestContent content, const Window& window);
  const iceberg::ManifestEncoder& Encoder(int32_t spec_id);

  const Context& context_;
  NewFiles& files_;
  const iceberg::TableMetadata& metadata_;
  const iceberg::Snapshot& snapshot_;

  std::mutex window_mutex_;
  std::array<Window, 2> windows_;  // by content
  std::mutex flush_mutex_;

  std::mutex mutex_;
  std::map<int32_t, iceberg::ManifestEncoder> encoders_;
  Manifests written_;
};

}  // namespace tarn::publish
