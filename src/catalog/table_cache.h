// The current versions of the tables that were used last, parsed and ready to send.
#pragma once
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "catalog/table_view.h"
#include "metastore/queries.h"

namespace tarn::catalog {

// Of JSON. With its parsed form, a table takes about five times that.
inline constexpr size_t kBusyCacheBytes = 64 << 20;
inline constexpr size_t kIdleCacheBytes = 2 << 20;

struct StoredTable {
  StoredTable(std::string name_key, metastore::RelationRow stored, iceberg::TableMetadata metadata);

  const std::string key;
  const metastore::RelationRow row;
  const std::string metadata_url;  // in the stored form
  const TableView view;
};

using StoredTablePtr = std::shared_ptr<const StoredTable>;

// Safe to share between threads, and never blocks. Only the holder of a name's lock may put or
// erase that name, or check it.
//
// Where other replicas commit too, a table is trusted from a check of its row until it is doubted.
class TableCache {
 public:
  TableCache(size_t budget_bytes, bool shared) : budget_bytes_(budget_bytes), shared_(shared) {}

  // Null unless it is trusted.
  StoredTablePtr Find(std::string_view key);
  // The table that is not trusted, if any. Call Confirm if its row, read after this, is the same.
  StoredTablePtr BeginCheck(std::string_view key);
  void Confirm(std::string_view key);
  // With no keys, all of them.
  void Doubt(const std::set<std::string>* keys);
  // Readers see all of these appear at one moment.
  void Put(std::span<const StoredTablePtr> tables);
  void Erase(std::string_view key);
  // Drops the tables that were not used since the last call, until `kept_bytes` are left.
  void Shrink(size_t kept_bytes);

 private:
  enum class Trust : uint8_t { kDoubted, kBeingChecked, kTrusted };
  struct Entry {
    StoredTablePtr table;
    Trust trust = Trust::kTrusted;
    uint64_t used_in = 0;  // the period
  };
  using Order = std::list<Entry>;

  // Moves the table into `removed`, so that it is freed outside the lock.
  void Remove(std::string_view key, Order& removed);

  const size_t budget_bytes_;
  const bool shared_;
  std::mutex mutex_;
  Order newest_first_;
  std::unordered_map<std::string_view, Order::iterator> by_key_;
  size_t bytes_ = 0;
  uint64_t period_ = 0;  // Shrink begins the next
};

}  // namespace tarn::catalog
