// A new file's statistics and partition values, as the log spells them.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "delta/shape.h"
#include "schema/value.h"

namespace tarn::delta {

// Empty for null, and so for the empty string. Throws kInvalidArgument for a value that the log
// cannot hold.
std::string FormatPartitionValue(const Field& column, const Value& value);

class StatsWriter {
 public:
  // `columns` is the shape's, with every id filled in. It must outlive the writer.
  StatsWriter(const Shape& shape, const Type& columns);

  // `stats` is by field id. Bounds are widened where Delta keeps fewer digits or characters.
  std::string Write(int64_t record_count, const std::map<int32_t, ColumnStats>& stats) const;

 private:
  const Type& columns_;
  std::set<int32_t> indexed_;
  size_t string_prefix_;
  bool says_tight_;
};

std::optional<int64_t> RecordCount(std::string_view stats);

// The same statistics with this count of physical rows. With `wide` they no longer promise that
// some live row has each bound, as befits a file that has lost rows.
std::string Restated(std::string_view stats, int64_t record_count, bool wide);

}  // namespace tarn::delta
