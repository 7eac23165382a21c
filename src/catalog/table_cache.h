// The current versions of the tables that were used last, parsed and ready to send.
#pragma once
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "catalog/table_view.h"
#include "metastore/queries.h"

namespace tarn::catalog {

struct StoredTable {
  StoredTable(std::string name_key, metastore::RelationRow stored, iceberg::TableMetadata metadata);

  const std::string key;
  const metastore::RelationRow row;
  const std::string metadata_url;  // in the stored form
  const TableView view;
};

using StoredTablePtr = std::shared_ptr<const StoredTable>;

// Safe to share between threads, and never blocks. Only the holder of a name's lock may put or
// erase that name.
class TableCache {
 public:
  // The budget counts the tables' JSON. With its parsed form, a table takes about five times that.
  explicit TableCache(size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  StoredTablePtr Find(std::string_view key);
  // Readers see all of these appear at one moment.
  void Put(std::span<const StoredTablePtr> tables);
  void Erase(std::string_view key);

 private:
  using Order = std::list<StoredTablePtr>;

  // Moves the table into `removed`, so that it is freed outside the lock.
  void Remove(std::string_view key, Order& removed);

  const size_t budget_bytes_;
  std::mutex mutex_;
  Order newest_first_;
  std::unordered_map<std::string_view, Order::iterator> by_key_;
  size_t bytes_ = 0;
};

}  // namespace tarn::catalog
