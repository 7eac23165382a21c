#include "publish/snapshot_builder.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <ranges>
#include <unordered_map>

#include "iceberg/delete_file.h"
#include "iceberg/manifest_packing.h"
#include "publish/warnings.h"

namespace tarn::publish {
namespace {

using delta::FileAction;
using iceberg::EntryBatch;
using iceberg::EntryStatus;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;

constexpr size_t kFilesPerTask = 256;

iceberg::Snapshot StartSnapshot(const View& view) {
  const iceberg::TableMetadata& metadata = view.metadata;
  iceberg::Snapshot snapshot{
      .snapshot_id = RandomId(),
      .sequence_number = std::max(metadata.last_sequence_number, view.bookmark.version) + 1,
      .timestamp_ms = view.bookmark.timestamp_ms};
  if (view.HasSnapshot()) {
    const iceberg::Snapshot& parent = *metadata.snapshots.back();
    snapshot.parent_snapshot_id = parent.snapshot_id;
    // Delta's time travel makes its times increase in the same way.
    snapshot.timestamp_ms = std::max(snapshot.timestamp_ms, parent.timestamp_ms + 1);
  }
  if (metadata.format_version >= 3) snapshot.first_row_id = metadata.next_row_id;
  return snapshot;
}

// All that one commit says of one path.
struct Change {
  const FileAction* add = nullptr;
  std::vector<uint64_t> removed_vectors;

  uint64_t published_vector = 0;
  bool revives_rows = false;
  bool keeps_entry = false;

