#include "catalog/delta_tables.h"

#include <utility>

#include "base/url.h"
#include "catalog/purge.h"
#include "catalog/securable.h"
#include "metastore/catalog_queries.h"

namespace tarn::catalog {

using metastore::Connection;

void DeltaTables::Start() {
  Changes& changes = ledger_.changes();
  changes.Follow(kDeltaTopic, Changes::Stage::kForget, std::bind_front(&DeltaTables::Forget, this));
  changes.Follow(kDeltaTopic, Changes::Stage::kLearn, [this](auto&, auto*) { Learn(); });
}

void DeltaTables::ReloadLater(Caller& caller, const RelationName& name, bool drops) {
  caller.Announce(kDeltaTopic, Securable::Of(name).Key());
  const TablePtr dropped = drops ? Find(name) : nullptr;
  if (!dropped) return;
  caller.after_write.emplace_back([this, dropped] {
    if (dropped->Status().retired && !Holding(dropped->url())) dropped->Withdraw();
  });
}

// Retires the tables whose names no longer mean them.
void DeltaTables::Forget(Connection& db, const Changes::Keys* keys) {
  stored_.clear();
  std::map<std::string, RelationName> doubted;
  if (keys == nullptr) {
    for (const TablePtr& table : All()) doubted[table->relation().Key()] = table->relation();
    for (metastore::PlacedRelation& table : ListDeltaTables(db)) {
      RelationName name{NamespaceOfKey(table.namespace_key), table.row.name};
      stored_.emplace_back(std::move(name), std::move(table.row));
    }
  } else {
    for (const std::string& key : *keys) {
      const RelationName name = Securable::OfKey(key).Name();
      doubted[name.Key()] = name;
      const auto row = FindRelation(db, name.space.Key(), FoldName(name.name));
      if (row && row->kind == Kind::kDelta) stored_.push_back({{name.space, row->name}, *row});
    }
  }
  std::erase_if(stored_, [&](const auto& stored) {
    const auto& [name, row] = stored;
    const auto known = by_name_.find(name.Key());
    const bool same = known != by_name_.end() && known->second.id == row.id &&
                      known->second.table->name() == row.name;
    if (same) doubted.erase(known->first);
    return same;
  });
  for (const auto& [key, name] : doubted) Remove(name);
}

void DeltaTables::Learn() {
  for (const auto& [name, row] : std::exchange(stored_, {})) Add(name, row);
}

void DeltaTables::Add(const RelationName& name, const metastore::RelationRow& row) {
  const std::string& url = row.metadata_location;
  std::string output = RegisteredOutput(context_.settings, url);
  const auto table = std::make_shared<MountedTable>(context_, name, url, std::move(output));
  context_.on_activity(table);
  const std::scoped_lock lock(mutex_);
  by_name_[name.Key()] = {.table = table, .id = row.id};
  by_url_[url] = table;
}

void DeltaTables::Remove(const RelationName& name) {
  const TablePtr table = Find(name);
  if (!table) return;
  table->Retire();
  const std::scoped_lock lock(mutex_);
  by_name_.erase(name.Key());
  by_url_.erase(table->url());
}

TablePtr DeltaTables::Find(const RelationName& name) const {
  const std::shared_lock lock(mutex_);
  if (by_name_.empty()) return nullptr;
  const auto found = by_name_.find(name.Key());
  return found == by_name_.end() ? nullptr : found->second.table;
}

TablePtr DeltaTables::Holding(std::string_view url) const {
  const std::shared_lock lock(mutex_);
  for (std::string_view folder = url; folder.find('/') != std::string_view::npos;
       folder = folder.substr(0, folder.rfind('/'))) {
    const auto found = by_url_.find(folder);
    if (found != by_url_.end() && IsWithin(url, folder)) return found->second;
  }
  return nullptr;
}

std::vector<TablePtr> DeltaTables::All() const {
  const std::shared_lock lock(mutex_);
  std::vector<TablePtr> tables;
  tables.reserve(by_name_.size());
  for (const auto& [key, entry] : by_name_) tables.push_back(entry.table);
  return tables;
}

}  // namespace tarn::catalog
