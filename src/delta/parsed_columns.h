// The typed copies of an add's statistics and partition values that a checkpoint holds under
// delta.checkpoint.writeStatsAsStruct. Include this from .cc files only.
#pragma once
#include <arrow/type_fwd.h>

#include <map>
#include <optional>
#include <vector>

#include "delta/partition_value.h"
#include "delta/stats.h"

namespace tarn::delta {

class ParsedColumns {
 public:
  // `definition` must outlive it.
  explicit ParsedColumns(const Definition& definition);

  // Further members of `add`. None unless the table asks for them.
  const arrow::FieldVector& fields() const { return fields_; }
  // Appends the file's value of one of those.
  void Append(size_t field, const FileAction& file, arrow::ArrayBuilder& builder);

 private:
  using Part = Value (*)(const ColumnStats&);
  std::shared_ptr<arrow::DataType> LeafType(const Field& field) const;
  arrow::FieldVector Mirror(const Type& parent, bool counts) const;
  void AppendMirror(const Type& parent, Part part, arrow::ArrayBuilder& builder) const;
  bool HasStats(const Field& field) const;

  const Definition& definition_;
  StatsParser stats_parser_;
  std::optional<PartitionParser> partition_parser_;
  std::map<const Field*, size_t> positions_;  // among the statistics
  std::map<const Field*, std::string> narrow_types_;
  arrow::FieldVector fields_;
  FileStats stats_;
  std::vector<Value> partition_;
};

}  // namespace tarn::delta
