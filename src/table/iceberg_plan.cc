#include "table/iceberg_plan.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/parallel.h"
#include "base/url.h"
#include "iceberg/transform.h"
#include "table/delete_matching.h"

namespace tarn::table {
namespace {

using iceberg::EntryStatus;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;
using iceberg::ManifestFile;
using iceberg::TableMetadata;
using iceberg::Transform;

// The appends after `start`, up to and including `end`, oldest first.
std::vector<const iceberg::Snapshot*> AppendsBetween(const TableMetadata& metadata, int64_t start,
                                                     const iceberg::Snapshot& end) {
  std::unordered_map<int64_t, const iceberg::Snapshot*> unvisited;
  for (const auto& snapshot : metadata.snapshots) unvisited[snapshot->snapshot_id] = &*snapshot;
  std::vector<const iceberg::Snapshot*> appends;
  for (std::optional<int64_t> id = end.snapshot_id; id != start;) {
    const auto node = id ? unvisited.extract(*id) : decltype(unvisited)::node_type();
    if (node.empty()) {
      throw Error(ErrorCode::kInvalidArgument, "snapshot {} is not an ancestor of snapshot {}",
                  start, end.snapshot_id)
          .WithHint("if snapshots between them have expired, scan the whole table");
    }
    if (Lookup(node.mapped()->summary, "operation") == "append") appends.push_back(node.mapped());
    id = node.mapped()->parent_snapshot_id;
  }
  std::ranges::reverse(appends);
  return appends;
}

ValueRange RangeOf(const iceberg::FieldSummary& summary, const iceberg::PartitionField& field,
                   const Type& columns) {
  const Field* source = FindField(columns, field.source_id);
  const Transform transform = iceberg::ParseTransform(field.transform);
  if (source == nullptr || transform.kind >= Transform::Kind::kVoid) return {};
  const Type type = transform.ResultType(source->type);
  // Java has summed up UUIDs in another order than that of their bytes.
  if (type.kind == TypeKind::kUuid) return {};
  const auto bound = [&](const auto& bytes) { return bytes ? ParseBound(type, *bytes) : Value(); };
  ValueRange range = ValueRange::Of(
      {.lower = bound(summary.lower_bound), .upper = bound(summary.upper_bound)}, std::nullopt);
  range.nulls = summary.contains_null;
  range.nans = summary.contains_nan.value_or(true);
  // A summary with neither values nor null nor NaN was not filled in.
  range.values = summary.lower_bound || !(summary.contains_null || summary.contains_nan == true);
  return range;
}

class Planner {
 public:
  Planner(ObjectStore& store, const TableMetadata& metadata, const Layout& layout,
          const ScanRequest& request, const PathCheck& check_path)
      : store_(store),
        metadata_(metadata),
        layout_(layout),
        request_(request),
        check_path_(check_path),
        pruner_(request.filter, layout) {
    for (const int32_t id : pruner_.stats_fields())
      fields_.push_back(FindField(layout.columns, id));
  }

  std::vector<ScanTask> Plan() {
    if (request_.appended_after) {
      for (const auto* append :
           AppendsBetween(metadata_, *request_.appended_after, *request_.snapshot)) {
        ChooseManifests(*append);
      }
    } else {
      ChooseManifests(*request_.snapshot);
    }
    std::vector<ScanTask> tasks = FindData();
    if (!tasks.empty()) AddDeletes(tasks);
    std::unordered_set<const ManifestEntry*> checked;
    for (const ScanTask& task : tasks) {
      Check(task.data.entry->file_path);
      for (const ListedFile& file : task.deletes) {
        if (checked.insert(file.entry).second) Check(file.entry->file_path);
      }
    }
    return tasks;
  }

 private:
  void Check(std::string_view path) const {
    if (IsWithin(path, metadata_.location)) return;
    const std::string url = StoredUrl(path);
    if (check_path_ && !IsWithin(url, layout_.location)) check_path_(url);
  }

  ManifestListPtr LoadList(const iceberg::Snapshot& snapshot) const {
    if (snapshot.manifest_list.empty()) {
      return LoadEmbeddedList(store_, snapshot, std::bind_front(&Planner::Check, this));
    }
    Check(snapshot.manifest_list);
    return cache_.LoadList(store_, metadata_, snapshot);
  }

  void ChooseManifests(const iceberg::Snapshot& snapshot) {
    for (const ManifestFile& file : *lists_.emplace_back(LoadList(snapshot))) {
      const bool is_data = file.content == ManifestContent::kData;
      if (request_.appended_after && (!is_data || file.added_snapshot_id != snapshot.snapshot_id)) {
        continue;
      }
      if (is_data && request_.reads_manifest && !request_.reads_manifest(file)) continue;
      if (request_.own_only && file.added_snapshot_id != snapshot.snapshot_id) continue;
      if (!MayMatch(file)) continue;
      Check(file.path);
      (is_data ? data_ : deletes_).push_back(&file);
    }
  }

