// COPY cannot both partition and cut files by size, nor do either and keep an order. So rows that
// need more than cutting are first sorted into a table, and each file is one range of its rows.
#include "engine/write.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>

#include "base/error.h"
#include "base/ids.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/url.h"
#include "engine/sql_text.h"
#include "engine/write_columns.h"
#include "engine/write_parquet.h"
#include "engine/write_partitions.h"
#include "engine/write_steps.h"
#include "storage/move_file.h"
#include "table/cluster_tag.h"

namespace tarn::engine {
namespace {

using table::NewFile;

constexpr size_t kMostPartitions = 100'000;
// The first file of a sorted write shows how large a row is.
constexpr int64_t kTrialRows = 32'768;
constexpr int kMostTrials = 3;
constexpr int64_t kLeastGroupRows = 2'048;
constexpr int64_t kMostGroupRows = 122'880;
constexpr size_t kMostOpenFiles = 64;
// Where nothing is sorted, small groups prune no better, and large ones share a dictionary.
constexpr int64_t kUnsortedGroupRows = 4 * kMostGroupRows;
// Version 2's encodings are smaller, but older Spark cannot read them in an Iceberg table. Level 2
// is a fifth quicker than the usual 3, for much the same size. A dictionary of strings that
// outgrows the processor's cache costs time, and saves no more than zstd does.
constexpr std::string_view kParquetOptions =
    "FORMAT parquet, PARQUET_VERSION V1, COMPRESSION zstd, COMPRESSION_LEVEL 2, "
    "WRITE_BLOOM_FILTER false, STRING_DICTIONARY_PAGE_SIZE_LIMIT 1048576";
constexpr std::string_view kNoDictionary = ", DICTIONARY_SIZE_LIMIT 0";
constexpr size_t kMostUploads = 8;
// A sort that spills holds two runs of kMostGroupRows rows on each thread, however wide they are,
// and an ordered COPY on several threads queues row groups that cannot spill.
constexpr int64_t kSortBytesPerThread = 300 << 20;

int64_t Number(const std::optional<std::string>& text) {
  return ParseInteger(text.value()).value();
}

// Leaves files in scratch space.
class Writer {
 public:
  Writer(Worker& worker, const table::Layout& layout, const WriteOptions& options)
      : worker_(worker),
        layout_(layout),
        options_(options),
        columns_(PlanColumns(layout, options)),
        name_(fmt::format("__tarn_write_{:x}", RandomId())),
        row_bytes_(static_cast<double>(options.file_bytes) / kTrialRows) {}

  const Type& stored() const { return columns_.stored; }

  std::string WriteEmpty(std::string_view select) {
    return Copy(fmt::format("(SELECT {} FROM ({})) WHERE false", Values(), select), "");
  }

  std::vector<NewFile> Write(std::string_view select) {
    if (!options_.partition) PlanKeys();
    room_ = MeasureRoom(worker_);
    if (keys_.empty() && options_.order_by.empty()) {
      WriteUnsorted(select);
    } else {
      WriteSorted(select);
    }
    return std::move(files_);
  }

 private:
  // The rows of one partition, which are next to each other in the sorted table.
  struct Run {
    int64_t first = 0;
    int64_t count = 0;
    std::vector<Value> partition;
  };

  void PlanKeys() {
    for (const iceberg::PartitionField& field : layout_.Spec(layout_.default_spec_id).fields) {
      const Field* source = FindField(layout_.columns, field.source_id);
      keys_.push_back(source == nullptr
                          ? PlanPartitionKey("void", {}, "")  // its column was dropped
                          : PlanPartitionKey(field.transform, source->type,
                                             PartitionSource(layout_, field.source_id)));
    }
  }

  std::string ScratchPath() {
    return fmt::format("{}/{}_{}", worker_.scratch_folder(), name_, ++copies_);
  }

