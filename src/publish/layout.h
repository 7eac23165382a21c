// A Delta table's columns, each with the id that it has in Iceberg.
#pragma once
#include <memory>
#include <string>
#include <vector>

#include "delta/definition.h"
#include "delta/stats.h"
#include "iceberg/manifest.h"
#include "publish/name_mapping.h"

namespace tarn::publish {

// Immutable, and safe to share between threads.
struct Layout {
  Layout(delta::Definition table, Type columns_with_ids);

  const delta::Definition definition;
  // The definition's columns in the same order, with every id filled in.
  const Type columns;
  const std::vector<const Field*> stats_fields;
  const delta::StatsParser stats_parser;
  std::vector<iceberg::MetricsColumn> metrics_columns;  // one for each of `stats_fields`
  std::vector<Type> partition_types;
};

struct LayoutPlan {
  std::shared_ptr<const Layout> layout;
  // A column is one that `names` knew. If the last schema lacks it, published files may hold it.
  std::vector<int32_t> known_ids;
  // Set, with no layout, if a column's id and physical name contradict `names`.
  std::string conflicting_column;
};

// Keeps Delta's ids, takes the others from `names`, and adds new ones to it.
LayoutPlan PlanLayout(delta::Definition definition, NameMapping& names);

// The columns as Iceberg has them. Those that it cannot hold, which are always null, are left out
// and named in `omitted`.
Type IcebergColumns(const Layout& layout, int format_version, std::vector<std::string>& omitted);

}  // namespace tarn::publish
