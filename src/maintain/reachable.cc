#include "maintain/reachable.h"

#include <mutex>

#include "base/error.h"
#include "base/parallel.h"
#include "maintain/garbage.h"
#include "table/manifest_cache.h"

namespace tarn::maintain {

ManifestWalk::ManifestWalk(ObjectStore& store, std::string_view location,
                           table::PathCheck check_path, std::stop_token stop)
    : store_(store),
      threads_(CoreCount() * store.RequestsPerCore(location)),
      check_path_(std::move(check_path)),
      stop_(std::move(stop)) {}

std::string ManifestWalk::Load(std::string_view path) const {
  CheckRunning(stop_);
  const std::string url = table::StoredUrl(path);
  check_path_(url);
  if (std::optional<std::string> bytes = store_.Get(url)) return *std::move(bytes);
  throw Error(ErrorCode::kCorrupt, "{} does not exist", url);
}

std::vector<iceberg::ManifestFile> ManifestWalk::LoadList(const iceberg::Snapshot& snapshot) const {
  if (snapshot.manifest_list.empty()) {
    throw Error(ErrorCode::kUnsupported, "snapshot {} has no manifest list", snapshot.snapshot_id);
  }
  const std::string bytes = Load(snapshot.manifest_list);
  try {
    std::vector<iceberg::ManifestFile> manifests = iceberg::ParseManifestList(bytes);
    // Avro has no end mark, so a list that is cut after its header reads as an empty one.
    if (manifests.empty() && Lookup(snapshot.summary, "total-data-files").value_or("0") != "0") {
      throw Error(ErrorCode::kCorrupt, "it is empty, but its snapshot has files");
    }
    return manifests;
  } catch (const Error& error) {
    throw error.In(fmt::format("manifest list {} is damaged", snapshot.manifest_list));
  }
}

void ManifestWalk::Walk(std::span<const iceberg::Snapshot* const> snapshots, const Visit& visit,
                        bool skips_damage) {
  std::vector<const iceberg::Snapshot*> fresh;
  for (const iceberg::Snapshot* snapshot : snapshots) {
    if (seen_.insert(snapshot->manifest_list).second) fresh.push_back(snapshot);
  }
  if (fresh.empty()) return;
  const auto for_each = [&](size_t count, const std::function<void(size_t)>& work) {
    ParallelFor(count, threads_, [&](size_t i, size_t) {
      try {
        work(i);
      } catch (const Error& error) {
        const bool may_heal =
            error.code() == ErrorCode::kStorage || error.code() == ErrorCode::kUnavailable;
        if (!skips_damage || may_heal) throw;
      }
    });
  };
  std::mutex mutex;
  std::vector<iceberg::ManifestFile> manifests;
  for_each(fresh.size(), [&](size_t i) {
    std::vector<iceberg::ManifestFile> list = LoadList(*fresh[i]);
    const std::scoped_lock lock(mutex);
    visit(fresh[i]->manifest_list, Reach::kManifest);
    for (iceberg::ManifestFile& file : list) {
      if (seen_.insert(file.path).second) manifests.push_back(std::move(file));
    }
  });
  for_each(manifests.size(), [&](size_t i) {
    const iceberg::EntryBatch batch = iceberg::ParseManifest(Load(manifests[i].path), manifests[i]);
    const std::scoped_lock lock(mutex);
    visit(manifests[i].path, Reach::kManifest);
    for (const iceberg::ManifestEntry& entry : batch.entries) {
      const bool is_live = entry.status != iceberg::EntryStatus::kDeleted;
      visit(entry.file_path, is_live ? Reach::kLiveFile : Reach::kRemovedFile);
    }
  });
}

void ManifestWalk::WalkAll(const iceberg::TableMetadata& table, const Visit& visit) {
  std::vector<const iceberg::Snapshot*> snapshots;
  for (const auto& snapshot : table.snapshots) snapshots.push_back(&*snapshot);
  Walk(snapshots, visit);
}

}  // namespace tarn::maintain
