// Parquet files of any schemas, as rows of one.
#pragma once
#include <string>
#include <vector>

#include "engine/engine.h"
#include "files/job.h"
#include "files/options.h"

namespace tarn::query {

// Its calls block. The worker must outlive it.
class ParquetFiles {
 public:
  // Reads their footers.
  ParquetFiles(engine::Worker& worker, const std::vector<files::JobFile>& files);

  // `fixed`, with the files' other columns and fields.
  Type Extend(const Type& fixed) const;
  // A FROM item, as engine::ScanFiles gives.
  std::string Scan(const Type& columns, const files::Options& options) const;

 private:
  // Files of one schema.
  struct Group {
    std::vector<std::string> locations;  // quoted
    std::vector<size_t> indexes;
    Type stored{TypeKind::kStruct};  // as DuckDB reads it
    Type columns;                    // as Spark would
  };

  static std::string Select(const Group& group, const Type& columns, const files::Options& options);

  std::vector<Group> groups_;
};

}  // namespace tarn::query
