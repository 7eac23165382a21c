#include "reverse/conversion.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/parallel.h"
#include "base/url.h"
#include "delta/deletion_vector.h"
#include "delta/stats_writer.h"
#include "iceberg/column_maps.h"
#include "publish/footer.h"
#include "reverse/changes.h"
#include "reverse/shape.h"
#include "table/iceberg_snapshot.h"

namespace tarn::reverse {
namespace {

using delta::FileAction;
using iceberg::ManifestEntry;

// An add's tags hold hashes, which spare a later commit from reading the file or its vector: of its
// Parquet schema, of how its statistics were written, and of its deleted rows.
constexpr std::string_view kSchemaTag = "tarn.schema";
constexpr std::string_view kStatsTag = "tarn.stats";
constexpr std::string_view kDeletesTag = "tarn.deletes";

std::string Hash(std::string_view bytes) { return Fingerprint::Of(bytes).Hex().substr(0, 16); }

Error ListedTwice(std::string_view url) {
  return Error(ErrorCode::kUnsupported, "the table lists {} twice, and Delta can list it once", url)
      .WithHint("rewrite that file");
}

// The live files of one Parquet schema.
struct Group {
  std::string hash;
  std::string schema;  // a footer's leading bytes
  StoredColumns columns;
  std::string stats_hash;
  std::unordered_map<int64_t, const Type*> stats_types;  // by field id
};

// A file that the change has touched.
struct File {
  std::shared_ptr<const table::ScanTask> task;
  std::string url;
  const FileAction* old = nullptr;
  int64_t size = 0;
  int64_t row_count = 0;
  const Group* group = nullptr;
  std::optional<RowPositions> deleted;  // only if some are, and the log does not say so yet
  std::string deletes_hash;
  std::string stats;  // empty if the log is right about the file
};

bool IsFloating(const Type& type) {
  return type.kind == TypeKind::kFloat || type.kind == TypeKind::kDouble;
}

// The primitives outside lists and maps. Iceberg's Java library does not count a nested float as
// null where its struct is, so those are left out.
void FindStatsFields(const Type& type, bool nested, Group& group) {
  for (const Field& field : type.fields) {
    const TypeKind kind = field.type.kind;
    if (!group.columns.ids.contains(field.id)) continue;
    if (kind == TypeKind::kStruct) FindStatsFields(field.type, true, group);
    if (kind >= TypeKind::kVariant || (nested && IsFloating(field.type))) continue;
    group.stats_types.emplace(field.id, &field.type);
  }
}

// Iceberg's bounds leave NaN out, and Delta's readers take it for the greatest value. Some take a
// column with bounds and no count of nulls to have none.
std::map<int32_t, ColumnStats> SafeStats(const ManifestEntry& entry, const Group& group) {
  std::map<int32_t, ColumnStats> stats;
  iceberg::ForEachCount(entry.metrics.null_value_counts, [&](int64_t id, int64_t count) {
    if (group.stats_types.contains(id)) stats[static_cast<int32_t>(id)].null_count = count;
  });
  std::vector<int64_t> without_nan;
  iceberg::ForEachCount(entry.extras->nan_value_counts, [&](int64_t id, int64_t count) {
    if (count == 0) without_nan.push_back(id);
  });
  const auto read = [&](std::string_view bounds, Value ColumnStats::* bound) {
    iceberg::ForEachBound(bounds, [&](int64_t id, std::string_view bytes) {
      const auto type = group.stats_types.find(id);
      const auto column = stats.find(static_cast<int32_t>(id));
      if (type == group.stats_types.end() || column == stats.end()) return;
      if (IsFloating(*type->second) && std::ranges::count(without_nan, id) == 0) return;
      column->second.*bound = table::ParseBound(*type->second, bytes);
    });
  };
  read(entry.metrics.lower_bounds, &ColumnStats::lower);
  read(entry.metrics.upper_bounds, &ColumnStats::upper);
  return stats;
}

// Iceberg passes over positions beyond a file's end, and Delta counts them.
RowPositions Below(RowPositions rows, int64_t end) {
  if (rows.Last() < end) return rows;
  RowPositions kept;
  rows.ForEachRun([&](std::span<const int64_t> run) {
    for (const int64_t position : run) {
      if (position < end) kept.Add(position);
    }
  });
  return kept;
}

bool OnlyRewrites(const iceberg::TableMetadata& table, const iceberg::Snapshot* from) {
  const iceberg::Snapshot* at = table.CurrentSnapshot();
  for (size_t steps = 0; at != nullptr && at != from && steps < table.snapshots.size(); ++steps) {
    if (Lookup(at->summary, "operation") != "replace" || !at->parent_snapshot_id) return false;
    at = table.FindSnapshot(*at->parent_snapshot_id);
  }
  return from != nullptr && at == from;
}

class Converter {
 public:
  Converter(const Source& source, const Base& base, const iceberg::Snapshot* from)
      : source_(source),
        base_(base),
        snapshot_(table::OpenIcebergSnapshot(source.store, source.table, {}, source.check_path)),
        layout_(snapshot_->layout()),
        changes_(std::make_shared<Changes>(
            FindChanges({source.store, *source.table, source.check_path}, layout_, from))),
        changes_rows_(!OnlyRewrites(*source.table, base.snapshot)),
        actions_(layout_.location) {}

