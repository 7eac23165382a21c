#include "verify/iceberg_files.h"

#include <algorithm>
#include <array>

#include "avro/container.h"
#include "base/parallel.h"
#include "base/url.h"

namespace tarn::verify {
namespace {

using iceberg::EntryBatch;
using iceberg::EntryStatus;
using iceberg::ManifestContent;
using iceberg::ManifestEntry;
using iceberg::ManifestFile;

constexpr int32_t kDataFileId = 2;
constexpr int32_t kPartitionId = 102;

// Storage would fail on such a path, and a failure of storage is no verdict on the view.
void CheckPath(std::string_view url) {
  if (HasScheme(url) && url.find('\0') == std::string_view::npos) return;
  throw Error(ErrorCode::kCorrupt, "the view names {:?}, which is not a URL", url);
}

std::string LoadFile(ObjectStore& store, const std::string& url, std::string_view what) {
  CheckPath(url);
  if (auto bytes = store.Get(url)) return std::move(*bytes);
  throw Error(ErrorCode::kNotFound, "{} {} is missing", what, url);
}

std::span<const avro::Member> MembersOf(std::span<const avro::Member> record, int32_t id) {
  const auto found = std::ranges::find(record, id, &avro::Member::field_id);
  return found == record.end() ? std::span<const avro::Member>() : found->schema->members;
}

// False if a reader that looks for `value` would skip the manifest.
bool Admits(const iceberg::FieldSummary& summary, const Type& type, const Value& value) {
  if (IsNull(value)) return summary.contains_null;
  if (IsNan(value)) return summary.contains_nan.value_or(true);
  return summary.lower_bound && summary.upper_bound &&
         !ValueLess(value, ParseBinaryValue(type, *summary.lower_bound)) &&
         !ValueLess(ParseBinaryValue(type, *summary.upper_bound), value);
}

}  // namespace

IcebergFiles::IcebergFiles(ObjectStore& store, const iceberg::TableMetadata& metadata,
                           std::span<const Type> partition_types, Differences& differences)
    : store_(store),
      metadata_(metadata),
      snapshot_(*metadata.CurrentSnapshot()),
      partition_types_(partition_types),
      differences_(differences) {
  const std::string bytes = LoadFile(store, snapshot_.manifest_list, "manifest list");
  try {
    manifests_ = iceberg::ParseManifestList(bytes);
  } catch (const Error& error) {
    throw error.In(snapshot_.manifest_list);
  }
}

void IcebergFiles::Scan(ManifestContent content, size_t threads, const Visitor& visit) {
  Totals& totals = content == ManifestContent::kData ? data_ : deletes_;
  ParallelFor(manifests_.size(), threads, [&](size_t i, size_t) {
    if (manifests_[i].content != content) return;
    EntryBatch batch;
    if (!differences_.Attempt([&] { batch = Load(manifests_[i]); })) complete_ = false;
    totals.files += std::ssize(batch.entries);
    for (const ManifestEntry& entry : batch.entries) totals.rows += entry.record_count;
    visit(batch.entries);
  });
}

EntryBatch IcebergFiles::Load(const ManifestFile& manifest) const {
  const std::string bytes = LoadFile(store_, manifest.path, "manifest");
  EntryBatch batch = iceberg::ParseManifest(bytes, manifest);
  try {
    CheckEntries(manifest, batch);
    std::erase_if(batch.entries,
                  [](const ManifestEntry& entry) { return entry.status == EntryStatus::kDeleted; });
    if (batch.entries.empty()) return batch;
    CheckSpec(manifest, bytes);
    CheckSummaries(manifest, batch);
  } catch (const Error& error) {
    throw error.In(fmt::format("manifest {}", manifest.path));
  }
  return batch;
}

void IcebergFiles::CheckSpec(const ManifestFile& manifest, std::string_view bytes) const {
  const avro::ContainerReader container(bytes);
  const auto tuple = MembersOf(MembersOf(container.schema().members, kDataFileId), kPartitionId);
  if (manifest.partition_spec_id != metadata_.default_spec_id ||
      !std::ranges::equal(tuple, metadata_.DefaultSpec().fields, {}, &avro::Member::field_id,
                          &iceberg::PartitionField::field_id)) {
    throw Error(ErrorCode::kCorrupt, "it is not partitioned as the table is");
  }
}

void IcebergFiles::CheckEntries(const ManifestFile& manifest, const EntryBatch& batch) const {
  std::array<int64_t, 3> files{};  // by status
  std::array<uint64_t, 3> rows{};
  for (const ManifestEntry& entry : batch.entries) {
    CheckPath(entry.file_path);
    ++files[static_cast<size_t>(entry.status)];
    rows[static_cast<size_t>(entry.status)] += entry.record_count;
    const bool is_data = entry.content == iceberg::FileContent::kData;
    if (is_data != (manifest.content == ManifestContent::kData)) {
      throw Error(ErrorCode::kCorrupt, "it mixes data and deletes, at {}", entry.file_path);
    }
    if (entry.status != EntryStatus::kDeleted &&
        (entry.sequence_number < manifest.min_sequence_number ||
         entry.sequence_number > snapshot_.sequence_number)) {
      differences_.Add("manifest {} gives {} the sequence number {}, which is out of range",
                       manifest.path, entry.file_path, entry.sequence_number);
    }
  }
  const std::array listed_files = {manifest.existing_files_count, manifest.added_files_count,
                                   manifest.deleted_files_count};
  const std::array listed_rows = {manifest.existing_rows_count, manifest.added_rows_count,
                                  manifest.deleted_rows_count};
  if (!std::ranges::equal(files, listed_files) || !std::ranges::equal(rows, listed_rows)) {
    differences_.Add("the manifest list miscounts the files or rows of manifest {}", manifest.path);
  }
}

void IcebergFiles::CheckSummaries(const ManifestFile& manifest, const EntryBatch& batch) const {
  std::optional<std::string_view> last;
  for (const ManifestEntry& entry : batch.entries) {
    if (std::exchange(last, entry.partition) == entry.partition) continue;
    const std::vector<Value> values = iceberg::DecodePartition(partition_types_, entry.partition);
    for (size_t i = 0; i < std::min(values.size(), manifest.partitions.size()); ++i) {
      if (Admits(manifest.partitions[i], partition_types_[i], values[i])) continue;
      differences_.Add("the manifest list's range of {} for manifest {} would hide {}",
                       metadata_.DefaultSpec().fields[i].name, manifest.path, entry.file_path);
      return;
    }
  }
}

void IcebergFiles::CheckTotals() const {
  const auto check = [&](std::string_view key, int64_t counted) {
    const auto claimed = Lookup(snapshot_.summary, key);
    if (!claimed || ParseInteger(*claimed) == counted) return;
    differences_.Add("the snapshot's summary has {} = {}, and its manifests hold {}", key, *claimed,
                     counted);
  };
  check("total-data-files", data_.files);
  check("total-records", data_.rows);
  check("total-delete-files", deletes_.files);
  check("total-position-deletes", deletes_.rows);
}

}  // namespace tarn::verify
