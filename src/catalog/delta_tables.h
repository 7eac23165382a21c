// The Delta tables that are registered or managed, each with its publisher.
#pragma once
#include <map>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "catalog/ledger.h"
#include "catalog/mount.h"

namespace tarn::catalog {

// A copy in memory of the metastore's rows of that kind. Safe to share between threads.
class DeltaTables {
 public:
  DeltaTables(Context& context, Ledger& ledger) : context_(context), ledger_(ledger) {}

  // Reads the metastore, and follows it from then on. It touches no table.
  void Start();
  // Has the caller's write end by making this name mean what the metastore then says. The caller
  // holds the name's lock. A table that the write `drops` loses its Iceberg view.
  void ReloadLater(Caller& caller, const RelationName& name, bool drops = false);

  // These never block, and give null if there is none.
  TablePtr Find(const RelationName& name) const;
  TablePtr Holding(std::string_view url) const;
  std::vector<TablePtr> All() const;

 private:
  struct Entry {
    TablePtr table;
    std::string id;
  };

  void Forget(metastore::Connection& db, const Changes::Keys* keys);
  void Learn();
  void Add(const RelationName& name, const metastore::RelationRow& row);
  void Remove(const RelationName& name);

  Context& context_;
  Ledger& ledger_;
  // What Forget has read, for Learn. Followers run one at a time, which guards it.
  std::vector<std::pair<RelationName, metastore::RelationRow>> stored_;
  mutable std::shared_mutex mutex_;
  std::unordered_map<std::string, Entry> by_name_;
  std::map<std::string, TablePtr, std::less<>> by_url_;
};

}  // namespace tarn::catalog
