#include "maintain/manifest_rewrite.h"

#include <map>

#include "iceberg/manifest_packing.h"

namespace tarn::maintain {

using iceberg::ManifestFile;

void ChooseManifests(std::vector<ManifestFile>& manifests, bool only_small) {
  const auto is_full = [](const ManifestFile& file) {
    return iceberg::LiveEntryCount(file) >= iceberg::kFullManifestEntries;
  };
  if (only_small) std::erase_if(manifests, is_full);
  // Only those of one kind and spec can share a manifest.
  struct Group {
    int64_t count = 0;
    int64_t writer = 0;
    bool is_packed = true;  // all are full, and of one commit
  };
  std::map<std::pair<iceberg::ManifestContent, int32_t>, Group> groups;
  for (const ManifestFile& file : manifests) {
    Group& group = groups[{file.content, file.partition_spec_id}];
    if (group.count++ == 0) group.writer = file.added_snapshot_id;
    group.is_packed &= is_full(file) && file.added_snapshot_id == group.writer;
  }
  std::erase_if(manifests, [&](const ManifestFile& file) {
    const Group& group = groups[{file.content, file.partition_spec_id}];
    return group.count == 1 || group.is_packed;
  });
}

RewrittenManifests RewriteManifests(table::IcebergTable& table, bool only_small,
                                    std::string_view user) {
  const table::MetadataPtr after = table.RewriteManifests(
      [&](std::vector<ManifestFile>& manifests) { ChooseManifests(manifests, only_small); }, user);
  if (!after) return {};
  const auto count = [&](std::string_view key) {
    return ParseInteger(Lookup(after->CurrentSnapshot()->summary, key).value_or("")).value_or(0);
  };
  return {.replaced = count("manifests-replaced"), .created = count("manifests-created")};
}

}  // namespace tarn::maintain
