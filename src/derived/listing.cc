#include "derived/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "base/parallel.h"

namespace tarn::derived {
namespace {

using iceberg::EntryStatus;
using iceberg::TableMetadata;

constexpr size_t kCopiesInManifest = 2000;

// Stands for an earlier snapshot that no scan's range holds, so that snapshots share manifests.
constexpr int64_t kLongAgo = 0;

int FormatFor(const TableMetadata& source) {
  int format = 2;
  for (const auto& schema : source.schemas) {
    VisitFields(schema->columns, [&](const Field& field, const std::string&) {
      format = std::max(format, FirstFormatVersion(field.type.kind));
    });
  }
  return format;
}

// By key, so that a commit changes as many manifests as it changes files, at most.
std::vector<std::vector<CopyPtr>> Buckets(const std::vector<CopyPtr>& copies) {
  std::vector<std::vector<CopyPtr>> buckets(std::bit_ceil(1 + (copies.size() / kCopiesInManifest)));
  for (const CopyPtr& copy : copies) {
    if (!copy->files.empty()) buckets[copy->key.low % buckets.size()].push_back(copy);
  }
  std::erase_if(buckets, [](const auto& bucket) { return bucket.empty(); });
  for (auto& bucket : buckets) std::ranges::sort(bucket, {}, &Copy::key);
  return buckets;
}

// A reader of changes needs the rows that a snapshot deleted. Where they were never copied it meets
// a file that does not exist, and no other reader looks.
std::vector<CopyPtr> WithStandIn(std::vector<CopyPtr> deleted, const std::string& location) {
  if (std::erase(deleted, nullptr) == 0) return deleted;
  const CopyFile absent{location + "/data/deleted-rows-were-not-sanitised.parquet", 1024, 1};
  deleted.push_back(
      std::make_shared<Copy>(Fingerprint(), std::vector<Copy::Source>(), std::vector{absent}));
  return deleted;
}

class ManifestWriter {
 public:
  ManifestWriter(ObjectStore& store, const TableMetadata& metadata,
                 const iceberg::Snapshot& snapshot, const KnownManifests& known)
      : store_(store), metadata_(metadata), snapshot_(snapshot), known_(known) {}

  std::shared_ptr<const Manifest> Write(EntryStatus status, std::vector<CopyPtr> copies) const {
    const bool is_old = status == EntryStatus::kExisting;
    const int64_t id = is_old ? kLongAgo : snapshot_.snapshot_id;
    const int64_t sequence_number = is_old ? 0 : snapshot_.sequence_number;
    const int32_t schema_id = snapshot_.schema_id.value();
    std::string content = fmt::format("{} {} {} {}", metadata_.format_version, schema_id,
                                      static_cast<int>(status), id);
    std::vector<iceberg::ManifestEntry> entries;
    for (const CopyPtr& copy : copies) {
      for (const CopyFile& file : copy->files) {
        content += file.url;
        entries.push_back({.status = status,
                           .snapshot_id = id,
                           .sequence_number = sequence_number,
                           .file_sequence_number = sequence_number,
                           .file_path = file.url,
                           .file_format = "PARQUET",
                           .record_count = file.record_count,
                           .file_size_in_bytes = file.size});
        // Bounds are values, and must not outlive an erased file.
        if (status != EntryStatus::kDeleted) entries.back().metrics = file.Metrics();
      }
    }
    const std::string url =
        fmt::format("{}/metadata/{}-m.avro", metadata_.location, Fingerprint::Of(content).Hex());
    if (const auto found = known_.find(url); found != known_.end()) return found->second;
    const iceberg::ManifestEncoder encoder(metadata_.format_version,
                                           *metadata_.FindSchema(schema_id),
                                           metadata_.DefaultSpec(), id, sequence_number);
    iceberg::EncodedManifest manifest = encoder.Encode(iceberg::ManifestContent::kData, entries);
    store_.Put(url, manifest.bytes);
    manifest.file.path = url;
    if (status == EntryStatus::kDeleted) copies.clear();
    return std::make_shared<Manifest>(std::move(manifest.file), std::move(copies));
  }