  // A remove counts only if it names the vector that the file has.
  bool Removes() const { return std::ranges::count(removed_vectors, published_vector) > 0; }
};

std::unordered_map<Fingerprint, Change> GroupByPath(const delta::ActionBatch& actions) {
  std::unordered_map<Fingerprint, Change> changes;
  for (const FileAction& add : actions.adds) {
    if (Change& change = changes[add.key]; change.add == nullptr) change.add = &add;
  }
  for (const FileAction& remove : actions.removes) {
    changes[remove.key].removed_vectors.push_back(remove.VectorId());
  }
  return changes;
}

template <typename Range>
std::vector<uint64_t> SortedKeys(Range&& fingerprints) {
  std::vector<uint64_t> keys;
  for (const Fingerprint& key : fingerprints) keys.push_back(key.low);
  std::ranges::sort(keys);
  return keys;
}

}  // namespace

SnapshotBuilder::SnapshotBuilder(const Context& context, NewFiles& files, Copies& copies,
                                 View& view)
    : context_(context),
      files_(files),
      view_(view),
      snapshot_(StartSnapshot(view)),
      writer_(context, files, view.metadata, snapshot_),
      converter_(context, files, copies, view, snapshot_, writer_),
      carried_(std::move(view.manifests)) {
  // Those that only recorded deletions have served their snapshot.
  std::erase_if(carried_, [](const auto& manifest) { return manifest->keys.empty(); });
}

void SnapshotBuilder::ApplyCommit(const delta::ActionBatch& actions) {
  changes_rows_ = std::ranges::any_of(actions.adds, &FileAction::data_change) ||
                  std::ranges::any_of(actions.removes, &FileAction::data_change);
  auto changes = GroupByPath(actions);
  const std::optional keys = SortedKeys(changes | std::views::keys);

  Filter(ManifestContent::kDeletes, keys, [&](const ManifestEntry& entry, const Fingerprint& key) {
    const auto found = changes.find(key);
    if (found == changes.end()) return false;
    Change& change = found->second;
    change.published_vector = VectorIdOf(entry);
    if (change.add == nullptr) return change.Removes();
    change.revives_rows =
        !iceberg::LoadDeleteFile(context_.store, entry, entry.referenced_data_file)
             .IsSubsetOf(converter_.LoadDeletedRows(*change.add));
    return true;
  });

  std::atomic<int64_t> vectors = 0;
  Filter(ManifestContent::kData, keys, [&](const ManifestEntry& entry, const Fingerprint& key) {
    const auto found = changes.find(key);
    if (found == changes.end()) return false;
    Change& change = found->second;
    if (change.add == nullptr) return change.Removes();
    // The entry's bounds need not cover rows that were deleted when it was made. And an add that
    // leaves the vector as it is has something else to say, such as new statistics.
    const bool is_copy = entry.file_path != change.add->url;
    const bool same_file = is_copy || entry.file_size_in_bytes == change.add->size;
    change.keeps_entry =
        same_file && !change.revives_rows && change.add->VectorId() != change.published_vector;
    if (!change.keeps_entry) {
      if (same_file) converter_.KeepRowIds(key, RowIds::Of(entry));
    } else if (change.add->deletion_vector) {
      converter_.AddVector(*change.add, entry);
      context_.Report("publishing deleted rows", ++vectors, std::ssize(actions.adds));
    }
    return !change.keeps_entry;
  });

  std::vector<FileAction> fresh;
  for (const FileAction& add : actions.adds) {
    const Change& change = changes[add.key];
    if (change.add == &add && !change.keeps_entry) fresh.push_back(add);
  }
  AddInParallel(fresh);
}

void SnapshotBuilder::ApplyDifference(const delta::Snapshot& table) {
  struct Published {
    uint64_t vector = 0;
    std::optional<int64_t> size;  // unless it is a copy
    RowIds row_ids;
    bool stays = false;
  };
  std::unordered_map<Fingerprint, Published> published;
  const std::string copy_folder = context_.output.CopyFolder();
  const Drop note = [&](const ManifestEntry& entry, const Fingerprint& key) {
    const std::scoped_lock lock(mutex_);
    Published& file = published[key];
    if (entry.content != iceberg::FileContent::kData) {
      file.vector = VectorIdOf(entry);
    } else {
      file.row_ids = RowIds::Of(entry);
      if (!IsCopy(entry.file_path, copy_folder)) file.size = entry.file_size_in_bytes;
    }
    return false;
  };
  Filter(ManifestContent::kData, std::nullopt, note);
  Filter(ManifestContent::kDeletes, std::nullopt, note);

  Scan(table, [&](std::span<const FileAction> files) {
    std::vector<FileAction> fresh;
    for (const FileAction& file : files) {
      const auto found = published.find(file.key);
      if (found != published.end() && found->second.size.value_or(file.size) == file.size) {
        found->second.stays = found->second.vector == file.VectorId();
        if (found->second.stays) continue;
        converter_.KeepRowIds(file.key, found->second.row_ids);
      }
      fresh.push_back(file);
    }
    converter_.Add(fresh);
  });

  std::erase_if(published, [](const auto& file) { return file.second.stays; });
  const std::optional keys = SortedKeys(published | std::views::keys);
  const Drop gone = [&](const ManifestEntry&, const Fingerprint& key) {
    return published.contains(key);
  };
  Filter(ManifestContent::kData, keys, gone);
  Filter(ManifestContent::kDeletes, keys, gone);
}

void SnapshotBuilder::ReplaceAll(const delta::Snapshot& table) {
  const Drop all = [](const ManifestEntry&, const Fingerprint&) { return true; };
  Filter(ManifestContent::kData, std::nullopt, all);
  Filter(ManifestContent::kDeletes, std::nullopt, all);
  Scan(table, [&](std::span<const FileAction> files) { converter_.Add(files); });
}

void SnapshotBuilder::Scan(const delta::Snapshot& table, const delta::Snapshot::Consumer& consume) {
  const int64_t estimate = table.EstimateFileCount();
  std::atomic<int64_t> done = 0;
  table.ScanLiveFiles([&](std::span<const FileAction> files) {
    consume(files);
    context_.Report("publishing files", done += std::ssize(files), estimate);
  });
}

void SnapshotBuilder::AddInParallel(std::span<const FileAction> files) {
  std::atomic<int64_t> done = 0;
  const size_t tasks = (files.size() + kFilesPerTask - 1) / kFilesPerTask;
  ParallelFor(tasks, CoreCount(), [&](size_t task, size_t) {
    const auto rest = files.subspan(task * kFilesPerTask);
    const auto part = rest.first(std::min(kFilesPerTask, rest.size()));
    converter_.Add(part);
    if (tasks > 1) context_.Report("publishing files", done += std::ssize(part), std::ssize(files));
  });
}

void SnapshotBuilder::Filter(ManifestContent content,
                             const std::optional<std::vector<uint64_t>>& keys, const Drop& drop) {
  std::vector<std::shared_ptr<const Manifest>*> chosen;
  for (auto& manifest : carried_) {
    if (manifest->file.content == content && (!keys || manifest->MayHoldAny(*keys))) {
      chosen.push_back(&manifest);
    }
  }
  ParallelFor(chosen.size(), std::min(context_.OutputThreads(), 4 * CoreCount()),
              [&](size_t i, size_t) {
                if (FilterManifest(**chosen[i], keys, drop)) chosen[i]->reset();
              });
  std::erase(carried_, nullptr);
}

bool SnapshotBuilder::FilterManifest(const Manifest& manifest,
                                     const std::optional<std::vector<uint64_t>>& keys,
                                     const Drop& drop) {
  const std::string copy_folder = context_.output.CopyFolder();
  EntryBatch batch = LoadLiveEntries(context_, manifest.file);
  std::vector<std::pair<ManifestEntry*, Fingerprint>> chosen;
  for (ManifestEntry& entry : batch.entries) {
    entry.status = EntryStatus::kExisting;
    const Fingerprint key = EntryKey(entry, copy_folder);
    if (!keys || std::ranges::binary_search(*keys, key.low)) chosen.emplace_back(&entry, key);
  }
  // A file's new deletion vector takes several requests, and one MERGE can bring thousands.
  const size_t threads = std::max(context_.store.RequestsPerCore(context_.options.table),
                                  context_.store.RequestsPerCore(context_.output.url()));
  ParallelFor(chosen.size(), keys ? threads : 1, [&](size_t i, size_t) {
    const auto& [entry, key] = chosen[i];
    if (drop(*entry, key)) entry->status = EntryStatus::kDeleted;
  });
  Tally removed;
  for (ManifestEntry& entry : batch.entries) {
    if (entry.status != EntryStatus::kDeleted) continue;
    entry.snapshot_id = snapshot_.snapshot_id;
    removed.Count(entry, copy_folder);
  }
  if (removed.data_files + removed.delete_files == 0) return false;
  writer_.Write(manifest.file.content, manifest.file.partition_spec_id, batch.entries);
  const std::scoped_lock lock(mutex_);
  removed_ += removed;
  return true;
}

void SnapshotBuilder::MergeSmallManifests() {
  std::vector<const iceberg::ManifestFile*> files;
  for (const auto& manifest : carried_) files.push_back(&manifest->file);
  const std::vector<size_t> chosen = iceberg::ChooseManifestsToMerge(files);
  ParallelFor(chosen.size(), context_.store.RequestsPerCore(context_.output.url()),
              [&](size_t i, size_t) {
                auto& manifest = carried_[chosen[i]];
                EntryBatch batch = LoadLiveEntries(context_, manifest->file);
                for (ManifestEntry& entry : batch.entries) entry.status = EntryStatus::kExisting;
                writer_.Add(manifest->file.content, std::move(batch));
                manifest.reset();
              });
  std::erase(carried_, nullptr);
}

void SnapshotBuilder::Finish() {
  const Tally added = converter_.Finish();
  MergeSmallManifests();
  view_.manifests = writer_.Finish();
  view_.manifests.insert(view_.manifests.end(), carried_.begin(), carried_.end());
  if (removed_.data_files == view_.Total("total-data-files")) {
    for (const std::string_view topic : warning::kOfFiles) view_.warnings.erase(std::string(topic));
  }
  converter_.NoteFindings();

  iceberg::TableMetadata& metadata = view_.metadata;
  snapshot_.schema_id = metadata.current_schema_id;
  if (snapshot_.first_row_id) snapshot_.added_rows = metadata.next_row_id - *snapshot_.first_row_id;
  snapshot_.summary = Summarize(view_, added, removed_, changes_rows_);
  snapshot_.summary.emplace(kDeltaVersionProperty, std::to_string(view_.bookmark.version));
  snapshot_.summary.emplace(kPublishedAtSummary, std::to_string(context_.clock.NowMs()));
  snapshot_.summary.emplace(kDeltaTimestampProperty, std::to_string(view_.bookmark.timestamp_ms));
  if (!snapshot_.summary.contains(kCopiedFilesSummary))
    view_.warnings.erase(std::string(warning::kCopies));

  std::vector<const iceberg::ManifestFile*> listed;
  for (const auto& manifest : view_.manifests) listed.push_back(&manifest->file);
  snapshot_.manifest_list = files_.NewUrl(context_.output.ManifestFolder(), "-list.avro");
  files_.Put(snapshot_.manifest_list,
             iceberg::EncodeManifestList(metadata.format_version, snapshot_, listed));

  metadata.last_sequence_number = snapshot_.sequence_number;
  metadata.refs[std::string(iceberg::kMainBranch)].snapshot_id = snapshot_.snapshot_id;
  metadata.snapshot_log.push_back(
      {.timestamp_ms = snapshot_.timestamp_ms, .snapshot_id = snapshot_.snapshot_id});
  metadata.snapshots.emplace_back(snapshot_);
}

}  // namespace tarn::publish
