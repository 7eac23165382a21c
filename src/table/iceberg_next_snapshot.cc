#include "table/iceberg_next_snapshot.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/ids.h"
#include "base/parallel.h"
#include "base/url.h"
#include "iceberg/manifest_packing.h"
#include "iceberg/rules.h"
#include "table/iceberg_history.h"

namespace tarn::table {
namespace {

using iceberg::EntryBatch;
using iceberg::EntryStatus;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;
using iceberg::ManifestFile;

void CheckPath(const IcebergFiles& files, std::string_view path) {
  const std::string url = StoredUrl(path);
  if (files.check_path && !IsWithin(url, StoredUrl(files.table.location))) files.check_path(url);
}

const iceberg::PartitionSpec& GetSpec(const iceberg::TableMetadata& table, int32_t spec_id) {
  if (const iceberg::PartitionSpec* spec = table.FindSpec(spec_id)) return *spec;
  throw Error(ErrorCode::kConflict, "the table at {} no longer has the partition spec {}",
              table.location, spec_id);
}

// Format 1 may leave the counts out, which are then read as 1 and must not be written so.
bool LacksCounts(const ManifestFile& file) {
  return file.sequence_number == 0 && file.added_rows_count == 1 && file.existing_rows_count == 1 &&
         file.deleted_rows_count == 1;
}

std::vector<ManifestEntry> ExistingEntries(const Manifest& manifest) {
  std::vector<ManifestEntry> entries;
  for (const ManifestEntry& entry : manifest.entries()) {
    if (entry.status == EntryStatus::kDeleted) continue;
    entries.emplace_back(entry).status = EntryStatus::kExisting;
  }
  return entries;
}

std::vector<const ManifestFile*> Pointers(const std::vector<ManifestFile>& files) {
  std::vector<const ManifestFile*> pointers;
  for (const ManifestFile& file : files) pointers.push_back(&file);
  return pointers;
}

}  // namespace

ManifestListPtr IcebergFiles::LoadList(const iceberg::Snapshot& snapshot) const {
  if (!snapshot.manifest_list.empty()) CheckPath(*this, snapshot.manifest_list);
  return ManifestCache::Shared().LoadList(store, table, snapshot);
}

ManifestPtr IcebergFiles::Load(const ManifestFile& file) const {
  CheckPath(*this, file.path);
  return ManifestCache::Shared().Load(store, table, file);
}

std::string IcebergFiles::Spell(std::string_view url) const {
  const std::string location = StoredUrl(table.location);
  if (!IsWithin(url, location)) return std::string(url);
  return iceberg::CheckedLocation(table.location) += url.substr(location.size());
}

size_t IcebergFiles::Threads() const {
  return CoreCount() * store.RequestsPerCore(StoredUrl(table.location));
}

NextSnapshot::NextSnapshot(const IcebergFiles& files, const iceberg::Snapshot* parent,
                           int64_t now_ms, int64_t snapshot_id)
    : files_(files), parent_(parent) {
  const iceberg::TableMetadata& table = files.table;
  const iceberg::Snapshot* current = table.CurrentSnapshot();
  // Time travel tells snapshots apart by their times.
  snapshot_ = {.snapshot_id = snapshot_id,
               .sequence_number = table.format_version == 1 ? 0 : table.last_sequence_number + 1,
               .timestamp_ms = std::max(now_ms, current == nullptr ? 0 : current->timestamp_ms + 1),
               .schema_id = table.current_schema_id};
  if (parent == nullptr) return;
  snapshot_.parent_snapshot_id = parent->snapshot_id;
  carried_ = *files.LoadList(*parent);
  std::erase_if(carried_, [](auto& file) { return iceberg::LiveEntryCount(file) == 0; });
}

void NextSnapshot::Add(ManifestContent content, int32_t spec_id, EntryBatch batch,
                       std::optional<int64_t> sequence_number) {
  if (batch.entries.empty()) return;
  for (ManifestEntry& entry : batch.entries) {
    entry.status = EntryStatus::kAdded;
    entry.snapshot_id = snapshot_.snapshot_id;
    entry.sequence_number = sequence_number.value_or(snapshot_.sequence_number);
    entry.file_sequence_number = snapshot_.sequence_number;
    added_.Count(entry);
  }
  loose_[{content, spec_id}].push_back(std::move(batch));
}

// One for each carried manifest, and null where that is not selected.
std::vector<ManifestPtr> NextSnapshot::LoadCarried(const Select& select) const {
  std::vector<size_t> chosen;
  for (size_t i = 0; i < carried_.size(); ++i) {
    if (select(carried_[i])) chosen.push_back(i);
  }
  std::vector<ManifestPtr> manifests(carried_.size());
  if (chosen.empty()) return manifests;
  ParallelFor(chosen.size(), files_.Threads(),
              [&](size_t i, size_t) { manifests[chosen[i]] = files_.Load(carried_[chosen[i]]); });
  return manifests;
}

void NextSnapshot::Remove(const Select& select, const Drop& drop) {
  const std::vector<ManifestPtr> manifests = LoadCarried(select);
  for (size_t i = 0; i < manifests.size(); ++i) {
    if (!manifests[i]) continue;
    ManifestFile& file = carried_[i];
    std::vector<ManifestEntry> entries = ExistingEntries(*manifests[i]);
    bool changed = false;
    for (ManifestEntry& entry : entries) {
      if (!drop(entry, file.partition_spec_id)) continue;
      entry.status = EntryStatus::kDeleted;
      entry.snapshot_id = snapshot_.snapshot_id;
      removed_.Count(entry);
      changed = true;
    }
    if (!changed) continue;
    pending_.push_back({{file.content, file.partition_spec_id}, std::move(entries)});
    sources_.push_back(manifests[i]);
    file.path.clear();
  }
  std::erase_if(carried_, [](const ManifestFile& file) { return file.path.empty(); });
}

size_t NextSnapshot::Repack(const Select& select) {
  const std::vector<ManifestPtr> manifests = LoadCarried(select);
  for (size_t i = 0; i < manifests.size(); ++i) {
    if (!manifests[i]) continue;
    ManifestFile& file = carried_[i];
    loose_[{file.content, file.partition_spec_id}].emplace_back().entries =
        ExistingEntries(*manifests[i]);
    sources_.push_back(manifests[i]);
    file.path.clear();
  }
  return std::erase_if(carried_, [](const ManifestFile& file) { return file.path.empty(); });
}

void NextSnapshot::MergeSmallManifests() {
  std::set<const ManifestFile*> due;
  const auto enabled = Lookup(files_.table.properties, "commit.manifest-merge.enabled");
  if (AsciiLower(enabled.value_or("true")) != "false") {
    for (const size_t i : iceberg::ChooseManifestsToMerge(Pointers(carried_))) {
      due.insert(&carried_[i]);
    }
  }
  Repack([&](const ManifestFile& file) { return due.contains(&file) || LacksCounts(file); });
}

void NextSnapshot::Pack() {
  for (const auto& [group, batches] : loose_) {
    const iceberg::PartitionSpec& spec = GetSpec(files_.table, group.second);
    const iceberg::ManifestPacking packing(
        batches, iceberg::PartitionTypes(spec, iceberg::SchemaForSpec(files_.table, spec)));
    for (size_t i = 0; i < packing.count(); ++i) pending_.push_back({group, packing.Entries(i)});
  }
}

std::string NextSnapshot::Put(std::string_view name, std::string_view bytes) const {
  const auto chosen = Lookup(files_.table.properties, "write.metadata.path");
  const std::string folder = chosen ? iceberg::CheckedLocation(*chosen)
                                    : iceberg::CheckedLocation(files_.table.location) + "/metadata";
  std::string path = JoinUrl(folder, name);
  files_.store.Put(StoredUrl(path), bytes);
  return path;
}

ManifestFile NextSnapshot::Write(const Pending& manifest) const {
  const iceberg::PartitionSpec& spec = GetSpec(files_.table, manifest.group.second);
  const iceberg::ManifestEncoder encoder(files_.table.format_version,
                                         iceberg::SchemaForSpec(files_.table, spec), spec,
                                         snapshot_.snapshot_id, snapshot_.sequence_number);
  iceberg::EncodedManifest encoded = encoder.Encode(manifest.group.first, manifest.entries);
  encoded.file.path = Put(RandomUuid() + "-m0.avro", encoded.bytes);
  return std::move(encoded.file);
}

// A file without a first row id inherits one from its manifest. `manifests` starts with those of
// `pending_`; one that is carried lacks an id only just after an upgrade to format 3.
void NextSnapshot::AssignRowIds(std::vector<ManifestFile>& manifests) {
  int64_t next = files_.table.next_row_id;
  const auto take = [&](int64_t rows) {
    if (rows >= 0 && !__builtin_add_overflow(next, rows, &next)) return;
    throw Error(ErrorCode::kCorrupt, "the table at {} claims an impossible number of rows",
                files_.table.location);
  };
  snapshot_.first_row_id = next;
  for (size_t i = 0; i < manifests.size(); ++i) {
    ManifestFile& file = manifests[i];
    if (file.content != ManifestContent::kData || file.first_row_id) continue;
    file.first_row_id = next;
    if (i >= pending_.size()) {
      take(file.added_rows_count);
      take(file.existing_rows_count);
      continue;
    }
    for (const ManifestEntry& entry : pending_[i].entries) {
      if (entry.status != EntryStatus::kDeleted && !entry.first_row_id) take(entry.record_count);
    }
  }
  snapshot_.added_rows = next - *snapshot_.first_row_id;
}

TableUpdates NextSnapshot::Finish(StringMap summary, bool changes_rows) {
  MergeSmallManifests();
  Pack();
  std::vector<ManifestFile> manifests(pending_.size());
  ParallelFor(pending_.size(), files_.Threads(),
              [&](size_t i, size_t) { manifests[i] = Write(pending_[i]); });
  manifests.insert(manifests.end(), carried_.begin(), carried_.end());
  const int version = files_.table.format_version;
  if (version >= 3) AssignRowIds(manifests);
  snapshot_.manifest_list =
      Put(fmt::format("snap-{}-{}.avro", snapshot_.snapshot_id, RandomUuid()),
          iceberg::EncodeManifestList(version, snapshot_, Pointers(manifests)));

  snapshot_.summary = std::move(summary);
  snapshot_.summary.merge(iceberg::Summarize(parent_, added_, removed_, changes_rows));
  if (parent_ != nullptr && IsMaintenance(snapshot_)) {
    const std::string parent_id = std::to_string(parent_->snapshot_id);
    snapshot_.summary.emplace(kSameRowsKey,
                              Lookup(parent_->summary, kSameRowsKey).value_or(parent_id));
  }
  snapshot_.summary.emplace("manifests-created", std::to_string(pending_.size()));
  snapshot_.summary.emplace("manifests-kept", std::to_string(carried_.size()));
  snapshot_.summary.emplace("manifests-replaced", std::to_string(sources_.size()));

  const auto main = files_.table.refs.find(iceberg::kMainBranch);
  iceberg::SnapshotRef ref =
      main == files_.table.refs.end() ? iceberg::SnapshotRef() : main->second;
  ref.snapshot_id = snapshot_.snapshot_id;
  return {iceberg::update::AddSnapshot{snapshot_},
          iceberg::update::SetSnapshotRef{std::string(iceberg::kMainBranch), std::move(ref)}};
}

}  // namespace tarn::table
