#include "publish/manifest_writer.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error.h"

namespace tarn::publish {
namespace {

using iceberg::EntryBatch;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;

constexpr size_t kWindowBytes = 24 << 20;
// Removing one file rewrites its manifest, so they are far smaller than Iceberg's usual 8 MB.
constexpr size_t kManifestBytes = 1 << 20;
constexpr size_t kMostEntries = 2000;

std::vector<const ManifestEntry*> SortByPartition(const std::vector<EntryBatch>& batches,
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
      if (is_new)
        partitions.push_back({.values = iceberg::DecodePartition(types, entry.partition)});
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

ManifestWriter::ManifestWriter(const Context& context, NewFiles& files,
                               const iceberg::TableMetadata& metadata,
                               const iceberg::Snapshot& snapshot)
    : context_(context), files_(files), metadata_(metadata), snapshot_(snapshot) {}

// Once each partition would fill a manifest, gathering more only lets the entries go cold.
bool ManifestWriter::Window::IsWorthCutting() const {
  return bytes >= std::min((partitions.size() + 2) * kManifestBytes, kWindowBytes);
}

void ManifestWriter::Add(ManifestContent content, EntryBatch batch) {
  if (batch.entries.empty()) return;
  std::unique_lock window_lock(window_mutex_);
  Window& window = windows_[static_cast<size_t>(content)];
  window.bytes += batch.ByteSize();
  for (const ManifestEntry& entry : batch.entries) {
    if (window.partitions.size() * kManifestBytes >= kWindowBytes) break;
    window.partitions.insert(entry.partition);
  }
  window.batches.push_back(std::move(batch));
  if (!window.IsWorthCutting()) return;
  // One window fills while one is written. A second full one holds every thread up.
  const std::scoped_lock flush_lock(flush_mutex_);
  const Window full = std::exchange(window, {});
  window_lock.unlock();
  Flush(content, full);
}

void ManifestWriter::Flush(ManifestContent content, const Window& window) {
  if (window.batches.empty()) return;
  const std::vector<const ManifestEntry*> sorted = SortByPartition(
      window.batches, iceberg::PartitionTypes(metadata_.DefaultSpec(), metadata_.CurrentSchema()));
  const size_t least =
      std::clamp(kManifestBytes * sorted.size() / window.bytes, kFullManifestEntries, kMostEntries);
  const size_t count = std::max<size_t>(sorted.size() / least, 1);
  ParallelFor(count, context_.OutputThreads(), [&](size_t i, size_t) {
    std::vector<ManifestEntry> entries;
    entries.reserve((sorted.size() / count) + 1);
    for (size_t at = i * sorted.size() / count; at < (i + 1) * sorted.size() / count; ++at) {
      entries.push_back(*sorted[at]);
    }
    Write(content, metadata_.default_spec_id, entries);
  });
}

const iceberg::ManifestEncoder& ManifestWriter::Encoder(int32_t spec_id) {
  const iceberg::PartitionSpec* spec = metadata_.FindSpec(spec_id);
  if (spec == nullptr)
    throw Error(ErrorCode::kCorrupt, "a manifest has the unknown spec {}", spec_id);
  const std::scoped_lock lock(mutex_);
  return encoders_
      .try_emplace(spec_id, metadata_.format_version, metadata_.CurrentSchema(), *spec,
                   snapshot_.snapshot_id, snapshot_.sequence_number)
      .first->second;
}

void ManifestWriter::Write(ManifestContent content, int32_t spec_id,
                           std::span<const ManifestEntry> entries) {
  iceberg::EncodedManifest encoded = Encoder(spec_id).Encode(content, entries);
  encoded.file.path = files_.NewUrl(context_.output.ManifestFolder(), ".avro");
  // Every entry has its own first row id, so this one is never inherited.
  if (content == ManifestContent::kData) encoded.file.first_row_id = snapshot_.first_row_id;
  files_.Put(encoded.file.path, encoded.bytes);
  auto manifest = std::make_shared<Manifest>(std::move(encoded.file));
  manifest->SetKeys(LiveKeys(entries, context_.output.CopyFolder()));
  const std::scoped_lock lock(mutex_);
  written_.push_back(std::move(manifest));
}

Manifests ManifestWriter::Finish() {
  for (const ManifestContent content : {ManifestContent::kData, ManifestContent::kDeletes}) {
    Flush(content, std::exchange(windows_[static_cast<size_t>(content)], {}));
  }
  return std::move(written_);
}

}  // namespace tarn::publish