  // `rows` has the columns that Values names, and ends in a WHERE clause. Returns the path.
  // COPY's dictionaries take 0.0 and -0.0 for one value. So the rows are watched as they pass, and
  // after a -0.0 they are written again, and from then on, with no dictionary.
  std::string Copy(std::string_view rows, std::string_view more_options,
                   std::string_view more_columns = "") {
    std::vector<std::string> names;
    std::vector<std::string> tests;
    for (const Field& column : stored().fields) {
      const std::string value = fmt::format("__tarn_c{}", names.size());
      names.push_back(fmt::format("{} AS {}", value, QuoteName(column.name)));
      tests.push_back(HoldsNegativeZero(column.type, value));
    }
    std::erase(tests, "");
    const auto copy = [&](std::string_view condition) {
      std::string path = ScratchPath();
      worker_.Execute(fmt::format("COPY (SELECT {}{} FROM {}{}) TO {} ({}{}{}{})",
                                  fmt::join(names, ", "), more_columns, rows, condition,
                                  QuoteString(path), kParquetOptions, columns_.field_ids,
                                  more_options, met_negative_zero_ ? kNoDictionary : ""));
      return path;
    };
    if (tests.empty() || met_negative_zero_) return copy("");
    const std::string count = fmt::format("nextval('{}_zeros')", name_);
    worker_.Execute(fmt::format("CREATE OR REPLACE TEMP SEQUENCE {}_zeros", name_));
    std::string path = copy(fmt::format(" AND CASE WHEN {} THEN {} > 0 ELSE true END",
                                        fmt::join(tests, " OR "), count));
    met_negative_zero_ = Number(worker_.QueryText("SELECT " + count).at(0)[0]) > 1;
    if (!met_negative_zero_) return path;
    std::filesystem::remove_all(path);
    return copy("");
  }

  std::string Values() const {
    std::vector<std::string> values;
    for (const std::string& value : columns_.values) {
      values.push_back(fmt::format("{} AS __tarn_c{}", value, values.size()));
    }
    return fmt::to_string(fmt::join(values, ", "));
  }

  NewFile Describe(const std::string& path) {
    return DescribeFile(worker_.store(), NormalizeUrl(path), stored());
  }

  // GroupBytes in rows, by a sample of the sorted table, as an ordered COPY counts no bytes.
  int64_t GroupRows(int64_t rows) {
    constexpr int64_t kSample = 1000;
    if (rows <= kLeastGroupRows) return kLeastGroupRows;
    const int64_t width =
        Number(worker_
                   .QueryText(fmt::format(
                       "SELECT avg(strlen(t::VARCHAR))::BIGINT FROM {} AS t WHERE rowid % {} = 0",
                       name_, rows / kSample))
                   .at(0)[0]);
    return std::clamp(room_.GroupBytes(options_.file_bytes) / width, kLeastGroupRows,
                      kMostGroupRows);
  }

  void WriteUnsorted(std::string_view select) {
    worker_.Execute("SET preserve_insertion_order = false");  // which ROW_GROUP_SIZE_BYTES needs
    const std::string folder =
        Copy(fmt::format("(SELECT {} FROM ({})) WHERE true", Values(), select),
             fmt::format(", FILE_SIZE_BYTES {}, ROW_GROUP_SIZE_BYTES {}, ROW_GROUP_SIZE {}",
                         options_.file_bytes, room_.GroupBytes(options_.file_bytes),
                         kUnsortedGroupRows));
    worker_.Execute("SET preserve_insertion_order = true");
    Collect(folder, options_.partition.value_or(std::vector<Value>()));
  }

  void Collect(const std::string& folder, const std::vector<Value>& partition) {
    for (const ObjectInfo& object : worker_.store().List(NormalizeUrl(folder), "")) {
      NewFile file = Describe(JoinUrl(folder, object.name));
      file.partition = partition;
      if (file.record_count > 0) files_.push_back(std::move(file));
    }
  }

  void WriteSorted(std::string_view select) {
    std::string list = Values();
    std::vector<std::string> order;
    for (const PartitionKey& key : keys_) {
      order.push_back(fmt::format("__tarn_k{}", order.size()));
      list += fmt::format(", {} AS {}", key.sql, order.back());
    }
    if (options_.along_curve) {
      list += fmt::format(", {} AS __tarn_place", options_.order_by);
      order.emplace_back("__tarn_place");
    } else if (!options_.order_by.empty()) {
      order.push_back(options_.order_by);
    }
    worker_.Execute(
        fmt::format("SET threads = {}; CREATE TEMP TABLE {} AS SELECT {} FROM ({}) ORDER BY {}",
                    std::clamp<int64_t>(room_.memory_bytes / kSortBytesPerThread, 1, room_.threads),
                    name_, list, select, fmt::join(order, ", ")));
    const std::vector<Run> runs = FindRuns();
    const int64_t rows = runs.empty() ? 0 : runs.back().first + runs.back().count;
    const int64_t group_rows = GroupRows(rows);
    for (std::span rest(runs); !rest.empty();) {
      const size_t count = CountSmall(rest, group_rows);
      if (count > 1) {
        WriteSmall(rest.first(count));
      } else {
        WriteRun(rest.front(), fmt::format(", ROW_GROUP_SIZE {}", group_rows));
      }
      rest = rest.subspan(std::max<size_t>(count, 1));
    }
    if (CountRows(files_) != rows) throw Error(ErrorCode::kInternal, "some rows were not written");
    worker_.Execute(fmt::format("DROP TABLE {}; SET threads = {}", name_, room_.threads));
  }

