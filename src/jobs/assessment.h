// What a managed table would gain from maintenance, and at what cost.
#pragma once
#include <optional>
#include <string_view>
#include <vector>

#include "catalog/catalog.h"
#include "table/table.h"

namespace tarn::jobs {

// The payloads of predictive optimization's jobs.
inline constexpr std::string_view kCompaction = "COMPACTION";
inline constexpr std::string_view kClustering = "CLUSTERING";
inline constexpr std::string_view kKeySelection = "AUTO_CLUSTERING_COLUMN_SELECTION";
inline constexpr std::string_view kManifestRewrite = "REWRITE_MANIFESTS";
inline constexpr std::string_view kVacuum = "VACUUM";

// A table that predictive optimization may work on. Every call blocks.
struct TendedTable {
  // Nullopt unless the table is managed, and has it enabled. `caller` must outlive the result.
  static std::optional<TendedTable> Open(catalog::Catalog& catalog, catalog::Caller& caller,
                                         const catalog::RelationName& name);

  // Nullopt unless CLUSTER BY AUTO should move to other keys.
  std::optional<std::vector<table::ColumnPath>> ChooseKeys() const;
  // The jobs that are worth their cost. Each one's priority is its benefit over that cost. Only a
  // listing can tell what VACUUM would find, so it is considered only `daily`.
  std::vector<catalog::NewJob> Assess(bool daily) const;

  catalog::Catalog& catalog;
  catalog::Caller& caller;
  catalog::RelationName name;
  table::TablePtr table;
  table::SnapshotPtr snapshot;
};

}  // namespace tarn::jobs
