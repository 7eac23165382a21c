// The catalogs of the metastore: `main`, those that mounts name, and those that users create.
#pragma once
#include <mutex>
#include <optional>
#include <set>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/relations.h"

namespace tarn::catalog {

// A catalog's name is kept folded. Safe to share between threads, and only changes block.
class Catalogs {
 public:
  Catalogs(const Settings& settings, Ledger& ledger, Grants& grants, Relations& relations);

  std::optional<std::string> Find(std::string_view name) const;
  std::vector<std::string> List() const;

  // Throws kAlreadyExists. `also` ends the write that creates it.
  void Create(Caller& caller, std::string_view name, std::string_view comment,
              const metastore::Metastore::Work& also = nullptr);

  // Drops a namespace, or with no levels a catalog, and with `cascade` all that it holds, in one
  // transaction. The tables can be recovered, as after DROP TABLE.
  void Drop(Caller& caller, const NamespaceName& name, bool cascade);

 private:
  void CheckDroppable(const NamespaceName& name) const;

  const Settings& settings_;
  Ledger& ledger_;
  Grants& grants_;
  Relations& relations_;

  mutable std::shared_mutex mutex_;
  std::set<std::string> names_;
};

}  // namespace tarn::catalog
