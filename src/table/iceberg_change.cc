#include "table/iceberg_change.h"

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/ids.h"
#include "base/parallel.h"
#include "base/url.h"
#include "iceberg/delete_file.h"
#include "table/iceberg_entries.h"
#include "table/iceberg_history.h"
#include "table/iceberg_plan.h"

namespace tarn::table {
namespace {

using iceberg::EntryBatch;
using iceberg::FileContent;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;
using iceberg::ManifestFile;

const ListedFile& Listing(const DataFile& file) {
  return static_cast<const ScanTask&>(*file.origin).data;
}

bool IsData(const ManifestFile& file) { return file.content == ManifestContent::kData; }

// The one data file that a delete file is for. Empty if it may be for several.
std::string OnlyTarget(const ManifestEntry& deletes) {
  if (deletes.content != FileContent::kPositionDeletes) return {};
  if (!deletes.referenced_data_file.empty()) return std::string(deletes.referenced_data_file);
  const ColumnStats paths =
      StatsOf(deletes, iceberg::kDeletedPathFieldId, {.kind = TypeKind::kString});
  return !IsNull(paths.lower) && paths.lower == paths.upper ? std::get<std::string>(paths.lower)
                                                            : "";
}

// A copy of the entries alone, which still point into `batch`.
EntryBatch Borrow(const EntryBatch& batch) {
  EntryBatch copy;
  copy.entries = batch.entries;
  return copy;
}

// The oldest live data file of each partition, which tells whether a delete file can still apply.
class OldestFiles {
 public:
  void Add(int32_t spec_id, const ManifestEntry& file) {
    for (Numbers* oldest : {&partitions_[{spec_id, std::string(file.partition)}], &table_}) {
      oldest->data = std::min(oldest->data, file.sequence_number);
      oldest->file = std::min(oldest->file, file.file_sequence_number);
    }
  }

  // Position deletes can only name a file that was committed no later than they were.
  bool IsDangling(const iceberg::PartitionSpec& spec, const ManifestEntry& deletes) const {
    const auto is_void = [](const auto& field) { return field.transform == "void"; };
    Numbers oldest = table_;
    if (!std::ranges::all_of(spec.fields, is_void)) {
      const auto found = partitions_.find({spec.spec_id, std::string(deletes.partition)});
      oldest = found == partitions_.end() ? Numbers() : found->second;
    }
    if (deletes.content == FileContent::kEqualityDeletes) {
      return deletes.sequence_number <= oldest.data;
    }
    return deletes.file_sequence_number < oldest.file;
  }

 private:
  struct Numbers {
    int64_t data = std::numeric_limits<int64_t>::max();
    int64_t file = std::numeric_limits<int64_t>::max();
  };

