#include "verify/files.h"

#include <algorithm>
#include <array>
#include <deque>
#include <unordered_map>

#include "base/parallel.h"
#include "base/url.h"
#include "delta/deletion_vector.h"
#include "delta/partition_value.h"
#include "delta/stats.h"
#include "iceberg/delete_file.h"
#include "verify/checksum.h"
#include "verify/digest.h"
#include "verify/iceberg_files.h"
#include "verify/rows.h"

namespace tarn::verify {
namespace {

using delta::FileAction;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;

constexpr int64_t kUnknown = -1;
constexpr int32_t kDeletedPathId = 2147483546;
// Each holds a manifest, or a page of every column of a data file.
constexpr size_t kMaxThreadsPerCore = 4;

// What the Delta log says of a live file.
struct DeltaFile {
  Fingerprint key;
  int64_t size = 0;
  int64_t rows = kUnknown;
  int64_t first_row_id = kUnknown;
  uint64_t partition = 0;     // a hash
  uint64_t deleted_rows = 0;  // a checksum
  bool listed = false;        // by a manifest
};

// An Iceberg delete file.
struct Deletes {
  int64_t sequence_number = 0;
  uint64_t partition = 0;
  std::optional<uint64_t> rows;  // absent if it cannot be read
  bool used = false;
};

uint64_t Hash(std::string_view bytes) { return Fingerprint::Of(bytes).low; }

// Readers pass over a delete file whose bounds on the path leave a data file out.
bool BoundsAdmit(const ManifestEntry& delete_file, std::string_view data_file) {
  const Type type{.kind = TypeKind::kString};
  const std::array columns = {iceberg::MetricsColumn{.id = kDeletedPathId, .type = &type}};
  const ColumnStats bounds = iceberg::DecodeMetrics(columns, delete_file.metrics).front();
  const Value path = std::string(data_file);
  return !ValueLess(path, bounds.lower) && (IsNull(bounds.upper) || !ValueLess(bounds.upper, path));
}

class FileComparer {
 public:
  FileComparer(ObjectStore& store, const Options& options, const delta::Snapshot& table,
               const iceberg::TableMetadata& metadata, const Columns& columns,
               Differences& differences)
      : store_(store),
        options_(options),
        table_(table),
        metadata_(metadata),
        columns_(columns),
        differences_(differences),
        requests_(store.RequestsPerCore(options.table)),
        threads_(CoreCount() * std::min(requests_, kMaxThreadsPerCore)) {}

  void Run(Report& report) {
    ListDeltaFiles();
    report.data_files = std::ssize(files_);
    std::optional<IcebergFiles> view;
    if (!differences_.Attempt(
            [&] { view.emplace(store_, metadata_, columns_.partition_types, differences_); })) {
      return;
    }
    Scan(*view, ManifestContent::kDeletes, /*opens_files=*/true, &FileComparer::TakeDeletes);
    Scan(*view, ManifestContent::kData, options_.rows, &FileComparer::TakeData);
    if (view->complete()) {
      view->CheckTotals();
      const auto unused = std::ranges::count(
          deletes_, false, [](const auto& deletes) { return deletes.second.used; });
      if (unused > 0) differences_.Add("{} delete files are for no file of the table", unused);
      SettleUnlisted();
    }
    report.rows_read = rows_read_;
  }

