// A file's statistics, read so that every bound really bounds.
#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "delta/definition.h"
#include "schema/value.h"

namespace tarn::delta {

// The fields of `columns` that can have statistics: primitives outside lists, maps and the
// partitioning, in schema order. `columns` is the definition's, or a copy with other ids.
std::vector<const Field*> StatsFields(const Type& columns, const Definition& definition);

struct FileStats {
  std::optional<int64_t> num_records;
  // One for each of StatsFields. Writers cut strings and timestamps short and round decimals, so
  // these bounds are widened to hold whatever was there. A bound can be NaN, as Spark ranks it
  // last.
  std::vector<ColumnStats> columns;
};

class StatsParser {
 public:
  explicit StatsParser(const Definition& definition);
  ~StatsParser();

  // Statistics are optional, so whatever cannot be read is left unknown. Safe on many threads.
  void Parse(std::string_view json, FileStats& stats) const;

 private:
  struct Plan;
  std::unique_ptr<const Plan> plan_;
};

// Widens the bounds of a float or a double. With `maybe_float`, the file may hold floats.
void WidenFloating(bool maybe_float, ColumnStats& stats);

}  // namespace tarn::delta
