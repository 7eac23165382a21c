#include "catalog/table_cache.h"

#include "base/url.h"
#include "catalog/as_delta.h"
#include "catalog/locations.h"

namespace tarn::catalog {
namespace {

size_t BytesOf(const StoredTable& table) { return table.view.AsText().json.size(); }

TableView ViewOf(const metastore::RelationRow& row, iceberg::TableMetadata metadata) {
  Footprint footprint(Footprint::Role::kStored,
                      Placement{metadata.location, metadata.properties}.Urls(), row.id);
  if (!row.managed_folder.empty() && IsPublishedAsDelta(metadata)) {
    footprint.has_delta_log = true;
    footprint.key += '+';
  }
  return {row.metadata_location, std::move(metadata), std::move(footprint)};
}

}  // namespace

StoredTable::StoredTable(std::string name_key, metastore::RelationRow stored,
                         iceberg::TableMetadata metadata)
    : key(std::move(name_key)),
      row(std::move(stored)),
      metadata_url(NormalizeUrl(row.metadata_location)),
      view(ViewOf(row, std::move(metadata))) {
  view.AsText();  // here, and not under the cache's lock
}

StoredTablePtr TableCache::Find(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end() || found->second->trust != Trust::kTrusted) return nullptr;
  newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
  found->second->used_in = period_;
  return found->second->table;
}

StoredTablePtr TableCache::BeginCheck(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  found->second->trust = Trust::kBeingChecked;
  return found->second->table;
}

void TableCache::Confirm(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end() || found->second->trust != Trust::kBeingChecked) return;
  found->second->trust = Trust::kTrusted;
}

void TableCache::Doubt(const std::set<std::string>* keys) {
  const std::scoped_lock lock(mutex_);
  if (keys == nullptr) {
    for (Entry& entry : newest_first_) entry.trust = Trust::kDoubted;
    return;
  }
  for (const std::string& key : *keys) {
    const auto found = by_key_.find(key);
    if (found != by_key_.end()) found->second->trust = Trust::kDoubted;
  }
}

void TableCache::Put(std::span<const StoredTablePtr> tables) {
  const Trust trust = shared_ ? Trust::kDoubted : Trust::kTrusted;
  Order removed;
  const std::scoped_lock lock(mutex_);
  for (const StoredTablePtr& table : tables) {
    Remove(table->key, removed);
    by_key_.emplace(table->key,
                    newest_first_.insert(newest_first_.begin(), {table, trust, period_}));
    bytes_ += BytesOf(*table);
  }
  while (bytes_ > budget_bytes_ && by_key_.size() > 1) {
    Remove(newest_first_.back().table->key, removed);
  }
}

void TableCache::Erase(std::string_view key) {
  Order removed;
  const std::scoped_lock lock(mutex_);
  Remove(key, removed);
}

void TableCache::Shrink(size_t kept_bytes) {
  Order removed;
  const std::scoped_lock lock(mutex_);
  while (bytes_ > kept_bytes && newest_first_.back().used_in < period_) {
    Remove(newest_first_.back().table->key, removed);
  }
  ++period_;
}

void TableCache::Remove(std::string_view key, Order& removed) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return;
  bytes_ -= BytesOf(*found->second->table);
  removed.splice(removed.end(), newest_first_, found->second);
  by_key_.erase(found);
}

}  // namespace tarn::catalog