  std::map<std::pair<int32_t, std::string>, Numbers> partitions_;
  Numbers table_;
};

}  // namespace

bool KeepsNumber(const Snapshot& base, const Change& change) {
  return KeepsRows(change.operation) &&
         std::ranges::all_of(change.removed, [&](const DataFile& file) {
           return file.spec_id == base.layout().default_spec_id;
         });
}

IcebergChange::IcebergChange(const IcebergFiles& files, const Snapshot& base, const Change& change)
    : change_(change), added_(NewFileEntries(files, base.layout(), change.added)) {
  if (const auto version = base.version(); version && KeepsNumber(base, change)) {
    sequence_number_ = files.table.FindSnapshot(*version)->sequence_number;
  }
  for (const DataFile& file : change.removed) NoteRemoval(file);
  WriteDeletes(files, base);
}

void IcebergChange::NoteRemoval(const DataFile& file) {
  ++removed_[Listing(file).entry->file_path];
}

// Each file gets one delete file with all of its deleted rows, which format 3 demands and readers
// of format 2 like best. A file with no row left is removed instead.
void IcebergChange::WriteDeletes(const IcebergFiles& files, const Snapshot& base) {
  const int version = files.table.format_version;
  if (change_.marked.empty()) return;
  if (version == 1) {
    throw Error(ErrorCode::kUnsupported, "Iceberg format 1 cannot delete single rows")
        .WithHint("set 'format-version' = '2'");
  }
  std::vector<EntryBatch> written(change_.marked.size());
  ParallelFor(written.size(), files.Threads(), [&](size_t i, size_t) {
    const auto& [file, marked] = change_.marked[i];
    const ManifestEntry& data = *Listing(file).entry;
    RowPositions rows = base.LoadDeletedRows(file);
    marked.ForEachRun([&](std::span<const int64_t> run) {
      for (const int64_t position : run) rows.Add(position);
    });
    if (rows.Count() == data.record_count && rows.Last() == data.record_count - 1) return;
    const std::string url = fmt::format("{}/{}-deletes{}", base.layout().data_folder, RandomUuid(),
                                        iceberg::DeleteFileExtension(version));
    ManifestEntry entry =
        iceberg::WriteDeleteFile(files.store, url, version, data.file_path, rows, written[i]);
    entry.file_path = written[i].Keep(files.Spell(url));
    entry.partition = data.partition;
    written[i].entries.push_back(entry);
  });
  for (size_t i = 0; i < written.size(); ++i) {
    const DataFile& file = change_.marked[i].file;
    if (written[i].entries.empty()) {
      NoteRemoval(file);
    } else if (marked_.insert(Listing(file).entry->file_path).second) {
      deletes_[file.spec_id].Absorb(std::move(written[i]));
    } else {
      throw Error(ErrorCode::kUnsupported, "the table lists {} twice", file.url)
          .WithHint("rewrite it with OPTIMIZE FULL");
    }
  }
}

// The files are in the manifests where they were found, unless a commit since has moved them.
void IcebergChange::RemoveData(NextSnapshot& next) const {
  std::unordered_map<std::string_view, int64_t> left = removed_;
  const NextSnapshot::Drop drop = [&](const ManifestEntry& entry, int32_t) {
    const auto found = left.find(entry.file_path);
    if (found == left.end()) return false;
    if (--found->second == 0) left.erase(found);
    return true;
  };
  std::unordered_set<std::string_view> homes;
  for (const DataFile& file : change_.removed) homes.insert(Listing(file).manifest->file().path);
  for (const auto& [file, rows] : change_.marked) homes.insert(Listing(file).manifest->file().path);
  const auto is_home = [&](const ManifestFile& file) { return homes.contains(file.path); };
  const bool moved = std::cmp_less(std::ranges::count_if(next.carried(), is_home), homes.size());
  next.Remove(moved ? NextSnapshot::Select(IsData) : is_home, drop);
  if (left.empty()) return;
  throw Error(ErrorCode::kConflict, "another commit has removed {}", left.begin()->first)
      .WithHint("run the statement again");
}

// Drops the delete files that new ones replace, and those that no live file is left for.
void IcebergChange::RemoveDeletes(const IcebergFiles& files, const iceberg::Snapshot& parent,
                                  int32_t spec_id, NextSnapshot& next) const {
  std::optional<OldestFiles> oldest;
  const auto find_oldest = [&] {
    oldest.emplace();
    std::unordered_map<std::string_view, int64_t> gone = removed_;
    const ManifestListPtr list = files.LoadList(parent);
    for (const ManifestFile& file : *list) {
      if (!IsData(file)) continue;
      const ManifestPtr manifest = files.Load(file);
      for (const ManifestEntry& entry : manifest->entries()) {
        if (entry.status == iceberg::EntryStatus::kDeleted) continue;
        const auto found = gone.find(entry.file_path);
        if (found == gone.end() || found->second-- <= 0) oldest->Add(file.partition_spec_id, entry);
      }
    }
    for (ManifestEntry entry : added_.entries) {
      entry.file_sequence_number = files.table.last_sequence_number + 1;
      entry.sequence_number = sequence_number_.value_or(entry.file_sequence_number);
      oldest->Add(spec_id, entry);
    }
  };
  next.Remove(std::not_fn(IsData), [&](const ManifestEntry& entry, int32_t its_spec_id) {
    if (const std::string target = OnlyTarget(entry); !target.empty()) {
      return marked_.contains(target) || removed_.contains(target);
    }
    if (removed_.empty()) return false;
    if (!oldest) find_oldest();
    return oldest->IsDangling(*files.table.FindSpec(its_spec_id), entry);
  });
}

TableUpdates IcebergChange::Apply(const IcebergFiles& files, const iceberg::Snapshot* parent,
                                  int32_t spec_id, int64_t now_ms) const {
  NextSnapshot next(files, parent, now_ms);
  if (!removed_.empty()) RemoveData(next);
  if (parent != nullptr && !(removed_.empty() && marked_.empty())) {
    RemoveDeletes(files, *parent, spec_id, next);
  }
  next.Add(ManifestContent::kData, spec_id, Borrow(added_), sequence_number_);
  for (const auto& [id, batch] : deletes_) next.Add(ManifestContent::kDeletes, id, Borrow(batch));
  StringMap summary = StatementSummary(change_);
  // Only a blind append is called one, as other writers let it pass unchecked.
  const bool is_blind = change_.read.op == Predicate::Op::kFalse;
  if (!is_blind && !KeepsRows(change_.operation) && change_.operation != Operation::kAppend &&
      !added_.entries.empty()) {
    summary.emplace("operation", "overwrite");
  }
  return next.Finish(std::move(summary), !KeepsRows(change_.operation));
}

}  // namespace tarn::table
