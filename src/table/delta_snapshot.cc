#include "table/delta_snapshot.h"

#include <algorithm>
#include <ranges>

#include "base/parallel.h"
#include "base/url.h"
#include "delta/closed_log.h"
#include "delta/deletion_vector.h"
#include "delta/history.h"
#include "delta/partition_value.h"
#include "delta/stats.h"
#include "delta/stats_writer.h"
#include "table/delta_files.h"
#include "table/delta_table.h"
#include "table/pruning.h"

namespace tarn::table {
namespace {

constexpr size_t kFilesPerTask = 2048;

struct DeltaOrigin final : FileOrigin {
  explicit DeltaOrigin(delta::FilePtr file) : add(std::move(file)) {}
  delta::FilePtr add;
};

// Reads what an add tells of its rows. Safe to share between threads.
class FileJudge {
 public:
  FileJudge(const delta::Shape& shape, const Layout& layout, const ScanOptions& options)
      : pruner_(options.filter, layout),
        partitions_(shape.definition, delta::PartitionTimeZone(shape.definition)),
        stats_(shape.definition),
        widens_(shape.protocol.Has("typeWidening") || shape.protocol.Has("typeWidening-preview")) {
    const std::vector<const Field*> fields = delta::StatsFields(layout.columns, shape.definition);
    for (size_t i = 0; i < fields.size(); ++i) {
      const bool asked = std::ranges::count(options.stats_fields, fields[i]->id) > 0;
      if (asked || std::ranges::count(pruner_.stats_fields(), fields[i]->id) > 0)
        wanted_.push_back({.position = i, .field = fields[i], .asked = asked});
    }
  }

  // Sets the file's partition, row count and statistics, and returns whether it may match.
  bool Read(const delta::FileAction& add, delta::FileStats& scratch, DataFile& file) const {
    partitions_.Parse(add, file.partition);
    file.stats.clear();
    file.record_count = delta::RecordCount(add.stats);
    if (!pruner_.MayMatch(file)) return false;
    if (wanted_.empty()) return true;
    stats_.Parse(add.stats, scratch);
    for (const Column& column : wanted_) {
      ColumnStats& stats = file.stats[column.field->id];
      stats = std::move(scratch.columns[column.position]);
      Settle(column.field->type.kind, add, file.record_count, stats);
    }
    if (!pruner_.MayMatch(file)) return false;
    for (const Column& column : wanted_) {
      if (!column.asked) file.stats.erase(column.field->id);
    }
    return true;
  }

 private:
  struct Column {
    size_t position = 0;
    const Field* field = nullptr;
    bool asked = false;
  };

  void Settle(TypeKind kind, const delta::FileAction& add, std::optional<int64_t> rows,
              ColumnStats& stats) const {
    // With a deletion vector, another count may be of the live rows or of them all.
    if (stats.null_count > rows.value_or(INT64_MAX) ||
        (add.deletion_vector && stats.null_count != 0 && stats.null_count != rows)) {
      stats.null_count.reset();
    }
    if (kind != TypeKind::kFloat && kind != TypeKind::kDouble) return;
    if (IsNan(stats.lower)) stats.lower = Value();
    if (IsNan(stats.upper)) stats.upper = Value();
    delta::WidenFloating(widens_, stats);
  }