  std::vector<Run> FindRuns() {
    std::string list;
    for (size_t i = 0; i < keys_.size(); ++i) {
      list += ", " + keys_[i].Text(fmt::format("__tarn_k{}", i));
    }
    const std::vector<TextRow> rows = worker_.QueryText(fmt::format(
        "SELECT min(rowid), max(rowid), count(*){} FROM {} GROUP BY ALL HAVING count(*) > 0 "
        "ORDER BY 1 LIMIT {}",
        list, name_, kMostPartitions + 1));
    if (rows.size() > kMostPartitions) {
      throw Error(ErrorCode::kLimitExceeded, "a statement writes to at most {} partitions",
                  kMostPartitions)
          .WithHint("partition by a coarser value, or use CLUSTER BY");
    }
    std::vector<Run> runs;
    for (const TextRow& row : rows) {
      Run run{Number(row[0]), Number(row[2]), options_.partition.value_or(std::vector<Value>())};
      if (Number(row[1]) - run.first + 1 != run.count) {
        throw Error(ErrorCode::kInternal, "the rows of a partition were not sorted together");
      }
      for (size_t i = 0; i < keys_.size(); ++i) run.partition.push_back(keys_[i].Parse(row[3 + i]));
      runs.push_back(std::move(run));
    }
    return runs;
  }

  // How many of the first runs one COPY should write. Starting a COPY is most of a small one's
  // cost.
  size_t CountSmall(std::span<const Run> runs, int64_t most_rows) const {
    if (!options_.order_by.empty()) return 0;
    size_t count = 0;
    while (count < std::min(runs.size(), kMostOpenFiles) && runs[count].count <= kLeastGroupRows &&
           runs[count].first + runs[count].count - runs[0].first <= most_rows) {
      ++count;
    }
    return count;
  }

  void WriteSmall(std::span<const Run> runs) {
    std::string cases;
    for (const Run& run : runs) {
      cases += fmt::format(" WHEN rowid < {} THEN {}", run.first + run.count, run.first);
    }
    // Each file's dictionaries are allocated by the size of a row group, however few its rows.
    const std::string folder =
        Copy(fmt::format("{} WHERE rowid >= {} AND rowid < {}", name_, runs[0].first,
                         runs.back().first + runs.back().count),
             fmt::format(", PARTITION_BY __tarn_run, ROW_GROUP_SIZE {}", kLeastGroupRows),
             fmt::format(", CASE{} END AS __tarn_run", cases));
    for (const Run& run : runs)
      Collect(fmt::format("{}/__tarn_run={}", folder, run.first), run.partition);
  }

  // How many rows the run's next file gets, if it should get about `rows`. On a curve it ends at
  // the roundest place nearby, where a large cell does, so that the box around its rows is tight.
  int64_t ChooseCut(const Run& run, int64_t rows) {
    if (!options_.along_curve || rows == run.count) return rows;
    const std::string nearby =
        fmt::format("FROM {} WHERE rowid BETWEEN {} AND {}", name_, run.first + rows - (rows / 3),
                    run.first + std::min(rows + (rows / 3), run.count - 1));
    const TextRow ends =
        worker_.QueryText("SELECT min(__tarn_place), max(__tarn_place) " + nearby)[0];
    const auto step = std::bit_floor(static_cast<uint64_t>(Number(ends[0]) ^ Number(ends[1])));
    if (step == 0) return rows;
    const std::string first_after = fmt::format("SELECT min(rowid) {} AND __tarn_place >= {}",
                                                nearby, Number(ends[1]) / step * step);
    return Number(worker_.QueryText(first_after)[0][0]) - run.first;
  }

  void WriteRun(Run run, std::string_view copy_options) {
    const auto target = static_cast<double>(options_.file_bytes);
    for (int trials = 1; run.count > 0; ++trials) {
      // Equal shares, so that the last file is no runt.
      const int64_t shares =
          std::llround(static_cast<double>(run.count) * row_bytes_ / target + 0.25);
      const int64_t rows = ChooseCut(run, 1 + ((run.count - 1) / std::max<int64_t>(shares, 1)));
      const std::string path = Copy(
          fmt::format("{} WHERE rowid >= {} AND rowid < {}", name_, run.first, run.first + rows),
          copy_options);
      NewFile file = Describe(path);
      const auto size = static_cast<double>(file.size);
      const bool too_small = size < target / 2 && rows < run.count;
      const bool too_large = size > target * 1.5 && rows > 1;
      // A small partition's file is mostly footer, and tells nothing.
      if (rows < run.count || rows >= kTrialRows || too_large) {
        row_bytes_ = size / static_cast<double>(rows);
      }
      if ((too_small || too_large) && trials < kMostTrials) {
        worker_.store().Delete(file.url);
        continue;
      }
      file.partition = run.partition;
      files_.push_back(std::move(file));
      run.first += rows;
      run.count -= rows;
      trials = 0;
    }
  }