 private:
  void ListDeltaFiles() {
    const delta::Definition& definition = table_.definition();
    // The log does not record the writer's zone, so the view declares the one that it assumes.
    const delta::PartitionParser partitions(
        definition, Lookup(metadata_.properties, "tarn.partitionTimeZone").value_or("UTC"));
    const delta::StatsParser row_counts{delta::Definition()};
    const bool tracks_rows =
        metadata_.format_version >= 3 && definition.Enables("delta.enableRowTracking");
    table_.ScanLiveFiles([&](std::span<const FileAction> actions) {
      std::vector<DeltaFile> files(actions.size());
      std::vector<size_t> with_vectors;
      std::vector<Value> values;
      std::string partition;
      delta::FileStats stats;
      for (size_t i = 0; i < actions.size(); ++i) {
        partitions.Parse(actions[i], values);
        partition.clear();
        iceberg::EncodePartition(columns_.partition_types, values, partition);
        row_counts.Parse(actions[i].stats, stats);
        files[i] = {
            .key = actions[i].key,
            .size = actions[i].size,
            .rows = stats.num_records.value_or(kUnknown),
            .first_row_id = tracks_rows ? actions[i].base_row_id.value_or(kUnknown) : kUnknown,
            .partition = Hash(partition)};
        if (actions[i].deletion_vector) with_vectors.push_back(i);
      }
      ParallelFor(with_vectors.size(), requests_, [&](size_t i, size_t) {
        const delta::DeletionVector& vector = *actions[with_vectors[i]].deletion_vector;
        files[with_vectors[i]].deleted_rows =
            Checksum(delta::LoadDeletedRows(store_, options_.table, vector));
      });
      const std::scoped_lock lock(mutex_);
      files_.insert(files_.end(), files.begin(), files.end());
    });
    std::ranges::sort(files_, {}, &DeltaFile::key);
  }

  DeltaFile* FindFile(const std::optional<Fingerprint>& key) {
    if (!key) return nullptr;
    const auto found = std::ranges::lower_bound(files_, *key, {}, &DeltaFile::key);
    return found != files_.end() && found->key == *key ? &*found : nullptr;
  }

  // Threads share out the manifests, or the entries of each where those are the greater work.
  void Scan(IcebergFiles& view, ManifestContent content, bool opens_files,
            void (FileComparer::*take)(const ManifestEntry&)) {
    view.Scan(content, opens_files ? 2 : threads_, [&](std::span<const ManifestEntry> entries) {
      ParallelFor(entries.size(), opens_files ? threads_ : 1, [&](size_t i, size_t) {
        differences_.Attempt([&] { (this->*take)(entries[i]); });
      });
    });
  }

  void TakeDeletes(const ManifestEntry& entry) {
    const std::string_view data_file = entry.referenced_data_file;
    if (data_file.empty() || !BoundsAdmit(entry, data_file)) {
      differences_.Add("delete file {} is not tied to one data file", entry.file_path);
      return;
    }
    Deletes deletes{.sequence_number = entry.sequence_number, .partition = Hash(entry.partition)};
    differences_.Attempt(
        [&] { deletes.rows = Checksum(iceberg::LoadDeleteFile(store_, entry, data_file)); });
    const std::scoped_lock lock(mutex_);
    if (!deletes_.emplace(Fingerprint::Of(data_file), deletes).second) {
      differences_.Add("{} has more than one delete file", data_file);
    }
  }

  void TakeData(const ManifestEntry& entry) {
    DeltaFile* file = FindFile(Fingerprint::Of(entry.file_path));
    // A copy's name starts with a hash of its source's. That only pairs them: the rows decide.
    const bool is_copy = file == nullptr;
    if (is_copy) {
      file = FindFile(
          Fingerprint::FromHex(BaseName(entry.file_path).substr(0, Fingerprint::kHexLength)));
    }
    if (file == nullptr) {
      differences_.Add("{} is in Iceberg, and not in Delta", entry.file_path);
      return;
    }
    if (std::atomic_ref(file->listed).exchange(true)) {
      differences_.Add("{} is in Iceberg twice", entry.file_path);
      return;
    }
    CompareEntry(*file, entry);
    if (is_copy) {
      KeepCopy(file->key, entry);
    } else if (options_.rows) {
      CheckSizeAndRows(std::string(entry.file_path), entry);
    } else if (file->size != entry.file_size_in_bytes || file->rows != entry.record_count) {
      CheckSizeAndCount(entry);  // the log may be silent, or wrong
    }
  }

