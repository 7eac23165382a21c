#include "iceberg/manifest_packing.h"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>
#include <unordered_map>

namespace tarn::iceberg {
namespace {

constexpr size_t kMostEntries = 2000;
// Small manifests fall in tiers by size, each this many times the last. This many make the next.
constexpr size_t kTierWidth = 8;

std::vector<const ManifestEntry*> SortByPartition(std::span<const EntryBatch> batches,
                                                  std::span<const Type> types) {
  struct Partition {
    std::vector<Value> values;
    std::vector<const ManifestEntry*> entries;
  };
  std::vector<Partition> partitions;
  std::unordered_map<std::string_view, size_t> positions;
  for (const EntryBatch& batch : batches) {
    for (const ManifestEntry& entry : batch.entries) {
      const auto [found, is_new] = positions.try_emplace(entry.partition, partitions.size());
      if (is_new) partitions.push_back({.values = DecodePartition(types, entry.partition)});
      partitions[found->second].entries.push_back(&entry);
    }
  }
  std::ranges::sort(partitions, [](const Partition& a, const Partition& b) {
    return std::ranges::lexicographical_compare(a.values, b.values, ValueLess);
  });
  std::vector<const ManifestEntry*> sorted;
  for (const Partition& partition : partitions) {
    sorted.insert(sorted.end(), partition.entries.begin(), partition.entries.end());
  }
  return sorted;
}

}  // namespace

std::vector<size_t> ChooseManifestsToMerge(std::span<const ManifestFile* const> manifests) {
  std::map<std::tuple<ManifestContent, int32_t, int>, std::vector<size_t>> tiers;
  for (size_t i = 0; i < manifests.size(); ++i) {
    const ManifestFile& file = *manifests[i];
    const size_t count = LiveEntryCount(file);
    if (count >= kFullManifestEntries) continue;
    const int tier = (std::bit_width(count) - 1) / std::countr_zero(kTierWidth);
    tiers[{file.content, file.partition_spec_id, tier}].push_back(i);
  }
  std::vector<size_t> chosen;
  for (const auto& [tier, members] : tiers) {
    if (members.size() >= kTierWidth) chosen.insert(chosen.end(), members.begin(), members.end());
  }
  return chosen;
}

ManifestPacking::ManifestPacking(std::span<const EntryBatch> batches,
                                 std::span<const Type> partition_types)
    : sorted_(SortByPartition(batches, partition_types)) {
  if (sorted_.empty()) return;
  size_t bytes = 0;
  for (const EntryBatch& batch : batches) bytes += batch.ByteSize();
  const size_t least =
      std::clamp(kManifestBytes * sorted_.size() / bytes, kFullManifestEntries, kMostEntries);
  count_ = std::max<size_t>(sorted_.size() / least, 1);
}

std::vector<ManifestEntry> ManifestPacking::Entries(size_t manifest) const {
  const size_t end = (manifest + 1) * sorted_.size() / count_;
  std::vector<ManifestEntry> entries;
  entries.reserve((sorted_.size() / count_) + 1);
  for (size_t at = manifest * sorted_.size() / count_; at < end; ++at) {
    entries.push_back(*sorted_[at]);
  }
  return entries;
}

}  // namespace tarn::iceberg
