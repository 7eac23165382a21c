#include "reverse/changes.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "base/parallel.h"
#include "base/worker_pool.h"
#include "iceberg/delete_file.h"
#include "table/delete_matching.h"

namespace tarn::reverse {
namespace {

using iceberg::FileContent;
using iceberg::ManifestEntry;
using iceberg::ManifestFile;

void CheckEntry(const ManifestEntry& entry) {
  if (entry.content == FileContent::kEqualityDeletes) {
    throw Error(ErrorCode::kUnsupported, "{} holds equality deletes, which Delta lacks",
                entry.file_path)
        .WithHint("delete by position instead, and OPTIMIZE to apply those that the table has");
  }
  const bool is_vector = entry.content == FileContent::kPositionDeletes && table::IsVector(entry);
  if (!is_vector && AsciiLower(entry.file_format) != "parquet") {
    throw Error(ErrorCode::kUnsupported, "{} is in the format {}, and Delta has only Parquet",
                entry.file_path, entry.file_format)
        .WithHint("write Parquet files");
  }
  if (!entry.extras->key_metadata.value_or("").empty()) {
    throw Error(ErrorCode::kUnsupported, "{} is encrypted", entry.file_path);
  }
}

// The entries that one of two snapshots has and the other lacks, and so the files to look at.
class Difference {
 public:
  Difference(const table::IcebergFiles& table, const iceberg::Snapshot& from,
             const iceberg::Snapshot& to)
      : before_(table.LoadList(from)), after_(table.LoadList(to)) {
    std::unordered_map<std::string_view, std::pair<const ManifestFile*, int>> listed;
    for (const auto& [list, sign] : {std::pair(before_, -1), std::pair(after_, 1)}) {
      for (const ManifestFile& file : *list) {
        listed.try_emplace(file.path, &file, 0).first->second.second += sign;
      }
    }
    std::vector<std::pair<const ManifestFile*, int>> differing;
    for (const auto& [path, one] : listed) {
      if (one.second != 0) differing.push_back(one);
      if (one.second > 0) fresh_.insert(path);
    }
    manifests_.resize(differing.size());
    ParallelFor(differing.size(), table.Threads(),
                [&](size_t i, size_t) { manifests_[i] = table.Load(*differing[i].first); });
    Compare(differing);
  }

  void Narrow(table::ScanRequest& request, Changes& changes) const {
    request.reads_manifest = [this](const ManifestFile& file) {
      return deletes_differ_ || fresh_.contains(file.path);
    };
    request.wants_file = [this](const ManifestFile& file, const ManifestEntry& entry) {
      return by_value_ || paths_.contains(entry.file_path) ||
             partitions_.contains({file.partition_spec_id, entry.partition});
    };
    for (const auto& [path, count] : paths_) {
      if (count != 0) (count > 0 ? changes.gained : changes.lost).emplace_back(path);
    }
  }

 private:
  // Engines rewrite manifests as they commit, so most entries of those that differ cancel out.
  void Compare(std::span<const std::pair<const ManifestFile*, int>> differing) {
    struct Count {
      const ManifestEntry* entry = nullptr;
      int32_t spec_id = 0;
      int net = 0;
    };
    std::map<std::tuple<std::string_view, int64_t, std::optional<int64_t>>, Count> counts;
    for (size_t i = 0; i < differing.size(); ++i) {
      const auto& [file, sign] = differing[i];
      for (const ManifestEntry& entry : manifests_[i]->entries()) {
        if (entry.status == iceberg::EntryStatus::kDeleted) continue;
        Count& count = counts[{entry.file_path, entry.sequence_number, entry.content_offset}];
        count = {&entry, file->partition_spec_id, count.net + sign};
      }
    }
    for (const auto& [key, count] : counts) {
      if (count.net == 0) continue;
      if (count.entry->content == FileContent::kData) {
        paths_[count.entry->file_path] += count.net;
      } else {
        NoteDeletes(*count.entry, count.spec_id);
      }
    }
  }

  void NoteDeletes(const ManifestEntry& entry, int32_t spec_id) {
    deletes_differ_ = true;
    by_value_ |= entry.content == FileContent::kEqualityDeletes;
    const ColumnStats named =
        table::StatsOf(entry, iceberg::kDeletedPathFieldId, {.kind = TypeKind::kString});
    if (!entry.referenced_data_file.empty()) {
      paths_.try_emplace(entry.referenced_data_file);
    } else if (!IsNull(named.lower) && named.lower == named.upper) {
      paths_.try_emplace(*kept_.insert(std::get<std::string>(named.lower)).first);
    } else {
      partitions_.emplace(spec_id, entry.partition);
    }
  }

  const table::ManifestListPtr before_;
  const table::ManifestListPtr after_;
  std::vector<table::ManifestPtr> manifests_;
  std::set<std::string> kept_;
  std::unordered_set<std::string_view> fresh_;       // manifests
  std::unordered_map<std::string_view, int> paths_;  // with how much more often each is listed
  std::set<std::pair<int32_t, std::string_view>> partitions_;
  bool deletes_differ_ = false;
  bool by_value_ = false;
};

}  // namespace

void CheckFileCount(size_t count) {
  constexpr size_t kMaxFiles = 1'000'000;
  if (count <= kMaxFiles) return;
  throw Error(ErrorCode::kUnsupported, "it has {} files, and the limit is {}", count, kMaxFiles)
      .WithHint("OPTIMIZE it");
}

Changes FindChanges(const table::IcebergFiles& table, const table::Layout& layout,
                    const iceberg::Snapshot* from) {
  table::ScanRequest request{.snapshot = table.table.CurrentSnapshot()};
  std::optional<Difference> difference;
  if (from != nullptr && request.snapshot != nullptr) {
    const auto error = Attempt([&] { difference.emplace(table, *from, *request.snapshot); });
    if (error && error->code() != ErrorCode::kCorrupt) throw Error(*error);
  }
  Changes changes{.whole = !difference};
  if (difference) difference->Narrow(request, changes);
  changes.files = PlanScan(table.store, table.table, layout, request, table.check_path);
  CheckFileCount(changes.files.size());
  for (const table::ScanTask& file : changes.files) {
    CheckEntry(*file.data.entry);
    for (const table::ListedFile& deletes : file.deletes) CheckEntry(*deletes.entry);
  }
  return changes;
}

}  // namespace tarn::reverse
