#include "publish/manifest_writer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "iceberg/manifest_packing.h"

namespace tarn::publish {
namespace {

using iceberg::EntryBatch;
using iceberg::kManifestBytes;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;

constexpr size_t kWindowBytes = 24 << 20;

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
  const iceberg::ManifestPacking packing(
      window.batches, iceberg::PartitionTypes(metadata_.DefaultSpec(), metadata_.CurrentSchema()));
  ParallelFor(packing.count(), context_.OutputThreads(), [&](size_t i, size_t) {
    Write(content, metadata_.default_spec_id, packing.Entries(i));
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
