#include "catalog/foreign_manifests.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "base/ids.h"
#include "base/parallel.h"
#include "base/url.h"
#include "catalog/catalog.h"
#include "catalog/foreign.h"
#include "table/manifest_cache.h"

namespace tarn::catalog {
namespace {

using table::ManifestCache;

// Past this many, all are checked afresh.
constexpr size_t kMostPassed = 500'000;

// Manifests and their lists never change, so one that has passed under the same terms passes again.
// What has come to overlap its files since is caught by a scan, and gets no credentials.
void CheckOnce(const Fingerprint& key, const std::function<void()>& check) {
  static std::mutex mutex;
  static std::unordered_set<Fingerprint> passed;
  if (const std::scoped_lock lock(mutex); passed.contains(key)) return;
  check();
  const std::scoped_lock lock(mutex);
  if (passed.size() >= kMostPassed) passed.clear();
  passed.insert(key);
}

}  // namespace

void CheckForeignManifests(Catalog& catalog, const RelationName& name, const TableView& view) {
  if (view.footprint().role != Footprint::Role::kForeign) return;
  const iceberg::TableMetadata& metadata = view.metadata();
  const iceberg::Snapshot* snapshot = metadata.CurrentSnapshot();
  const auto foreign = catalog.foreign().Find(name.space.catalog);
  if (snapshot == nullptr || !foreign) return;
  const std::vector<std::string>& folders = view.footprint().folders;
  const Fingerprint terms =
      Fingerprint::Of(fmt::format("{} {} {}", foreign->definition().id,
                                  foreign->definition().authorized_paths, folders.front()));
  const auto key_of = [&](std::string_view path, int64_t mark) {
    return Fingerprint::Of(fmt::format("{} {} {}", terms.Hex(), mark, path));
  };
  const auto check = [&, check_stray = foreign->PathsOf(name)](std::string_view path) {
    if (IsWithin(path, metadata.location)) return;
    const std::string url = table::StoredUrl(path);
    if (std::ranges::none_of(folders, std::bind_front(IsWithin, url))) check_stray(url);
  };
  ObjectStore& store = catalog.store();
  const auto check_manifest = [&](const iceberg::ManifestFile& file) {
    check(file.path);
    const table::ManifestPtr manifest = ManifestCache::Shared().Load(store, metadata, file);
    for (const iceberg::ManifestEntry& entry : manifest->entries()) {
      if (entry.status != iceberg::EntryStatus::kDeleted) check(entry.file_path);
    }
  };
  CheckOnce(key_of(snapshot->manifest_list, snapshot->snapshot_id), [&] {
    const table::ManifestListPtr list =
        snapshot->manifest_list.empty()
            ? table::LoadEmbeddedList(store, *snapshot, check)
            : ManifestCache::Shared().LoadList(store, metadata, *snapshot);
    const size_t threads = CoreCount() * store.RequestsPerCore(folders.front());
    ParallelFor(list->size(), threads, [&](size_t i, size_t /*worker*/) {
      const iceberg::ManifestFile& file = (*list)[i];
      CheckOnce(key_of(file.path, file.length), [&] { check_manifest(file); });
    });
  });
}

}  // namespace tarn::catalog
