// Writes the manifests and the manifest list of an Iceberg table's next snapshot.
#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/ids.h"
#include "iceberg/summary.h"
#include "storage/object_store.h"
#include "table/iceberg_definition.h"
#include "table/manifest_cache.h"

namespace tarn::table {

// A table's version, and the way to its files.
struct IcebergFiles {
  ObjectStore& store;
  const iceberg::TableMetadata& table;
  const PathCheck& check_path;

  // These block, and check a path that lies outside the table.
  ManifestListPtr LoadList(const iceberg::Snapshot& snapshot) const;
  ManifestPtr Load(const iceberg::ManifestFile& file) const;

  // `url` as the table spells its own location, which is a way that its engines understand.
  std::string Spell(std::string_view url) const;
  size_t Threads() const;
};

// It starts as a copy of its parent. Every call blocks.
class NextSnapshot {
 public:
  using Select = std::function<bool(const iceberg::ManifestFile& file)>;
  using Drop = std::function<bool(const iceberg::ManifestEntry& entry, int32_t spec_id)>;

  // `parent` may be null. New files are written to `files.store`.
  NextSnapshot(const IcebergFiles& files, const iceberg::Snapshot* parent, int64_t now_ms,
               int64_t snapshot_id = RandomId());

  // Those of the parent's manifests that have been left alone.
  const std::vector<iceberg::ManifestFile>& carried() const { return carried_; }

  // The batch's entries must outlive Finish, but need not point into it. They take the snapshot's
  // own data sequence number, unless one is given.
  void Add(iceberg::ManifestContent content, int32_t spec_id, iceberg::EntryBatch batch,
           std::optional<int64_t> sequence_number = std::nullopt);
  // Shows `drop` each live entry of the selected manifests, one at a time.
  void Remove(const Select& select, const Drop& drop);
  // Writes the entries of the selected manifests afresh, sorted by partition. Returns how many
  // manifests that replaces.
  size_t Repack(const Select& select);

  // Returns the updates that add the snapshot and make it current. `summary` is added to the
  // standard one.
  TableUpdates Finish(StringMap summary, bool changes_rows);

 private:
  using Group = std::pair<iceberg::ManifestContent, int32_t>;  // and a spec's id

  struct Pending {
    Group group;
    std::vector<iceberg::ManifestEntry> entries;
  };

  std::vector<ManifestPtr> LoadCarried(const Select& select) const;
  void MergeSmallManifests();
  void Pack();
  iceberg::ManifestFile Write(const Pending& manifest) const;
  void AssignRowIds(std::vector<iceberg::ManifestFile>& manifests);
  std::string Put(std::string_view name, std::string_view bytes) const;

  const IcebergFiles files_;
  const iceberg::Snapshot* const parent_;
  iceberg::Snapshot snapshot_;
  std::vector<iceberg::ManifestFile> carried_;
  std::vector<ManifestPtr> sources_;  // what the entries below point into
  std::map<Group, std::vector<iceberg::EntryBatch>> loose_;
  std::vector<Pending> pending_;
  iceberg::Tally added_;
  iceberg::Tally removed_;
};

}  // namespace tarn::table
