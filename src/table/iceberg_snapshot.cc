#include "table/iceberg_snapshot.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "base/error.h"
#include "base/ids.h"
#include "base/url.h"
#include "iceberg/delete_file.h"
#include "table/cluster_tag.h"
#include "table/delete_matching.h"
#include "table/iceberg_next_snapshot.h"

namespace tarn::table {
namespace {

using iceberg::FileContent;
using iceberg::ManifestEntry;
using iceberg::TableMetadata;

// A branch is read with the table's schema, and anything else in the past with its own.
const iceberg::Schema& SchemaFor(const TableMetadata& metadata, const AsOf& as_of,
                                 const iceberg::Snapshot* snapshot) {
  const auto ref = metadata.refs.find(as_of.ref);
  const bool is_tag = ref != metadata.refs.end() && ref->second.type == "tag";
  return SchemaOf(metadata, is_tag || as_of.version || as_of.timestamp_ms ? snapshot : nullptr);
}

void CheckReadable(const ManifestEntry& entry) {
  const bool is_vector = entry.content == FileContent::kPositionDeletes && IsVector(entry);
  if (!is_vector && AsciiLower(entry.file_format) != "parquet") {
    throw Error(ErrorCode::kUnsupported,
                "{} is in the format {}, and Tarn's SQL reads only Parquet", entry.file_path,
                entry.file_format)
        .WithHint("query the table with another engine, or have one rewrite it as Parquet");
  }
  if (!entry.extras->key_metadata.value_or("").empty()) {
    throw Error(ErrorCode::kUnsupported, "{} is encrypted", entry.file_path)
        .WithHint("query the table with an engine that has its keys");
  }
}

// One Puffin file may hold thousands of vectors, so only this one's bytes are read.
RowPositions LoadVector(ObjectStore& store, const ManifestEntry& entry) try {
  const int64_t offset = entry.content_offset.value_or(-1);
  const int64_t length = entry.content_size_in_bytes.value_or(-1);
  if (offset < 0 || length < 0 || length > INT32_MAX ||
      length > entry.file_size_in_bytes - offset) {
    throw Error(ErrorCode::kCorrupt, "its entry does not say where in it the vector lies");
  }
  const auto bytes = std::make_unique_for_overwrite<char[]>(length);
  const auto read =
      store.ReadAt(StoredUrl(entry.file_path), offset, std::span(bytes.get(), length));
  if (!read) throw Error(ErrorCode::kCorrupt, "it does not exist");
  RowPositions rows = RowPositions::ParseFramed({bytes.get(), *read});
  if (rows.Count() != entry.record_count) {
    throw Error(ErrorCode::kCorrupt, "its vector holds {} rows, but its entry says {}",
                rows.Count(), entry.record_count);
  }
  return rows;
} catch (const Error& error) {
  throw error.In(fmt::format("cannot read delete file {}", entry.file_path));
}

class IcebergSnapshot final : public Snapshot {
 public:
  IcebergSnapshot(ObjectStore& store, std::shared_ptr<const TableMetadata> metadata,
                  const AsOf& as_of, PathCheck check_path)
      : store_(store),
        metadata_(std::move(metadata)),
        snapshot_(FindIcebergSnapshot(*metadata_, as_of)),
        layout_(IcebergLayout(*metadata_, SchemaFor(*metadata_, as_of, snapshot_))),
        check_path_(std::move(check_path)) {}

  std::optional<int64_t> version() const override {
    return snapshot_ != nullptr ? std::optional(snapshot_->snapshot_id) : std::nullopt;
  }

  const Layout& layout() const override { return layout_; }

  std::vector<DataFile> LoadFiles(const ScanOptions& options) const override {
    return Plan({.snapshot = snapshot_, .filter = options.filter}, options);
  }

  Step LoadStep(const iceberg::Snapshot& commit) const {
    Step step{.version = commit.snapshot_id, .parent = commit.parent_snapshot_id};
    if (Lookup(commit.summary, "operation") == "replace") return step;
    step.added = Plan({.snapshot = &commit, .own_only = true}, {});
    step.removes_rows = Lookup(commit.summary, "deleted-data-files").value_or("0") != "0";
    const IcebergFiles files{store_, *metadata_, check_path_};
    const ManifestListPtr list = files.LoadList(commit);
    for (const iceberg::ManifestFile& file : *list) {
      if (file.added_snapshot_id != commit.snapshot_id) continue;
      if (file.content == iceberg::ManifestContent::kData) {
        step.removes_rows |= file.deleted_files_count > 0;
        continue;
      }
      const ManifestPtr manifest = files.Load(file);
      for (const ManifestEntry& entry : manifest->entries()) {
        if (entry.status == iceberg::EntryStatus::kAdded) NoteDeletes(entry, step);
      }
    }
    return step;
  }

  std::vector<DataFile> Plan(const ScanRequest& request, const ScanOptions& options) const {
    std::vector<ScanTask> tasks = PlanScan(store_, *metadata_, layout_, request, check_path_);
    std::vector<const Field*> fields;
    for (const int32_t id : options.stats_fields) {
      if (const Field* field = FindField(layout_.columns, id)) fields.push_back(field);
    }
    SharedDeletes shared;
    std::vector<DataFile> files;
    files.reserve(tasks.size());
    for (ScanTask& task : tasks) {
      DataFile& file = files.emplace_back(Describe(task.data, fields));
      DescribeDeletes(task, shared, file);
      file.cluster_tag = ClusterTagInName(file.url);
      file.origin = std::make_shared<ScanTask>(std::move(task));
    }
    return files;
  }

