#include "catalog/delta_tables.h"

#include "base/ids.h"
#include "base/url.h"
#include "metastore/catalog_queries.h"

namespace tarn::catalog {

using metastore::Connection;

void DeltaTables::Start() {
  std::vector<metastore::PlacedRelation> tables;
  ledger_.Read([&](Connection& db) { tables = ListDeltaTables(db); });
  for (const metastore::PlacedRelation& table : tables) {
    Add({NamespaceOfKey(table.namespace_key), table.row.name}, table.row.metadata_location);
  }
}

void DeltaTables::ReloadLater(Caller& caller, const RelationName& name, bool drops) {
  caller.after_write.emplace_back([this, name, drops] {
    const TablePtr removed = Remove(name);
    std::optional<metastore::RelationRow> row;
    ledger_.Read(
        [&](Connection& db) { row = FindRelation(db, name.space.Key(), FoldName(name.name)); });
    if (row && row->kind == Kind::kDelta) Add({name.space, row->name}, row->metadata_location);
    if (drops && removed && !row) removed->Withdraw();
  });
}

void DeltaTables::Add(const RelationName& name, const std::string& url) {
  // Named after the location, so that the view outlasts a rename.
  std::string output = context_.settings.output;
  if (!output.empty()) output += "/_registered/" + Fingerprint::Of(url).Hex();
  const auto table = std::make_shared<MountedTable>(context_, name, url, std::move(output));
  context_.on_activity(table);
  const std::scoped_lock lock(mutex_);
  by_name_[name.Key()] = by_url_[url] = table;
}

TablePtr DeltaTables::Remove(const RelationName& name) {
  TablePtr table = Find(name);
  if (!table) return nullptr;
  table->Retire();
  const std::scoped_lock lock(mutex_);
  by_name_.erase(name.Key());
  // Another name may have taken the folder since.
  const auto holder = by_url_.find(table->url());
  if (holder != by_url_.end() && holder->second == table) by_url_.erase(holder);
  return table;
}

TablePtr DeltaTables::Find(const RelationName& name) const {
  const std::shared_lock lock(mutex_);
  if (by_name_.empty()) return nullptr;
  const auto found = by_name_.find(name.Key());
  return found == by_name_.end() ? nullptr : found->second;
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
  for (const auto& [key, table] : by_name_) tables.push_back(table);
  return tables;
}

}  // namespace tarn::catalog
