// A scan that a client asks Iceberg REST to plan, and the pages of the answer.
#pragma once
#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json_writer.h"
#include "iceberg/filter_json.h"
#include "table/iceberg_plan.h"

namespace tarn::table {

// A PlanTableScanRequest, bound to a table. It points into the table's metadata.
struct RestScan {
  Layout layout;
  ScanRequest request;
  std::string residual;               // the filter as JSON, or empty
  std::vector<int32_t> stats_fields;  // sorted
  std::optional<int64_t> min_rows;
  // PyIceberg refuses a null in a partition, and takes a date or a time there only as a number.
  bool for_pyiceberg = false;
};

// Throws kInvalidArgument, or kLimitExceeded.
RestScan ParseRestScan(const nlohmann::json& body, const iceberg::TableMetadata& metadata);

// A planned scan as text, which holds on to no manifest. Immutable.
class ScanPages {
 public:
  static constexpr size_t kPageTasks = 2000;
  static constexpr size_t kPageBytes = size_t{4} << 20;

  ScanPages(const iceberg::TableMetadata& metadata, const RestScan& scan,
            std::span<const ScanTask> tasks);

  size_t page_count() const { return page_ends_.size(); }  // at least one
  size_t task_count() const { return tasks_.size(); }
  size_t ByteSize() const { return bytes_; }

  // Writes the members "file-scan-tasks" and "delete-files".
  void WritePage(size_t page, JsonWriter& out) const;

 private:
  struct Task {
    std::string data_file;
    std::vector<uint32_t> deletes;  // positions in `delete_files_`
    bool all_rows_match = false;
  };

  void CutPages();

  std::string residual_;
  std::vector<Task> tasks_;
  std::vector<std::string> delete_files_;
  std::vector<size_t> page_ends_;
  size_t bytes_ = 0;
};

}  // namespace tarn::table