  RowPositions LoadDeletedRows(const DataFile& file) const override {
    const auto& task = dynamic_cast<const ScanTask&>(*file.origin);
    RowPositions rows;
    for (const ListedFile& deletes : task.deletes) {
      if (deletes.entry->content != FileContent::kPositionDeletes) break;
      if (IsVector(*deletes.entry)) return LoadVector(store_, *deletes.entry);
      const auto& by_file = PositionsIn(*deletes.entry);
      const auto found = by_file.find(task.data.entry->file_path);
      if (found == by_file.end()) continue;
      found->second.ForEachRun([&](std::span<const int64_t> run) {
        for (const int64_t position : run) rows.Add(position);
      });
    }
    return rows;
  }

 private:
  using SharedDeletes = std::unordered_map<const ManifestEntry*, std::shared_ptr<EqualityDeletes>>;
  using PositionsByFile = std::map<std::string, RowPositions, std::less<>>;

  struct PositionFile {
    std::mutex mutex;
    std::optional<PositionsByFile> positions;
  };

  static DataFile Describe(const ListedFile& data, std::span<const Field* const> stats_fields) {
    const ManifestEntry& entry = *data.entry;
    CheckReadable(entry);
    DataFile file{.url = StoredUrl(entry.file_path),
                  .size = entry.file_size_in_bytes,
                  .record_count = entry.record_count,
                  .spec_id = data.manifest->file().partition_spec_id,
                  .partition = data.manifest->PartitionOf(entry).values,
                  .deleted_count = 0,
                  .first_row_id = entry.first_row_id,
                  .sequence_number = entry.sequence_number};
    for (const Field* field : stats_fields) {
      file.stats.emplace(field->id, StatsOf(entry, field->id, field->type));
    }
    return file;
  }

  static EqualityDeletes EqualityOf(const ManifestEntry& entry) {
    const std::vector<int64_t> ids = iceberg::DecodeNumbers(entry.extras->equality_ids);
    return {StoredUrl(entry.file_path), entry.file_size_in_bytes, {ids.begin(), ids.end()}};
  }

  // A writer of upserts deletes by position only from the files that it is adding.
  void NoteDeletes(const ManifestEntry& entry, Step& step) const {
    CheckReadable(entry);
    const std::string url = StoredUrl(entry.file_path);
    if (check_path_ && !IsWithin(url, layout_.location)) check_path_(url);
    const auto is_old = [&](std::string_view path) {
      return std::ranges::count(step.added, StoredUrl(path), &DataFile::url) == 0;
    };
    if (entry.content == FileContent::kEqualityDeletes) {
      step.equality_deletes.push_back(EqualityOf(entry));
    } else if (!step.removes_rows) {
      step.removes_rows = entry.referenced_data_file.empty()
                              ? std::ranges::any_of(PositionsIn(entry) | std::views::keys, is_old)
                              : is_old(entry.referenced_data_file);
    }
  }

  static void DescribeDeletes(const ScanTask& task, SharedDeletes& shared, DataFile& file) {
    std::string by_position;
    for (const ListedFile& deletes : task.deletes) {
      const ManifestEntry& entry = *deletes.entry;
      CheckReadable(entry);
      if (entry.content == FileContent::kPositionDeletes) {
        by_position += fmt::format("{}@{}\n", entry.file_path, entry.content_offset.value_or(0));
        // A file of positions may repeat one.
        file.deleted_count = IsVector(entry) ? std::optional(entry.record_count) : std::nullopt;
        continue;
      }
      std::shared_ptr<EqualityDeletes>& described = shared[&entry];
      if (!described) described = std::make_shared<EqualityDeletes>(EqualityOf(entry));
      file.equality_deletes.push_back(described);
    }
    if (!by_position.empty()) file.position_deletes_id = Fingerprint::Of(by_position).Hex();
  }

  // One file may cover every data file of a partition, so it is read once and kept.
  const PositionsByFile& PositionsIn(const ManifestEntry& entry) const {
    const std::string url = StoredUrl(entry.file_path);
    std::unique_lock all(mutex_);
    PositionFile& file = position_files_[url];
    all.unlock();
    const std::scoped_lock one(file.mutex);
    if (!file.positions) {
      file.positions = iceberg::LoadAllPositions(store_, url, entry.file_size_in_bytes);
    }
    return *file.positions;
  }

  ObjectStore& store_;
  const std::shared_ptr<const TableMetadata> metadata_;
  const iceberg::Snapshot* const snapshot_;
  const Layout layout_;
  const PathCheck check_path_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, PositionFile> position_files_;
};

}  // namespace

SnapshotPtr OpenIcebergSnapshot(ObjectStore& store, std::shared_ptr<const TableMetadata> metadata,
                                const AsOf& as_of, PathCheck check_path) {
  return std::make_shared<IcebergSnapshot>(store, std::move(metadata), as_of,
                                           std::move(check_path));
}

Step LoadIcebergStep(ObjectStore& store, std::shared_ptr<const TableMetadata> metadata,
                     const iceberg::Snapshot& commit, PathCheck check_path) {
  return IcebergSnapshot(store, std::move(metadata), {}, std::move(check_path)).LoadStep(commit);
}

}  // namespace tarn::table