  // Gives nullopt if files that the change has not touched need other statistics.
  std::optional<Conversion> Run(int64_t now_ms) {
    Match();
    std::vector<Reader> readers(CoreCount() * source_.store.RequestsPerCore(layout_.location));
    ParallelFor(files_.size(), readers.size(),
                [&](size_t i, size_t worker) { Inspect(files_[i], readers[worker]); });
    for (const auto& [tags, add] : untouched_) GroupOf(*add, readers.front());
    std::vector<const StoredColumns*> stored;
    for (const auto& [hash, group] : groups_) stored.push_back(&group.columns);
    const Mapping mapping(layout_.columns, stored);
    for (auto& [hash, group] : groups_) {
      group.stats_hash = Hash(mapping.Signature(group.columns));
      FindStatsFields(mapping.columns, false, group);
    }
    for (const auto& [tags, add] : untouched_) {
      if (GroupOf(*add, readers.front()).stats_hash != tags.second) return std::nullopt;
    }
    for (const File& file : files_) has_vectors_ |= !file.deletes_hash.empty();
    delta::ShapePtr shape = OpenShape(*source_.table, mapping, has_vectors_);
    const delta::StatsWriter writer(*shape, mapping.columns);
    ParallelFor(files_.size(), CoreCount(), [&](size_t i, size_t) { Describe(files_[i], writer); });
    AddFiles(now_ms);
    return Conversion{std::move(shape), std::move(actions_)};
  }

 private:
  struct Reader {
    std::optional<publish::FooterLoader> footers;
    const Group* last = nullptr;
  };

  // Pairs the touched files with their adds, and takes note of all the rest.
  void Match() {
    std::unordered_map<Fingerprint, File*> touched;
    files_.resize(changes_->files.size());
    for (size_t i = 0; i < files_.size(); ++i) {
      File& file = files_[i];
      file.task = {changes_, &changes_->files[i]};
      file.url = table::StoredUrl(file.task->data.entry->file_path);
      if (!touched.emplace(Fingerprint::Of(file.url), &file).second) throw ListedTwice(file.url);
    }
    const auto keys = [](const std::vector<std::string>& paths) {
      std::unordered_set<Fingerprint> set;
      for (const std::string& path : paths) set.insert(Fingerprint::Of(table::StoredUrl(path)));
      return set;
    };
    const auto gained = keys(changes_->gained);
    const auto lost = keys(changes_->lost);
    size_t live_count = files_.size();
    for (const delta::FilePtr& add : base_.log.files) {
      if (const auto found = touched.find(add->key); found != touched.end()) {
        if (gained.contains(add->key) && !lost.contains(add->key)) throw ListedTwice(add->url);
        found->second->old = add.get();
      } else if (changes_->whole || lost.contains(add->key)) {
        Remove(*add);
      } else {
        untouched_.try_emplace({add->FindTag(kSchemaTag), add->FindTag(kStatsTag)}, add.get());
        has_vectors_ |= add->deletion_vector.has_value();
        ++live_count;
      }
    }
    CheckFileCount(live_count);
  }

  void Remove(FileAction add) {
    add.data_change = changes_rows_;
    add.stats = {};
    add.tags = {};
    actions_.removes.push_back(add);
  }

  const Group* FindGroup(std::string_view hash) {
    const std::scoped_lock lock(mutex_);
    const auto found = groups_.find(hash);
    return found == groups_.end() ? nullptr : &found->second;
  }

  void ReadFooter(File& file, Reader& reader) try {
    if (!reader.footers) reader.footers.emplace(source_.store, layout_.location, footer_length_);
    const publish::Footer footer(reader.footers->Load(file.url, file.size),
                                 reader.last != nullptr ? reader.last->schema : std::string_view());
    file.row_count = footer.row_count();
    if (reader.last == nullptr || reader.last->schema != footer.schema()) {
      const std::string hash = Hash(footer.schema());
      reader.last = FindGroup(hash);
      if (reader.last == nullptr) {
        Group group{hash, std::string(footer.schema()),
                    StoredColumns(publish::ParseFileSchema(footer.bytes()), layout_)};
        const std::scoped_lock lock(mutex_);
        reader.last = &groups_.try_emplace(hash, std::move(group)).first->second;
      }
    }
    file.group = reader.last;
  } catch (const Error& error) {
    throw error.In(file.url).WithHint(error.hint().empty() ? "rewrite that file" : error.hint());
  }

