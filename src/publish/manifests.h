// A snapshot's manifests, each with the keys of its files, so that a commit opens only those that
// it changes.
#pragma once
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "iceberg/manifest.h"
#include "publish/context.h"

namespace tarn::publish {

struct Manifest {
  iceberg::ManifestFile file;
  // The low half of each live entry's EntryKey, sorted.
  std::vector<uint64_t> keys;
  // A Bloom filter of them, since each commit asks every manifest about each of its files.
  std::vector<uint64_t> sieve;

  void SetKeys(std::vector<uint64_t> sorted);
  // `wanted` is sorted.
  bool MayHoldAny(std::span<const uint64_t> wanted) const;
};

using Manifests = std::vector<std::shared_ptr<const Manifest>>;

// The key of the Delta file that an entry lists, or deletes rows of.
Fingerprint EntryKey(const iceberg::ManifestEntry& entry, std::string_view copy_folder);

std::vector<uint64_t> LiveKeys(std::span<const iceberg::ManifestEntry> entries,
                               std::string_view copy_folder);

// These throw kCorrupt if the file is missing or damaged.
std::string LoadOwnFile(const Context& context, std::string_view url);
std::vector<iceberg::ManifestFile> LoadManifestList(const Context& context, std::string_view url);
// Leaves out the entries that record a deletion.
iceberg::EntryBatch LoadLiveEntries(const Context& context, const iceberg::ManifestFile& file);

// Takes the keys from `known`, else from the index file, else from the manifests themselves.
Manifests LoadManifests(const Context& context, const iceberg::Snapshot& snapshot,
                        const Manifests& known);

// Writes the index file, if the table is large enough to need one. It is only a cache: manifests
// never change, so it can be incomplete but not wrong.
void SaveIndex(const Context& context, const Manifests& manifests);

}  // namespace tarn::publish