  Worker& worker_;
  const table::Layout& layout_;
  const WriteOptions& options_;
  const FileColumns columns_;
  const std::string name_;
  std::vector<PartitionKey> keys_;
  Room room_;
  double row_bytes_;
  int64_t copies_ = 0;
  bool met_negative_zero_ = false;
  std::vector<NewFile> files_;
};

}  // namespace

Room MeasureRoom(Worker& worker) {
  const std::vector<TextRow> rows = worker.QueryText(
      "SELECT parse_formatted_bytes(current_setting('memory_limit')), current_setting('threads')");
  return {.memory_bytes = Number(rows.at(0)[0]), .threads = Number(rows.at(0)[1])};
}

std::string WriteEmptyFile(Worker& worker, const table::Layout& layout, std::string_view select,
                           const WriteOptions& options) {
  return Writer(worker, layout, options).WriteEmpty(select);
}

// Partition values stay out of paths: both formats take them from metadata.
std::vector<NewFile> StoreFiles(ObjectStore& store, const table::Layout& layout, const Type& stored,
                                const std::vector<NewFile>& scratch, const WriteOptions& options) {
  const bool change_data = options.change_data;
  const std::string folder =
      change_data ? JoinUrl(layout.location, "_change_data") : layout.data_folder;
  const std::string id = RandomUuid() + table::ClusterSuffix(options.cluster_tag);
  std::vector<NewFile> files = scratch;
  std::vector<std::string> urls;
  for (NewFile& file : files) {
    file.url = JoinUrl(folder, fmt::format("{}-{:05}-{}.zstd.parquet", change_data ? "cdc" : "part",
                                           urls.size(), id));
    std::erase_if(file.stats, [&](auto& pair) { return !FindField(layout.columns, pair.first); });
    file.cluster_tag = options.cluster_tag;
    urls.push_back(file.url);
  }
  const bool retype = NeedsRetyping(layout.format, stored);
  const size_t threads = std::min(kMostUploads, CoreCount() * store.RequestsPerCore(folder));
  try {
    ParallelFor(files.size(), threads, [&](size_t i, size_t /*worker*/) {
      if (!retype) return MoveFile(store, scratch[i].url, urls[i]);
      files[i].size = CopyRetyped(store, scratch[i], stored, urls[i]);
      store.Delete(scratch[i].url);
    });
    store.Flush(urls);
  } catch (const Error& error) {
    DiscardFiles(store, files);
    if (error.code() != ErrorCode::kOutcomeUnknown) throw;
    // No commit names the file, so the table is surely as it was.
    throw Error(ErrorCode::kStorage, "{}", error.message());
  }
  return files;
}

std::vector<NewFile> WriteFiles(Worker& worker, const table::Layout& layout,
                                std::string_view select, const WriteOptions& options) {
  Writer writer(worker, layout, options);
  const std::vector<NewFile> scratch = writer.Write(select);
  return StoreFiles(worker.store(), layout, writer.stored(), scratch, options);
}

int64_t TargetFileBytes(const table::Layout& layout) {
  constexpr int64_t kLeastBytes = 1024;
  for (const char* key : {"delta.targetFileSize", "write.target-file-size-bytes"}) {
    const auto text = Lookup(layout.properties, key);
    if (!text) continue;
    try {
      return std::max(kLeastBytes, ParseByteSize(*text));
    } catch (const Error& error) {
      throw error.In(fmt::format("table property {}", key));
    }
  }
  return kDefaultFileBytes;
}

int64_t CountRows(std::span<const NewFile> files) {
  int64_t rows = 0;
  for (const NewFile& file : files) rows += file.record_count;
  return rows;
}

void DiscardFiles(ObjectStore& store, std::span<const NewFile> files) {
  try {
    for (const NewFile& file : files) store.Delete(file.url);
  } catch (const Error& error) {
    Log(LogLevel::kWarning, "uncommitted files left").With("error", error.message());
  }
}

table::Committed CommitFiles(ObjectStore& store, table::Table& table, const table::Snapshot& base,
                             const table::Change& change) {
  try {
    return table.Commit(base, change);
  } catch (const Error& error) {
    // After an internal error too, nothing is known.
    if (error.code() != ErrorCode::kOutcomeUnknown && error.code() != ErrorCode::kInternal) {
      DiscardFiles(store, change.added);
      DiscardFiles(store, change.change_data);
    }
    throw;
  }
}

}  // namespace tarn::engine
