#include "table/manifest_cache.h"

#include <utility>

#include "avro/container.h"
#include "base/error.h"
#include "base/json.h"
#include "base/url.h"

namespace tarn::table {
namespace {

using iceberg::ManifestFile;
using iceberg::TableMetadata;

// Entries inherit from the row that lists their manifest, and a later list may give it row ids.
std::string KeyOf(const TableMetadata& table, const ManifestFile& file) {
  return fmt::format("manifest {} {} {} {} {} {} {}", file.length, file.partition_spec_id,
                     file.sequence_number, file.added_snapshot_id, file.first_row_id.value_or(-1),
                     table.table_uuid, file.path);
}

std::string Read(ObjectStore& store, std::string_view what, std::string_view path) {
  std::optional<std::string> bytes = store.Get(StoredUrl(path));
  if (bytes) return *std::move(bytes);
  throw Error(ErrorCode::kCorrupt, "{} {} does not exist", what, path)
      .WithHint("if its snapshot has just expired, read a newer one");
}

}  // namespace

std::string StoredUrl(std::string_view path) {
  if (path.starts_with('/') || HasScheme(path)) return NormalizeUrl(path);
  throw Error(ErrorCode::kCorrupt, "the table's metadata has the relative path '{}'", path);
}

ManifestListPtr LoadEmbeddedList(ObjectStore& store, const iceberg::Snapshot& snapshot,
                                 const PathCheck& check_path) {
  const auto list = std::make_shared<std::vector<ManifestFile>>();
  for (const std::string& path : FindStrings(ParseJson(snapshot.other_json), "manifests")) {
    check_path(path);
    const std::string bytes = Read(store, "manifest", path);
    const auto spec_id = avro::ContainerReader(bytes).FindMetadata("partition-spec-id");
    list->push_back({.path = path,
                     .length = std::ssize(bytes),
                     .partition_spec_id = ParseInteger<int32_t>(spec_id.value_or("")).value_or(0),
                     .added_snapshot_id = snapshot.snapshot_id,
                     .added_files_count = 1});  // unknown, so more than none
  }
  return list;
}

ManifestCache& ManifestCache::Shared() {
  static ManifestCache cache;
  return cache;
}

void ManifestCache::SetBudget(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  budget_ = bytes;
  Shrink();
}

ManifestListPtr ManifestCache::LoadList(ObjectStore& store, const TableMetadata& table,
                                        const iceberg::Snapshot& snapshot) {
  const std::string& path = snapshot.manifest_list;
  const auto load = [&] {
    const std::string bytes = Read(store, "manifest list", path);
    const auto list = std::make_shared<std::vector<ManifestFile>>();
    try {
      *list = iceberg::ParseManifestList(bytes);
    } catch (const Error& error) {
      throw error.In(fmt::format("manifest list {} is damaged", path));
    }
    size_t size = sizeof(Item) + (2 * path.size());
    for (const ManifestFile& file : *list) {
      size += sizeof file + file.path.size() + (file.partitions.size() * sizeof file.partitions[0]);
    }
    return Item{list, static_cast<int64_t>(size)};
  };
  return std::static_pointer_cast<const std::vector<ManifestFile>>(
      Get(fmt::format("list {} {} {}", snapshot.snapshot_id, table.table_uuid, path), load));
}

ManifestPtr ManifestCache::Load(ObjectStore& store, const TableMetadata& table,
                                const ManifestFile& file) {
  const iceberg::PartitionSpec* spec = table.FindSpec(file.partition_spec_id);
  if (spec == nullptr) {
    throw Error(ErrorCode::kCorrupt, "manifest {} has the unknown spec {}", file.path,
                file.partition_spec_id);
  }
  return std::static_pointer_cast<const Manifest>(Get(KeyOf(table, file), [&] {
    const auto manifest =
        std::make_shared<Manifest>(Read(store, "manifest", file.path), file, *spec);
    return Item{manifest, static_cast<int64_t>(manifest->ByteSize())};
  }));
}

bool ManifestCache::Has(const TableMetadata& table, const ManifestFile& file) const {
  const std::string key = KeyOf(table, file);
  const std::scoped_lock lock(mutex_);
  return by_key_.contains(key);
}

void ManifestCache::Reweigh(const TableMetadata& table, const Manifest& manifest) {
  const std::string key = KeyOf(table, manifest.file());
  const auto bytes = static_cast<int64_t>(manifest.ByteSize());
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end() || found->second->value.get() != &manifest) return;
  usage_.bytes += bytes - std::exchange(found->second->bytes, bytes);
  Shrink();
}

ManifestCache::Usage ManifestCache::usage() const {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

std::shared_ptr<const void> ManifestCache::Get(const std::string& key,
                                               const std::function<Item()>& load) {
  std::unique_lock lock(mutex_);
  loaded_.wait(lock, [&] { return !loading_.contains(key); });
  if (const auto found = by_key_.find(key); found != by_key_.end()) {
    ++usage_.hits;
    items_.splice(items_.begin(), items_, found->second);
    return found->second->value;
  }
  ++usage_.misses;
  loading_.insert(key);
  lock.unlock();
  Item item;
  std::exception_ptr failure;
  try {
    item = load();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  loading_.erase(key);
  loaded_.notify_all();
  if (failure) std::rethrow_exception(failure);
  item.key = key;
  usage_.bytes += item.bytes;
  items_.push_front(item);
  by_key_.emplace(items_.front().key, items_.begin());
  Shrink();
  return item.value;
}

void ManifestCache::Shrink() {
  while (usage_.bytes > budget_ && !items_.empty()) {
    usage_.bytes -= items_.back().bytes;
    by_key_.erase(items_.back().key);
    items_.pop_back();
  }
}

}  // namespace tarn::table