  const Group& GroupOf(const FileAction& add, Reader& reader) {
    if (const Group* group = FindGroup(add.FindTag(kSchemaTag))) return *group;
    if (!IsWithin(add.url, layout_.location)) source_.check_path(add.url);
    File file{.url = std::string(add.url), .size = add.size};
    ReadFooter(file, reader);
    return *file.group;
  }

  void Inspect(File& file, Reader& reader) {
    source_.check_running();
    file.size = file.task->data.entry->file_size_in_bytes;
    const FileAction* known = base_.trusted ? file.old : nullptr;
    if (known != nullptr && known->size == file.size) {
      file.group = &GroupOf(*known, reader);
      file.row_count = delta::RecordCount(known->stats).value_or(0);
    } else {
      ReadFooter(file, reader);
    }
    CheckPartition(file);
    if (file.task->deletes.empty()) return;
    RowPositions rows = Below(snapshot_->LoadDeletedRows({.origin = file.task}), file.row_count);
    if (rows.Count() == 0) return;
    file.deletes_hash = Hash(rows.SerializeFramed());
    if (known == nullptr || known->FindTag(kDeletesTag) != file.deletes_hash) {
      file.deleted = std::move(rows);
    }
  }

  // Iceberg fills in a column that a file lacks from its partition, and the log has no partitions.
  void CheckPartition(const File& file) const {
    const table::ListedFile& data = file.task->data;
    const auto& fields = layout_.Spec(data.manifest->file().partition_spec_id).fields;
    for (size_t i = 0; i < fields.size(); ++i) {
      if (fields[i].transform != "identity" ||
          file.group->columns.ids.contains(fields[i].source_id))
        continue;
      const Field* column = FindField(layout_.columns, fields[i].source_id);
      if (column == nullptr || IsNull(data.manifest->PartitionOf(*data.entry).values[i])) continue;
      throw Error(ErrorCode::kUnsupported, "{} does not hold its partition column {}", file.url,
                  column->name)
          .WithHint("rewrite that file");
    }
  }

  void Describe(File& file, const delta::StatsWriter& writer) const {
    const FileAction* old = file.old;
    if (old != nullptr && base_.trusted && old->size == file.size &&
        old->FindTag(kStatsTag) == file.group->stats_hash &&
        old->FindTag(kDeletesTag) == file.deletes_hash) {
      return;
    }
    file.stats = writer.Write(file.row_count, SafeStats(*file.task->data.entry, *file.group));
    if (!file.deletes_hash.empty()) file.stats = delta::Restated(file.stats, file.row_count, true);
  }

  void AddFiles(int64_t now_ms) {
    delta::VectorFile vectors(kVectorFolder);
    for (File& file : files_) {
      if (file.stats.empty()) continue;
      FileAction add{.path = actions_.Keep(delta::LogPath(layout_.location, file.url))};
      add.size = file.size;
      add.time_ms = file.old != nullptr ? file.old->time_ms : now_ms;
      add.stats = actions_.Keep(std::exchange(file.stats, {}));
      std::vector<delta::Tag> tags = {{kSchemaTag, actions_.Keep(file.group->hash)},
                                      {kStatsTag, actions_.Keep(file.group->stats_hash)}};
      if (!file.deletes_hash.empty()) {
        tags.push_back({kDeletesTag, actions_.Keep(file.deletes_hash)});
        if (vectors.IsFull()) {
          std::exchange(vectors, delta::VectorFile(kVectorFolder))
              .Write(source_.store, layout_.location);
        }
        add.deletion_vector =
            file.deleted ? vectors.Add(*file.deleted, actions_) : file.old->deletion_vector;
      }
      add.tags = actions_.Keep(tags);
      const bool restates = file.old != nullptr && file.old->VectorId() == add.VectorId();
      add.data_change = changes_rows_ && !restates;
      if (file.old != nullptr && !restates) Remove(*file.old);
      actions_.adds.push_back(add);
    }
    vectors.Write(source_.store, layout_.location);
  }

  const Source& source_;
  const Base& base_;
  const table::SnapshotPtr snapshot_;
  const table::Layout& layout_;
  const std::shared_ptr<const Changes> changes_;
  const bool changes_rows_;
  std::vector<File> files_;
  // One add for each pair of a schema's hash and a hash of statistics.
  std::map<std::pair<std::string_view, std::string_view>, const FileAction*> untouched_;
  bool has_vectors_ = false;
  std::atomic<int64_t> footer_length_ = 0;
  std::mutex mutex_;
  std::map<std::string, Group, std::less<>> groups_;  // by hash
  delta::ActionBatch actions_;
};

}  // namespace

Conversion Convert(const Source& source, const Base& base, int64_t now_ms) {
  CheckColumns(source.table->CurrentSchema().columns);
  if (auto done = Converter(source, base, base.snapshot).Run(now_ms)) return *std::move(done);
  return Converter(source, base, nullptr).Run(now_ms).value();
}

}  // namespace tarn::reverse