 private:
  ObjectStore& store_;
  const TableMetadata& metadata_;
  const iceberg::Snapshot& snapshot_;
  const KnownManifests& known_;
};

StringMap TotalsOf(const Listing& listing) {
  int64_t files = 0;
  int64_t records = 0;
  int64_t bytes = 0;
  for (const auto& manifest : listing.manifests) {
    for (const CopyPtr& copy : manifest->copies) {
      files += std::ssize(copy->files);
      for (const CopyFile& file : copy->files) {
        records += file.record_count;
        bytes += file.size;
      }
    }
  }
  return {{"total-data-files", std::to_string(files)},
          {"total-records", std::to_string(records)},
          {"total-files-size", std::to_string(bytes)},
          {"total-delete-files", "0"},
          {"total-position-deletes", "0"},
          {"total-equality-deletes", "0"}};
}

}  // namespace

TableMetadata SanitisedMetadata(const TableMetadata& source, const std::string& location) {
  // Spark would answer MIN and MAX from bounds, which are safe for pruning but not exact.
  TableMetadata metadata{
      .format_version = FormatFor(source),
      .table_uuid = source.table_uuid,
      .location = location,
      .last_sequence_number = source.last_sequence_number,
      .last_updated_ms = source.last_updated_ms,
      .last_column_id = source.last_column_id,
      .current_schema_id = source.current_schema_id,
      .partition_specs = {iceberg::PartitionSpec()},
      .sort_orders = {iceberg::SortOrder()},
      .properties = {{"gc.enabled", "false"}, {"write.metadata.metrics.default", "counts"}},
      .snapshot_log = source.snapshot_log};
  if (const auto comment = Lookup(source.properties, "comment")) {
    metadata.properties.emplace("comment", *comment);
  }
  for (const auto& schema : source.schemas) {
    metadata.schemas.emplace_back(iceberg::Schema{schema->schema_id, CopyColumns(schema->columns)});
  }
  std::set<int64_t> heads;
  for (const auto& [name, ref] : source.refs) {
    metadata.refs[name] = {.snapshot_id = ref.snapshot_id, .type = ref.type};
    if (ref.type == "branch") heads.insert(ref.snapshot_id);
  }
  std::set<std::optional<int64_t>> ids;
  for (const auto& snapshot : source.snapshots) ids.insert(snapshot->snapshot_id);
  for (const auto& raw : source.snapshots) {
    const bool has_own_schema = !heads.contains(raw->snapshot_id) && raw->schema_id &&
                                source.FindSchema(*raw->schema_id) != nullptr;
    const int32_t schema_id = has_own_schema ? *raw->schema_id : source.current_schema_id;
    metadata.snapshots.emplace_back(iceberg::Snapshot{
        .snapshot_id = raw->snapshot_id,
        .parent_snapshot_id =
            ids.contains(raw->parent_snapshot_id) ? raw->parent_snapshot_id : std::nullopt,
        .sequence_number = raw->sequence_number,
        .timestamp_ms = raw->timestamp_ms,
        .manifest_list =
            fmt::format("{}/metadata/snap-{}-{}.avro", location, raw->snapshot_id, schema_id),
        .summary = {{"operation",
                     std::string(Lookup(raw->summary, "operation").value_or("overwrite"))}},
        .schema_id = schema_id});
  }
  return metadata;
}

ListingPtr WriteListing(ObjectStore& store, const TableMetadata& metadata,
                        const iceberg::Snapshot& snapshot, const SnapshotCopies& copies,
                        const KnownManifests& known) {
  std::vector<std::pair<EntryStatus, std::vector<CopyPtr>>> groups;
  const auto add = [&](EntryStatus status, const std::vector<CopyPtr>& members) {
    for (auto& bucket : Buckets(members)) groups.emplace_back(status, std::move(bucket));
  };
  add(EntryStatus::kAdded, copies.added);
  add(EntryStatus::kExisting, copies.existing);
  add(EntryStatus::kDeleted, WithStandIn(copies.deleted, metadata.location));

  const auto listing = std::make_shared<Listing>();
  listing->manifests.resize(groups.size());
  const ManifestWriter writer(store, metadata, snapshot, known);
  ParallelFor(groups.size(), CoreCount(), [&](size_t i, size_t) {
    listing->manifests[i] = writer.Write(groups[i].first, std::move(groups[i].second));
  });
  std::vector<const iceberg::ManifestFile*> files;
  std::string content = snapshot.manifest_list;
  for (const auto& manifest : listing->manifests) {
    files.push_back(&manifest->file);
    content += manifest->file.path;
  }
  listing->alias = snapshot.manifest_list;
  listing->manifest_list =
      fmt::format("{}/metadata/snap-{}.avro", metadata.location, Fingerprint::Of(content).Hex());
  listing->totals = TotalsOf(*listing);
  const std::string bytes = EncodeManifestList(metadata.format_version, snapshot, files);
  store.Put(listing->manifest_list, bytes);
  store.Put(listing->alias, bytes);
  return listing;
}

}  // namespace tarn::derived