  void CompareEntry(const DeltaFile& file, const ManifestEntry& entry) {
    const auto differ = [&](std::string_view how) {
      differences_.Add("{} {}", entry.file_path, how);
    };
    if (AsciiLower(entry.file_format) != "parquet") differ("is not listed as Parquet");
    const uint64_t partition = Hash(entry.partition);
    if (partition != file.partition) differ("is in another partition in Iceberg than in Delta");
    if (file.first_row_id >= 0 && entry.first_row_id != file.first_row_id) {
      differ("has other row ids in Iceberg than in Delta");
    }
    std::optional<uint64_t> deleted_rows = 0;
    if (const auto found = deletes_.find(Fingerprint::Of(entry.file_path));
        found != deletes_.end()) {
      Deletes& deletes = found->second;
      deletes.used = true;
      // Iceberg's spec.md, "Scan Planning".
      if (deletes.sequence_number >= entry.sequence_number && deletes.partition == partition) {
        deleted_rows = deletes.rows;
      }
    }
    if (deleted_rows && deleted_rows != file.deleted_rows) {
      differ("has other rows deleted in Iceberg than in Delta");
    }
  }

  bool CheckSize(const ManifestEntry& entry) {
    const int64_t size = SizeOf(store_, entry.file_path);
    if (size == entry.file_size_in_bytes) return true;
    differences_.Add("{} has {} bytes, and its manifest says {}", entry.file_path, size,
                     entry.file_size_in_bytes);
    return false;
  }

  void CheckSizeAndCount(const ManifestEntry& entry) {
    if (!CheckSize(entry)) return;
    const int64_t rows = CountRows(store_, std::string(entry.file_path), entry.file_size_in_bytes);
    if (rows == entry.record_count) return;
    differences_.Add("{} has {} rows, and its manifest says {}", entry.file_path, rows,
                     entry.record_count);
  }

  void CheckSizeAndRows(const std::string& source, const ManifestEntry& entry) {
    if (CheckSize(entry)) rows_read_ += CompareRows(store_, columns_, source, entry, differences_);
  }

  void KeepCopy(const Fingerprint& source_key, ManifestEntry entry) {
    const std::scoped_lock lock(mutex_);
    for (std::string_view* bytes :
         {&entry.file_path, &entry.file_format, &entry.partition, &entry.referenced_data_file,
          &entry.metrics.value_counts, &entry.metrics.null_value_counts,
          &entry.metrics.lower_bounds, &entry.metrics.upper_bounds}) {
      *bytes = copy_bytes_.Keep(*bytes);
    }
    copies_.emplace(source_key, entry);
  }

  // Paths were not kept, so this reads the log again for those of missing files and copies'
  // sources.
  void SettleUnlisted() {
    if (copies_.empty() && std::ranges::all_of(files_, &DeltaFile::listed)) return;
    std::vector<std::pair<std::string, const ManifestEntry*>> copied;
    table_.ScanLiveFiles([&](std::span<const FileAction> actions) {
      for (const FileAction& action : actions) {
        if (const auto copy = copies_.find(action.key); copy != copies_.end()) {
          const std::scoped_lock lock(mutex_);
          copied.emplace_back(action.url, &copy->second);
        } else if (const DeltaFile* file = FindFile(action.key); !file || !file->listed) {
          differences_.Add("{} is in Delta, and not in Iceberg", action.url);
        }
      }
    });
    ParallelFor(copied.size(), threads_, [&](size_t i, size_t) {
      differences_.Attempt([&] { CheckSizeAndRows(copied[i].first, *copied[i].second); });
    });
  }

  ObjectStore& store_;
  const Options& options_;
  const delta::Snapshot& table_;
  const iceberg::TableMetadata& metadata_;
  const Columns& columns_;
  Differences& differences_;
  const size_t requests_;
  const size_t threads_;

  std::mutex mutex_;
  std::deque<DeltaFile> files_;                            // sorted by key
  std::unordered_map<Fingerprint, Deletes> deletes_;       // by the data file's path
  std::unordered_map<Fingerprint, ManifestEntry> copies_;  // by the source's key
  iceberg::EntryBatch copy_bytes_;
  std::atomic<int64_t> rows_read_ = 0;
};

}  // namespace

void CompareFiles(ObjectStore& store, const Options& options, const delta::Snapshot& table,
                  const iceberg::TableMetadata& metadata, const Columns& columns,
                  Differences& differences, Report& report) {
  FileComparer(store, options, table, metadata, columns, differences).Run(report);
}

}  // namespace tarn::verify