  Pruner pruner_;
  delta::PartitionParser partitions_;
  delta::StatsParser stats_;
  bool widens_;
  std::vector<Column> wanted_;
};

void Fill(const delta::FilePtr& add, DataFile& file) {
  file.url = add->url;
  file.size = add->size;
  file.deleted_count = 0;
  if (const auto& vector = add->deletion_vector) {
    file.position_deletes_id = fmt::format("{}{}@{}", vector->storage_type, vector->path_or_inline,
                                           vector->offset.value_or(1));
    file.deleted_count = vector->cardinality;
  }
  file.first_row_id = add->base_row_id;
  file.sequence_number = add->default_row_commit_version.value_or(0);
  file.cluster_tag = add->FindTag(kClusterTag);
  file.origin = std::make_shared<DeltaOrigin>(add);
}

}  // namespace

DeltaSnapshot::DeltaSnapshot(ObjectStore& store, delta::StatePtr state, PathCheck check_path,
                             delta::ShapePtr draft)
    : store_(store),
      state_(std::move(state)),
      check_path_(std::move(check_path)),
      draft_(std::move(draft)),
      layout_(DeltaLayout(state_->table, *shape())) {
  CheckNotClosed(shape()->definition);
}

const DeltaSnapshot& DeltaSnapshot::Of(const Snapshot& snapshot) {
  if (const auto* own = dynamic_cast<const DeltaSnapshot*>(&snapshot)) return *own;
  throw Error(ErrorCode::kInternal, "{} is not a Delta snapshot", snapshot.layout().location);
}

const delta::FileAction& DeltaSnapshot::AddOf(const DataFile& file) {
  if (const auto* own = dynamic_cast<const DeltaOrigin*>(file.origin.get())) return *own->add;
  throw Error(ErrorCode::kInternal, "{} is not from a Delta snapshot", file.url);
}

std::optional<int64_t> DeltaSnapshot::version() const {
  return draft_ ? std::nullopt : std::optional(state_->version);
}

void DeltaSnapshot::CheckPaths(const delta::FileAction& file) const {
  delta::VisitUrls(state_->table, file, [&](std::string_view url) {
    if (check_path_ && !IsWithin(url, state_->table)) check_path_(url);
  });
}

std::vector<DataFile> DeltaSnapshot::LoadFiles(const ScanOptions& options) const {
  return draft_ ? std::vector<DataFile>() : Describe(state_->files, options);
}

std::vector<DataFile> DeltaSnapshot::Describe(std::span<const delta::FilePtr> adds,
                                              const ScanOptions& options) const {
  const FileJudge judge(*shape(), layout_, options);
  std::vector<std::vector<DataFile>> found((adds.size() + kFilesPerTask - 1) / kFilesPerTask);
  ParallelFor(found.size(), CoreCount(), [&](size_t task, size_t) {
    delta::FileStats scratch;
    DataFile file;
    for (const auto& add : adds.subspan(task * kFilesPerTask) | std::views::take(kFilesPerTask)) {
      if (!judge.Read(*add, scratch, file)) continue;
      Fill(add, file);
      found[task].push_back(std::exchange(file, {}));
    }
  });
  std::vector<DataFile> files;
  for (DataFile& file : found | std::views::join) {
    CheckPaths(AddOf(file));
    files.push_back(std::move(file));
  }
  return files;
}

RowPositions DeltaSnapshot::LoadDeletedRows(const DataFile& file) const {
  const delta::FileAction& add = AddOf(file);
  if (!add.deletion_vector) return {};
  return delta::LoadDeletedRows(store_, state_->table, *add.deletion_vector);
}

std::function<bool(const delta::FileAction&)> DeltaSnapshot::Matcher(
    const Predicate& filter) const {
  return [judge = std::make_shared<FileJudge>(*shape(), layout_, ScanOptions{.filter = filter}),
          scratch = delta::FileStats(), file = DataFile()](const delta::FileAction& add) mutable {
    return judge->Read(add, scratch, file);
  };
}

DeltaDetail DescribeDelta(const Snapshot& snapshot) {
  const DeltaSnapshot& own = DeltaSnapshot::Of(snapshot);
  const auto& [definition, protocol, clustering] = *own.shape();
  return {.table_id = definition.table_id,
          .created_ms = delta::CreatedMs(definition),
          .modified_ms = own.state()->timestamp_ms,
          .reader_version = protocol.reader_version,
          .writer_version = protocol.writer_version,
          .features = {protocol.features.begin(), protocol.features.end()}};
}

int IcebergCompatVersion(const DataFile& file) {
  return ParseInteger<int>(DeltaSnapshot::AddOf(file).FindTag(kIcebergCompatTag)).value_or(0);
}

DeltaFileUse LoadDeltaFileUse(const Snapshot& snapshot, int64_t since_ms) {
  const DeltaSnapshot& own = DeltaSnapshot::Of(snapshot);
  const delta::State& state = *own.state();
  DeltaFileUse use;
  const auto need = [&](const delta::FileAction& file) {
    delta::VisitUrls(state.table, file, [&](std::string_view url) { use.needed.emplace(url); });
  };
  for (const delta::FilePtr& file : state.files) need(*file);
  for (const delta::FilePtr& file : state.tombstones) {
    if (file->time_ms >= since_ms) need(*file);
    delta::VisitUrls(state.table, *file, [&](std::string_view url) {
      int64_t& removed_ms = use.removed_ms[std::string(url)];
      removed_ms = std::max(removed_ms, file->time_ms);
    });
  }
  // A tombstone may have expired, or be dated well before its commit.
  delta::VisitCommitsSince(own.store(), state, since_ms, [&](const delta::Commit& commit) {
    std::ranges::for_each(commit.actions.removes, need);
    std::ranges::for_each(commit.actions.change_data, need);
  });
  std::erase_if(use.removed_ms, [&](const auto& file) { return use.needed.contains(file.first); });
  return use;
}

}  // namespace tarn::table
