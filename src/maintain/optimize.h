// OPTIMIZE, for both formats: compacts small files, folds deletes in, and clusters.
#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "maintain/selection.h"
#include "maintain/spark.h"
#include "table/table.h"

namespace tarn::maintain {

struct OptimizeOptions {
  Predicate filter;  // only files that may hold such a row
  Effort effort = Effort::kNormal;
  std::vector<int32_t> keys;  // in place of the table's own
  std::string user;
  std::optional<Spark> spark;
};

struct Optimized {
  int64_t files_removed = 0;
  int64_t bytes_removed = 0;
  int64_t files_added = 0;
  int64_t bytes_added = 0;
  int64_t files_yielded = 0;  // left as they are, since writers kept changing them
  std::vector<std::string> spark_applications;
};

// What Optimize would rewrite. It reads metadata alone.
std::vector<Batch> PlanOptimize(const table::Snapshot& snapshot, const OptimizeOptions& options);

// Each batch has a worker and a commit of its own, so what is done stays done after a failure.
using TakeWorker = std::function<std::unique_ptr<engine::Worker>()>;
Optimized Optimize(const TakeWorker& take_worker, table::Table& table,
                   const table::Snapshot& snapshot, const OptimizeOptions& options);

}  // namespace tarn::maintain
