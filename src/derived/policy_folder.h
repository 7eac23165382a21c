// Everything that is kept of one table for one effective policy.
#pragma once
#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <unordered_set>

#include "catalog/table_view.h"
#include "derived/copy_store.h"
#include "derived/listing.h"

namespace tarn::derived {

// How long manifests are kept after their last use.
inline constexpr int64_t kListingIdleMs = 15 * kMinuteMs;

// Safe to share between threads. Its calls block, but for FindView.
class PolicyFolder {
 public:
  // Readers are let into `location`, and not into `index_folder`.
  PolicyFolder(ObjectStore& store, const Clock& clock, std::string location,
               std::string index_folder, bool shared = false);

  CopyStore& copies() { return copies_; }
  const std::string& location() const { return location_; }
  const int64_t opened_ms;
  // When a reader last came, since the server started.
  std::atomic<int64_t> used_ms = 0;

  // Gives nullopt to leave the snapshot unlisted.
  using Gather = std::function<std::optional<SnapshotCopies>(const iceberg::Snapshot& snapshot)>;
  // Null if `gather` gave nothing. `snapshot` is one of `metadata`, which is sanitised.
  ListingPtr List(const iceberg::TableMetadata& metadata, const iceberg::Snapshot& snapshot,
                  const Gather& gather);

  // Null unless MakeView has lately made one under this key.
  catalog::ViewPtr FindView(const std::string& key);
  // The table, with these snapshots listed.
  catalog::ViewPtr MakeView(const std::string& key, iceberg::TableMetadata metadata,
                            std::span<const int64_t> snapshot_ids, const Gather& gather);

  // Deletes the copies of files that no longer exist, and those unused for `idle_ms`. `live` holds
  // the URLs of files that are known to exist. Returns how many it deleted. In a shared folder,
  // another replica may be using any copy, so none is taken for unused.
  size_t Tidy(const std::unordered_set<std::string>& live, int64_t idle_ms,
              const std::stop_token& stop);
  void Clear(const std::stop_token& stop);

 private:
  struct KeptView {
    std::string key;
    catalog::ViewPtr view;
    std::vector<ListingPtr> listings;
  };

  std::unordered_set<Fingerprint> FindErased(const std::unordered_set<std::string>& live);
  std::unordered_set<std::string> ForgetListings(const std::unordered_set<Fingerprint>& erased);

  ObjectStore& store_;
  const Clock& clock_;
  const std::string location_;
  CopyStore copies_;

  // Held while metadata is written or deleted.
  std::recursive_mutex writing_;
  std::map<std::string, ListingPtr> listings_;  // by alias
  KnownManifests manifests_;

  std::mutex views_mutex_;
  std::deque<KeptView> views_;  // the newest first
};

}  // namespace tarn::derived
