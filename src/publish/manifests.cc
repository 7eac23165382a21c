#include "publish/manifests.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "avro/binary.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/url.h"

namespace tarn::publish {
namespace {

// Reading this many files' entries costs more than rewriting the index.
constexpr size_t kWorthIndexing = 10'000;

Error Damaged(const Context& context, const Error& error, std::string_view url) {
  if (error.code() != ErrorCode::kCorrupt) return error;
  return error.In(fmt::format("cannot read {}", url))
      .WithHint(fmt::format("delete {} and sync again", context.output.url()));
}

// The index is a checksum, then each manifest's name and its keys, both as Avro bytes.
std::unordered_map<std::string_view, std::string_view> ParseIndex(std::string_view bytes) {
  std::unordered_map<std::string_view, std::string_view> keys;
  if (bytes.size() < sizeof(uint64_t)) return keys;
  const std::string_view body = bytes.substr(sizeof(uint64_t));
  if (LoadLittleEndian<uint64_t>(bytes.data()) != Fingerprint::Of(body).low) return keys;
  for (avro::Decoder in(body); in.remaining() > 0;) {
    const std::string_view name = in.ReadBytes();
    keys[name] = in.ReadBytes();
  }
  return keys;
}

// Returns the manifests that the index lacks.
std::vector<Manifest*> FillFromIndex(const Context& context, std::vector<Manifest*> manifests) {
  const std::string bytes = context.store.Get(context.output.IndexUrl()).value_or("");
  const auto index = ParseIndex(bytes);
  std::erase_if(manifests, [&](Manifest* manifest) {
    const auto found = index.find(BaseName(manifest->file.path));
    if (found == index.end()) return false;
    std::vector<uint64_t> keys(found->second.size() / sizeof(uint64_t));
    found->second.copy(reinterpret_cast<char*>(keys.data()), keys.size() * sizeof(uint64_t));
    manifest->SetKeys(std::move(keys));
    return true;
  });
  return manifests;
}

size_t CountFiles(const std::vector<Manifest*>& manifests) {
  size_t count = 0;
  for (const Manifest* manifest : manifests) {
    count += manifest->file.added_files_count + manifest->file.existing_files_count;
  }
  return count;
}

// Two bits of one word, so that a look-up is one load.
uint64_t SieveBits(uint64_t key) {
  return uint64_t{1} << (key % 64) | uint64_t{1} << (key / 64 % 64);
}
size_t SievePlace(uint64_t key, size_t words) { return ((key >> 32) * words) >> 32; }

}  // namespace

void Manifest::SetKeys(std::vector<uint64_t> sorted) {
  keys = std::move(sorted);
  sieve.assign((keys.size() / 4) + 1, 0);
  for (const uint64_t key : keys) sieve[SievePlace(key, sieve.size())] |= SieveBits(key);
}

bool Manifest::MayHoldAny(std::span<const uint64_t> wanted) const {
  if (wanted.size() > keys.size()) {
    return std::ranges::any_of(
        keys, [&](uint64_t key) { return std::ranges::binary_search(wanted, key); });
  }
  return std::ranges::any_of(wanted, [&](uint64_t key) {
    const uint64_t bits = SieveBits(key);
    return (sieve[SievePlace(key, sieve.size())] & bits) == bits &&
           std::ranges::binary_search(keys, key);
  });
}

Fingerprint EntryKey(const iceberg::ManifestEntry& entry, std::string_view copy_folder) {
  const bool data = entry.content == iceberg::FileContent::kData;
  return SourceKey(data ? entry.file_path : entry.referenced_data_file, copy_folder);
}

std::vector<uint64_t> LiveKeys(std::span<const iceberg::ManifestEntry> entries,
                               std::string_view copy_folder) {
  std::vector<uint64_t> keys;
  keys.reserve(entries.size());
  for (const iceberg::ManifestEntry& entry : entries) {
    if (entry.status != iceberg::EntryStatus::kDeleted)
      keys.push_back(EntryKey(entry, copy_folder).low);
  }
  std::ranges::sort(keys);
  return keys;
}

std::string LoadOwnFile(const Context& context, std::string_view url) {
  std::optional<std::string> bytes = context.store.Get(url);
  if (!bytes) throw Damaged(context, Error(ErrorCode::kCorrupt, "it is missing"), url);
  return std::move(*bytes);
}

std::vector<iceberg::ManifestFile> LoadManifestList(const Context& context, std::string_view url) {
  const std::string bytes = LoadOwnFile(context, url);
  try {
    return iceberg::ParseManifestList(bytes);
  } catch (const Error& error) {
    throw Damaged(context, error, url);
  }
}

iceberg::EntryBatch LoadLiveEntries(const Context& context, const iceberg::ManifestFile& file) {
  const std::string bytes = LoadOwnFile(context, file.path);
  try {
    iceberg::EntryBatch batch = iceberg::ParseManifest(bytes, file);
    std::erase_if(batch.entries, [](const iceberg::ManifestEntry& entry) {
      return entry.status == iceberg::EntryStatus::kDeleted;
    });
    return batch;
  } catch (const Error& error) {
    throw Damaged(context, error, file.path);
  }
}

Manifests LoadManifests(const Context& context, const iceberg::Snapshot& snapshot,
                        const Manifests& known) {
  std::unordered_map<std::string_view, std::shared_ptr<const Manifest>> by_path;
  for (const auto& manifest : known) by_path[manifest->file.path] = manifest;
  Manifests manifests;
  std::vector<Manifest*> unknown;
  for (iceberg::ManifestFile& file : LoadManifestList(context, snapshot.manifest_list)) {
    if (const auto found = by_path.find(file.path); found != by_path.end()) {
      manifests.push_back(found->second);
      continue;
    }
    const auto manifest = std::make_shared<Manifest>(std::move(file));
    unknown.push_back(manifest.get());
    manifests.push_back(manifest);
  }
  if (CountFiles(unknown) >= kWorthIndexing) unknown = FillFromIndex(context, std::move(unknown));
  const std::string copy_folder = context.output.CopyFolder();
  ParallelFor(unknown.size(), context.OutputThreads(), [&](size_t i, size_t) {
    unknown[i]->SetKeys(LiveKeys(LoadLiveEntries(context, unknown[i]->file).entries, copy_folder));
  });
  if (CountFiles(unknown) >= kWorthIndexing) SaveIndex(context, manifests);
  return manifests;
}

void SaveIndex(const Context& context, const Manifests& manifests) {
  size_t count = 0;
  for (const auto& manifest : manifests) count += manifest->keys.size();
  if (count < kWorthIndexing) return;
  std::string bytes(sizeof(uint64_t), '\0');
  for (const auto& manifest : manifests) {
    avro::AppendBytes(BaseName(manifest->file.path), bytes);
    avro::AppendBytes({reinterpret_cast<const char*>(manifest->keys.data()),
                       manifest->keys.size() * sizeof(uint64_t)},
                      bytes);
  }
  const uint64_t checksum = Fingerprint::Of(std::string_view(bytes).substr(sizeof(uint64_t))).low;
  std::memcpy(bytes.data(), &checksum, sizeof checksum);
  context.store.Put(context.output.IndexUrl(), bytes);
}

}  // namespace tarn::publish
