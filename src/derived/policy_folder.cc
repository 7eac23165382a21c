#include "derived/policy_folder.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/parallel.h"
#include "base/url.h"
#include "storage/delete_folder.h"

namespace tarn::derived {
namespace {

constexpr size_t kMostViews = 8;

}  // namespace

PolicyFolder::PolicyFolder(ObjectStore& store, const Clock& clock, std::string location,
                           std::string index_folder, bool shared)
    : opened_ms(clock.NowMs()),
      store_(store),
      clock_(clock),
      location_(std::move(location)),
      copies_(store, clock, JoinUrl(location_, "data"), std::move(index_folder), shared) {}

ListingPtr PolicyFolder::List(const iceberg::TableMetadata& metadata,
                              const iceberg::Snapshot& snapshot, const Gather& gather) {
  const std::scoped_lock lock(writing_);
  auto found = listings_.find(snapshot.manifest_list);
  if (found == listings_.end()) {
    const std::optional<SnapshotCopies> copies = gather(snapshot);
    if (!copies) return nullptr;
    const ListingPtr listing = WriteListing(store_, metadata, snapshot, *copies, manifests_);
    for (const auto& manifest : listing->manifests) manifests_[manifest->file.path] = manifest;
    found = listings_.emplace(listing->alias, listing).first;
  }
  found->second->used_ms = clock_.NowMs();
  return found->second;
}

catalog::ViewPtr PolicyFolder::FindView(const std::string& key) {
  const std::scoped_lock lock(views_mutex_);
  const auto found = std::ranges::find(views_, key, &KeptView::key);
  if (found == views_.end()) return nullptr;
  for (const ListingPtr& listing : found->listings) listing->used_ms = clock_.NowMs();
  return found->view;
}

catalog::ViewPtr PolicyFolder::MakeView(const std::string& key, iceberg::TableMetadata metadata,
                                        std::span<const int64_t> snapshot_ids,
                                        const Gather& gather) {
  const std::scoped_lock writing(writing_);
  KeptView kept{.key = key};
  for (auto& frozen : metadata.snapshots) {
    if (std::ranges::count(snapshot_ids, frozen->snapshot_id) == 0) continue;
    const ListingPtr& listing = kept.listings.emplace_back(List(metadata, *frozen, gather));
    iceberg::Snapshot snapshot = *frozen;
    snapshot.manifest_list = listing->manifest_list;
    snapshot.summary.insert(listing->totals.begin(), listing->totals.end());
    frozen = iceberg::Frozen(std::move(snapshot));
  }
  const std::string json = ToJsonText(metadata);
  std::string url =
      fmt::format("{}/metadata/00000-{}.metadata.json", location_, Fingerprint::Of(json).Hex());
  store_.Put(url, json);
  kept.view = std::make_shared<catalog::TableView>(
      std::move(url), std::move(metadata),
      catalog::Footprint(catalog::Footprint::Role::kSanitised, {location_}));
  const std::scoped_lock lock(views_mutex_);
  if (views_.size() == kMostViews) views_.pop_back();
  return views_.emplace_front(std::move(kept)).view;
}

std::unordered_set<Fingerprint> PolicyFolder::FindErased(
    const std::unordered_set<std::string>& live) {
  std::vector<std::pair<std::string, Fingerprint>> doubtful;  // a source, and its copy
  for (const CopyPtr& copy : copies_.List()) {
    for (const Copy::Source& source : copy->sources) {
      if (!live.contains(source.url)) doubtful.emplace_back(source.url, copy->key);
    }
  }
  std::unordered_set<Fingerprint> erased;
  if (doubtful.empty()) return erased;
  std::mutex mutex;
  ParallelFor(doubtful.size(), store_.RequestsPerCore(doubtful.front().first),
              [&](size_t i, size_t) {
                if (store_.Stat(doubtful[i].first)) return;
                const std::scoped_lock lock(mutex);
                erased.insert(doubtful[i].second);
              });
  return erased;
}

// Returns the metadata files that are still in use, and counts their copies as used.
std::unordered_set<std::string> PolicyFolder::ForgetListings(
    const std::unordered_set<Fingerprint>& erased) {
  const int64_t now_ms = clock_.NowMs();
  std::erase_if(manifests_, [&](const auto& known) {
    return std::ranges::any_of(known.second->copies,
                               [&](const CopyPtr& copy) { return erased.contains(copy->key); });
  });
  const auto is_broken = [&](const auto& manifest) {
    return !manifests_.contains(manifest->file.path);
  };
  const auto is_forgotten = [&](const ListingPtr& listing) {
    return !listings_.contains(listing->alias);
  };
  const std::scoped_lock lock(views_mutex_);
  std::erase_if(listings_, [&](const auto& kept) {
    return kept.second->used_ms < now_ms - kListingIdleMs ||
           std::ranges::any_of(kept.second->manifests, is_broken);
  });
  std::erase_if(views_, [&](const KeptView& kept) {
    return std::ranges::any_of(kept.listings, is_forgotten);
  });

  std::unordered_set<std::string> urls;
  for (const KeptView& kept : views_) urls.insert(kept.view->metadata_location());
  for (const auto& [alias, listing] : listings_) {
    urls.insert({alias, listing->manifest_list});
    for (const auto& manifest : listing->manifests) urls.insert(manifest->file.path);
  }
  std::erase_if(manifests_, [&](const auto& known) { return !urls.contains(known.first); });
  for (const auto& [url, manifest] : manifests_) {
    for (const CopyPtr& copy : manifest->copies) copy->used_ms = now_ms;
  }
  return urls;
}

size_t PolicyFolder::Tidy(const std::unordered_set<std::string>& live, int64_t idle_ms,
                          const std::stop_token& stop) {
  copies_.Refresh();
  const std::unordered_set<Fingerprint> erased = FindErased(live);
  const std::scoped_lock writing(writing_);
  const int64_t now_ms = clock_.NowMs();
  const std::unordered_set<std::string> in_use = ForgetListings(erased);
  const bool shared = copies_.shared();
  const int64_t old_ms = now_ms - (shared ? kSharedGraceMs : kListingIdleMs);
  // Manifests hold bounds, so they go before the erased copies that would remind us of them.
  DeleteFiles(store_, JoinUrl(location_, "metadata"), [&](const auto& url, const auto& object) {
    return !in_use.contains(url) && (!erased.empty() || object.modified_ms < old_ms);
  });
  return copies_.Remove(
      [&](const Copy& copy) {
        return erased.contains(copy.key) || (!shared && copy.used_ms < now_ms - idle_ms);
      },
      stop);
}

void PolicyFolder::Clear(const std::stop_token& stop) {
  const std::scoped_lock lock(writing_, views_mutex_);
  views_.clear();
  listings_.clear();
  manifests_.clear();
  copies_.Clear(stop);
  DeleteFolder(store_, location_);
}

}  // namespace tarn::derived
