#include "publish/file_converter.h"

#include <algorithm>

#include "base/error.h"
#include "base/url.h"
#include "delta/deletion_vector.h"
#include "delta/discovery.h"
#include "iceberg/delete_file.h"
#include "publish/evolution.h"
#include "publish/warnings.h"

namespace tarn::publish {
namespace {

using delta::FileAction;
using iceberg::EntryBatch;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;

// Above any real file, and low enough that a table's sums cannot overflow.
constexpr int64_t kMaxFileRows = int64_t{1} << 36;
constexpr int64_t kMaxRowId = int64_t{1} << 62;

}  // namespace

// One thread's scratch space and results.
struct FileConverter::Work {
  Inspection inspection;
  std::vector<Value> partition_values;
  std::string partition;
  EntryBatch data;
  EntryBatch deletes;
};

uint64_t VectorIdOf(const ManifestEntry& delete_file) {
  const std::string_view name = BaseName(delete_file.file_path);
  const size_t start = name.rfind('-') + 1;
  return ParseInteger<uint64_t>(name.substr(start, name.rfind('.') - start), 16).value_or(0);
}

FileConverter::FileConverter(const Context& context, NewFiles& files, Copies& copies, View& view,
                             const iceberg::Snapshot& snapshot, ManifestWriter& writer)
    : context_(context),
      files_(files),
      copies_(copies),
      view_(view),
      layout_(*view.layout),
      snapshot_(snapshot),
      writer_(writer),
      partitions_(layout_.definition,
                  Lookup(view.metadata.properties, kTimeZoneProperty).value_or("UTC")),
      tracks_rows_(layout_.definition.Enables("delta.enableRowTracking")),
      inspector_(context, layout_, view.names),
      next_row_id_(view.metadata.next_row_id) {}

void FileConverter::Add(std::span<const FileAction> files) {
  const size_t threads = context_.store.RequestsPerCore(context_.options.table);
  std::vector<Work> works(std::min(threads, files.size()));
  for (Work& work : works) work.data.entries.reserve(files.size() / works.size());
  ParallelFor(files.size(), threads,
              [&](size_t i, size_t worker) { Convert(files[i], works[worker]); });
  for (Work& work : works) {
    Deliver(ManifestContent::kData, std::move(work.data));
    Deliver(ManifestContent::kDeletes, std::move(work.deletes));
  }
}

void FileConverter::Convert(const FileAction& file, Work& work) {
  CheckAllowed(file.url);
  partitions_.Parse(file, work.partition_values);
  inspector_.Inspect(file, work.partition_values, work.inspection);
  if (!work.inspection.flaw.empty()) {
    ConvertFlawed(file, work);
    return;
  }
  ManifestEntry& entry = work.data.entries.emplace_back(MakeEntry(file, work, work.data));
  entry.file_path = work.data.Keep(file.url);
  if (file.deletion_vector) WriteVector(file, entry, work.deletes);
}

// Leaves the path to the caller.
ManifestEntry FileConverter::MakeEntry(const FileAction& file, Work& work, EntryBatch& batch) {
  const int64_t rows = work.inspection.footer->row_count();
  if (rows > kMaxFileRows) {
    throw Error(ErrorCode::kLimitExceeded, "data file {} has over {} rows", file.url, kMaxFileRows)
        .WithHint("rewrite it as several files");
  }
  work.partition.clear();
  iceberg::EncodePartition(layout_.partition_types, work.partition_values, work.partition);
  ManifestEntry entry{.snapshot_id = snapshot_.snapshot_id,
                      .sequence_number = snapshot_.sequence_number,
                      .file_sequence_number = snapshot_.sequence_number,
                      .file_format = "PARQUET",
                      .partition = batch.Keep(work.partition),
                      .record_count = rows,
                      .file_size_in_bytes = work.inspection.size,
                      .metrics = iceberg::EncodeMetrics(
                          layout_.metrics_columns, work.inspection.stats.columns, rows, batch)};
  if (snapshot_.first_row_id) entry.first_row_id = TakeRowIds(file, rows);
  return entry;
}

void FileConverter::ConvertFlawed(const FileAction& file, Work& work) {
  const Inspection& source = work.inspection;
  const std::string url = CopyUrl(context_, layout_, file.key, source.size, source.footer->bytes());
  const std::optional<ObjectInfo> copy = context_.store.Stat(url);
  EntryBatch batch;
  ManifestEntry& entry = batch.entries.emplace_back(MakeEntry(file, work, batch));
  entry.file_path = batch.Keep(url);
  if (file.deletion_vector) WriteVector(file, entry, work.deletes);

  const std::scoped_lock lock(mutex_);
  if (flaw_.empty()) flaw_ = source.flaw;
  if (copy) {
    entry.file_size_in_bytes = copy->size;
    work.data.Absorb(std::move(batch));
    return;
  }
  ++ordered_files_;
  ordered_bytes_ += source.size;
  // Past the limit only the sum matters, for the refusal.
  if (ordered_bytes_ > context_.options.copy_limit) return;
  orders_.push_back({.source = source.AsSource(file.url), .url = url});
  ordered_entries_.Absorb(std::move(batch));
}

void FileConverter::KeepRowIds(const Fingerprint& key, RowIds ids) {
  if (ids.first < 0) return;
  const std::scoped_lock lock(mutex_);
  kept_row_ids_[key] = ids;
  keeps_row_ids_ = true;
}

int64_t FileConverter::TakeRowIds(const FileAction& file, int64_t count) {
  if (!tracks_rows_ || file.base_row_id < 0 || file.base_row_id > kMaxRowId) {
    if (keeps_row_ids_) {
      const std::scoped_lock lock(mutex_);
      const auto kept = kept_row_ids_.find(file.key);
      if (kept != kept_row_ids_.end() && kept->second.count == count) return kept->second.first;
    }
    return next_row_id_.fetch_add(count);
  }
  const int64_t end = *file.base_row_id + count;
  for (int64_t next = next_row_id_; next < end && !next_row_id_.compare_exchange_weak(next, end);) {
  }
  return *file.base_row_id;
}

RowPositions FileConverter::LoadDeletedRows(const FileAction& file) {
  if (!file.deletion_vector) return {};
  const std::string& table = context_.options.table;
  try {
    if (const auto url = delta::VectorUrl(table, *file.deletion_vector)) CheckAllowed(*url);
    return delta::LoadDeletedRows(context_.store, table, *file.deletion_vector);
  } catch (const Error& error) {
    throw error.In(fmt::format("data file {}", file.url));
  }
}

void FileConverter::WriteVector(const FileAction& file, const ManifestEntry& data_file,
                                EntryBatch& deletes) {
  const RowPositions rows = LoadDeletedRows(file);
  if (rows.Last() >= data_file.record_count) {
    throw Error(ErrorCode::kCorrupt,
                "data file {} has {} rows, and its deletion vector deletes row {}", file.url,
                data_file.record_count, rows.Last())
        .WithHint("restore both from a backup");
  }
  const int format = view_.metadata.format_version;
  const std::string url = files_.NewUrl(
      context_.output.DeleteFolder(),
      fmt::format("-{:016x}{}", file.VectorId(), iceberg::DeleteFileExtension(format)));
  ManifestEntry entry =
      iceberg::WriteDeleteFile(files_, url, format, data_file.file_path, rows, deletes);
  entry.snapshot_id = snapshot_.snapshot_id;
  entry.sequence_number = entry.file_sequence_number = snapshot_.sequence_number;
  entry.partition = deletes.Keep(data_file.partition);
  deletes.entries.push_back(entry);
}

void FileConverter::AddVector(const FileAction& file, const ManifestEntry& data_file) {
  EntryBatch deletes;
  WriteVector(file, data_file, deletes);
  Deliver(ManifestContent::kDeletes, std::move(deletes));
}

void FileConverter::CheckAllowed(std::string_view url) {
  if (IsWithin(url, context_.options.table)) return;
  const auto& may_read = context_.options.may_read_outside;
  if (may_read && !may_read(url)) {
    throw Error(ErrorCode::kForbidden, "the log names {}, which is outside the table", url)
        .WithHint("if the table is a shallow clone, serve its source table too");
  }
  const std::scoped_lock lock(mutex_);
  if (outside_file_.empty()) outside_file_ = url;
  NoteSource(url);
}

// Readers need credentials for the table that holds the file. The lock is held.
void FileConverter::NoteSource(std::string_view url) {
  constexpr size_t kMaxSources = 100;
  const auto holds = [&](const std::string& source) { return IsWithin(url, source); };
  if (std::ranges::any_of(view_.sources, holds) || view_.sources.size() >= kMaxSources ||
      ++source_searches_ > kMaxSources) {
    return;
  }
  // The server may have no right to look above the source, so the search goes upward.
  const auto& may_read = context_.options.may_read_outside;
  for (std::string_view folder = url; SplitUrl(folder).path.size() > 1;) {
    folder = ParentUrl(folder);
    if (may_read && !may_read(folder)) return;
    if (!delta::IsDeltaTable(context_.store, folder)) continue;
    view_.sources.emplace_back(folder);
    return;
  }
}

void FileConverter::Deliver(ManifestContent content, EntryBatch batch) {
  if (batch.entries.empty()) return;
  const std::string copy_folder = context_.output.CopyFolder();
  Tally tally;
  for (const ManifestEntry& entry : batch.entries) tally.Count(entry, copy_folder);
  writer_.Add(content, std::move(batch));
  const std::scoped_lock lock(mutex_);
  added_ += tally;
}

Tally FileConverter::Finish() {
  if (ordered_files_ == 0) return added_;
  copies_.CheckRoom(view_, ordered_files_, ordered_bytes_, flaw_);
  const std::vector<int64_t> sizes = copies_.Make(orders_, view_);
  for (size_t i = 0; i < sizes.size(); ++i)
    ordered_entries_.entries[i].file_size_in_bytes = sizes[i];
  Deliver(ManifestContent::kData, std::move(ordered_entries_));
  return added_;
}

void FileConverter::NoteFindings() {
  view_.metadata.next_row_id = next_row_id_;
  RelaxColumns(inspector_.NullableColumnIds(), view_.metadata);
  StringMap& warnings = view_.warnings;
  inspector_.AddWarnings(view_.metadata.format_version, warnings);
  if (!flaw_.empty()) {
    warnings.emplace(
        warning::kCopies,
        fmt::format("files that Iceberg readers would misread ({}) have repaired copies in {}; "
                    "to erase rows, run a sync after VACUUM",
                    flaw_, context_.output.CopyFolder()));
  }
  if (!outside_file_.empty()) {
    warnings.emplace(
        warning::kOutsideFiles,
        fmt::format("some files lie outside the table, such as {}: readers need access to them",
                    outside_file_));
  }
  if (partitions_.UsedTimeZone() && !view_.metadata.properties.contains(kTimeZoneProperty)) {
    warnings.emplace(
        warning::kTimeZone,
        fmt::format(
            "timestamp partition values name no time zone, and are taken as UTC; if "
            "the writer used another, pass --partition-time-zone or set the table property {}",
            kTimeZoneProperty));
  }
}

}  // namespace tarn::publish
