// Gives a principal short-lived access to one table's files, and keeps it for the next load.
#pragma once
#include <cstddef>
#include <deque>
#include <functional>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "catalog/external_storage.h"
#include "catalog/key_locks.h"
#include "catalog/locations.h"
#include "catalog/table_view.h"
#include "catalog/vended.h"

namespace tarn::catalog {

inline constexpr size_t kMaxVendedBytes = 256 << 20;

// Its callers have authorised the table's load or creation. Safe to share between threads.
class Vending {
 public:
  struct Request {
    const Caller& caller;
    const RelationName& name;
    const Footprint& footprint;
    bool may_write = false;  // as far as the endpoint goes
  };

  // True if the readers of a shallow clone may be let into the table at `source`. It may block.
  using MayShare = std::function<bool(const RelationName& clone, std::string_view source)>;

  Vending(const Context& context, Ledger& ledger, const Access& access, const Locations& locations,
          const ExternalStorage& external, KeyRing& ring, MayShare may_share);

  // Returns null unless it can answer at once.
  VendedPtr FindCached(const Request& request) const;

  // Credentials leave here only once the audit has them. `table_path` is as for Vended::Render.
  // Blocks, and throws if a cloud that should mint credentials does not.
  VendedPtr Vend(const Request& request, std::string_view table_path);

  // The folders that the caller has reserved under this name, if any. Blocks.
  Footprint FindStaged(const Caller& caller, const RelationName& name) const;

  // Lets go of what is no longer fresh.
  void Sweep();

 private:
  bool IsWritable(const Request& request) const;
  VendedPtr Find(const std::string& key) const;
  void Keep(const std::string& key, VendedPtr vended);
  std::vector<std::string> CheckedFolders(const Request& request, Vended& vended) const;
  void Mint(const Request& request, bool writable, Vended& vended) const;
  void Record(const Request& request, bool writable, const Vended& vended) const;

  const Context& context_;
  Ledger& ledger_;
  const Access& access_;
  const Locations& locations_;
  const ExternalStorage& external_;
  KeyRing& ring_;
  const MayShare may_share_;

  KeyLocks minting_;
  mutable std::shared_mutex mutex_;
  std::unordered_map<std::string, VendedPtr> cache_;
  std::deque<std::pair<std::string, VendedPtr>> oldest_first_;
  size_t bytes_ = 0;
};

}  // namespace tarn::catalog