  // Deletes share their data's partition, or have none, so this holds for their manifests too.
  bool MayMatch(const ManifestFile& file) const {
    if (file.added_files_count == 0 && file.existing_files_count == 0) return false;
    const iceberg::PartitionSpec& spec = layout_.Spec(file.partition_spec_id);
    std::vector<ValueRange> ranges;
    if (!fields_.empty() && file.partitions.size() == spec.fields.size()) {
      for (size_t i = 0; i < spec.fields.size(); ++i) {
        ranges.push_back(RangeOf(file.partitions[i], spec.fields[i], layout_.columns));
      }
    }
    return pruner_.MayMatch(KnownRanges{.spec_id = spec.spec_id, .partition = ranges});
  }

  void ForEach(const std::vector<const ManifestFile*>& files,
               const std::function<void(size_t, ManifestPtr)>& visit) const {
    const auto absent = std::ranges::find_if(
        files, [&](const ManifestFile* file) { return !cache_.Has(metadata_, *file); });
    const size_t threads =
        CoreCount() *
        (absent == files.end() ? 1 : store_.RequestsPerCore(StoredUrl((*absent)->path)));
    ParallelFor(files.size(), threads,
                [&](size_t i, size_t) { visit(i, cache_.Load(store_, metadata_, *files[i])); });
  }

  std::vector<ScanTask> FindData() const {
    std::vector<std::vector<ScanTask>> found(data_.size());
    ForEach(data_, [&](size_t i, const ManifestPtr& manifest) {
      Filter(manifest, found[i]);
      cache_.Reweigh(metadata_, *manifest);
    });
    size_t count = 0;
    for (const auto& some : found) count += some.size();
    std::vector<ScanTask> tasks;
    tasks.reserve(count);
    for (auto& some : found) std::ranges::move(some, std::back_inserter(tasks));
    return tasks;
  }

  void Filter(const ManifestPtr& manifest, std::vector<ScanTask>& tasks) const {
    std::vector<const Manifest::Column*> columns;
    std::vector<const ValueRange*> ranges;
    for (const Field* field : fields_) {
      columns.push_back(&manifest->ColumnOf(field->id, field->type));
      ranges.push_back(&columns.back()->whole);
    }
    KnownRanges known{.spec_id = manifest->file().partition_spec_id, .columns = ranges};
    if (!pruner_.MayMatch(known)) return;
    const auto entries = manifest->entries();
    for (size_t block = 0; block * Manifest::kBlockSize < entries.size(); ++block) {
      for (size_t c = 0; c < ranges.size(); ++c) ranges[c] = &columns[c]->blocks[block];
      known.partition = {};
      if (!pruner_.MayMatch(known)) continue;
      const size_t end = std::min((block + 1) * Manifest::kBlockSize, entries.size());
      for (size_t i = block * Manifest::kBlockSize; i < end; ++i) {
        for (size_t c = 0; c < ranges.size(); ++c) ranges[c] = &columns[c]->entries[i];
        known.partition = manifest->PartitionOf(entries[i]).ranges;
        if (!pruner_.MayMatch(known) || !IsWanted(manifest->file(), entries[i])) continue;
        ScanTask& task = tasks.emplace_back();
        task.data = {manifest, &entries[i]};
        task.all_rows_match = pruner_.MustMatch(known);
      }
    }
  }

  bool IsWanted(const ManifestFile& file, const ManifestEntry& entry) const {
    if (entry.content != iceberg::FileContent::kData) {
      throw Error(ErrorCode::kCorrupt, "manifest {} lists deletes among data", file.path);
    }
    if (request_.wants_file && !request_.wants_file(file, entry)) return false;
    if (!request_.appended_after && !request_.own_only)
      return entry.status != EntryStatus::kDeleted;
    return entry.status == EntryStatus::kAdded && entry.snapshot_id == file.added_snapshot_id;
  }

  void AddDeletes(std::vector<ScanTask>& tasks) const {
    if (deletes_.empty()) return;
    std::vector<ManifestPtr> manifests(deletes_.size());
    ForEach(deletes_, [&](size_t i, ManifestPtr manifest) { manifests[i] = std::move(manifest); });
    MatchDeletes(layout_, manifests, tasks);
    // Matching decodes columns too.
    for (const ScanTask& task : tasks) {
      if (manifests.back() != task.data.manifest) manifests.push_back(task.data.manifest);
    }
    for (const ManifestPtr& manifest : manifests) cache_.Reweigh(metadata_, *manifest);
  }

  ObjectStore& store_;
  const TableMetadata& metadata_;
  const Layout& layout_;
  const ScanRequest& request_;
  const PathCheck& check_path_;
  const Pruner pruner_;
  ManifestCache& cache_ = ManifestCache::Shared();
  std::vector<const Field*> fields_;  // those whose statistics the pruner reads
  std::vector<ManifestListPtr> lists_;
  std::vector<const ManifestFile*> data_;
  std::vector<const ManifestFile*> deletes_;
};

}  // namespace

std::vector<ScanTask> PlanScan(ObjectStore& store, const TableMetadata& metadata,
                               const Layout& layout, const ScanRequest& request,
                               const PathCheck& check_path) {
  if (request.snapshot == nullptr) return {};
  return Planner(store, metadata, layout, request, check_path).Plan();
}

}  // namespace tarn::table
