// Large rewrites on Apache Spark. Spark only turns Parquet files into others, in a folder of its
// own. Tarn checks those and commits them, so a job that it has given up on changes no table.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "maintain/selection.h"
#include "storage/keys.h"
#include "table/change.h"

namespace tarn::maintain {

// The folder, within a job's own, that Spark writes to.
inline constexpr std::string_view kSparkOutput = "tarn-rewritten";
// The parameter of a commit that names the Spark application.
inline constexpr std::string_view kSparkParameter = "sparkApplicationId";

// Spark, as one statement or job may use it for one table.
struct Spark {
  ObjectStore& store;
  std::string program;  // spark-submit
  std::string scratch_folder;
  std::string table_name;
  int64_t above_bytes = 0;
  int64_t timeout_ms = 0;
  // Iceberg's FileIO properties for just these folders, or nullopt if they cannot be had.
  std::function<std::optional<StringMap>(Scope scope)> mint;
  std::stop_token stop;
};

// Takes the batches that Spark rewrites exactly, if together they are large enough, and joins them
// into larger ones. Blocks.
std::vector<Batch> TakeForSpark(const Spark& spark, const table::Snapshot& snapshot,
                                std::vector<Batch>& batches);

// As RewriteFiles, for such a batch, in the order of any clustering `keys`. Throws kConflict if the
// batch has since come to need what Spark lacks.
table::Change RewriteOnSpark(const Spark& spark, const table::Snapshot& snapshot,
                             std::span<const table::DataFile> files,
                             std::span<const int32_t> keys = {}, std::string_view cluster_tag = {});

// Runs spark_job.py on a plan, and returns the JSON that it answers. Spark has ended when this
// returns or throws.
std::string SubmitToSpark(const Spark& spark, std::string_view plan, const StringMap& credentials);

}  // namespace tarn::maintain
