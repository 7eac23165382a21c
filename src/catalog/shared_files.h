// The files of a table that others need: its published view, and tables that name them, as shallow
// clones do. All of this blocks, and throws if it cannot tell.
#pragma once
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "catalog/catalog.h"
#include "maintain/garbage.h"

namespace tarn::catalog {

// Catches the view up, and spares the files of the snapshots that it then lists, and the sources of
// their repaired copies. A view that is paused, or that `tarn sync` left, counts too.
void SpareView(Catalog& catalog, MountedTable& table, maintain::Garbage& garbage);

// Spares what any other table needs that is mounted, live, or dropped and still recoverable.
void SpareOtherTables(Catalog& catalog, const metastore::RelationRow& table,
                      maintain::Garbage& garbage, const std::stop_token& stop);

// Tells a purge whether such a table needs any of its files. It reads the tables once, when first
// asked.
class PurgeGuard {
 public:
  explicit PurgeGuard(Catalog& catalog) : catalog_(catalog) {}
  bool IsAnyNeeded(std::span<const std::string> folders);

 private:
  Catalog& catalog_;
  std::optional<std::vector<std::string>> needed_;
};

// Erased rows must not outlive their file in a repaired copy.
void DeleteCopiesOf(Catalog& catalog, const MountedTable& table,
                    std::span<const maintain::StoredFile> deleted);

}  // namespace tarn::catalog
