// Follows an Iceberg table's metadata down to its files.
#pragma once
#include <functional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <unordered_set>

#include "iceberg/manifest.h"
#include "storage/object_store.h"
#include "table/snapshot.h"

namespace tarn::maintain {

enum class Reach : uint8_t {
  kManifest,  // or a manifest list
  kLiveFile,
  kRemovedFile,  // a manifest records its removal
};

// It reads each manifest once, however many snapshots and calls name it, and always from storage,
// so that a lost one is noticed.
class ManifestWalk {
 public:
  using Visit = std::function<void(std::string_view path, Reach reach)>;

  // `check_path` is asked about every manifest and list.
  ManifestWalk(ObjectStore& store, std::string_view location, table::PathCheck check_path,
               std::stop_token stop = {});

  // Shows `visit` what earlier calls have not, one path at a time. Blocks, and throws if anything
  // is missing or damaged; with `skips_damage`, only if storage fails.
  void Walk(std::span<const iceberg::Snapshot* const> snapshots, const Visit& visit,
            bool skips_damage = false);
  void WalkAll(const iceberg::TableMetadata& table, const Visit& visit);

 private:
  std::string Load(std::string_view path) const;
  std::vector<iceberg::ManifestFile> LoadList(const iceberg::Snapshot& snapshot) const;

  ObjectStore& store_;
  const size_t threads_;
  const table::PathCheck check_path_;
  const std::stop_token stop_;
  std::unordered_set<std::string> seen_;
};

}  // namespace tarn::maintain
