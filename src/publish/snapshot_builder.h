// Adds one snapshot to a view: make a builder, call one of its three ways, then Finish.
#pragma once
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "delta/actions.h"
#include "delta/snapshot.h"
#include "publish/file_converter.h"
#include "publish/manifest_writer.h"
#include "publish/summary.h"
#include "publish/view.h"

namespace tarn::publish {

// After a failure the view is of no use.
class SnapshotBuilder {
 public:
  // The view has the new version's schema and bookmark already.
  SnapshotBuilder(const Context& context, NewFiles& files, Copies& copies, View& view);

  // Follows one commit, at a cost in proportion to it.
  void ApplyCommit(const delta::ActionBatch& actions);
  // Keeps the files that `table` still has, and adds and removes the rest.
  void ApplyDifference(const delta::Snapshot& table);
  // Removes every file, and adds those of `table`.
  void ReplaceAll(const delta::Snapshot& table);

  void Finish();

 private:
  // Calls `drop`, from any thread, with each live entry of this content that has one of the
  // sorted `keys`, or with all. Rewrites a manifest if it returns true for any.
  using Drop = std::function<bool(const iceberg::ManifestEntry&, const Fingerprint& key)>;
  void Filter(iceberg::ManifestContent content, const std::optional<std::vector<uint64_t>>& keys,
              const Drop& drop);
  // Returns whether it rewrote the manifest.
  bool FilterManifest(const Manifest& manifest, const std::optional<std::vector<uint64_t>>& keys,
                      const Drop& drop);

  void Scan(const delta::Snapshot& table, const delta::Snapshot::Consumer& consume);
  void AddInParallel(std::span<const delta::FileAction> files);
  void MergeSmallManifests();

  const Context& context_;
  NewFiles& files_;
  View& view_;
  iceberg::Snapshot snapshot_;
  ManifestWriter writer_;
  FileConverter converter_;
  Manifests carried_;  // the parent's manifests that are still unchanged
  bool changes_rows_ = true;

  std::mutex mutex_;
  Tally removed_;
};

}  // namespace tarn::publish
