// The terms on which a Delta table is published. They are among its settings in the catalog, out of
// reach of whoever writes its log.
#pragma once
#include <cstdint>
#include <optional>
#include <string>

#include "base/text.h"
#include "schema/type.h"

namespace tarn::catalog {

// With no settings, as a mounted or a registered table starts, a table is simply published.
struct Terms {
  // It is published only while delta.universalFormat.enabledFormats says so.
  bool by_property = false;
  bool paused = false;

  // Its contract.
  std::optional<int64_t> max_lag_ms;
  // If its schema may only grow: every column that readers have been promised, as ColumnTypes.
  std::optional<StringMap> columns;

  static Terms Read(const StringMap& settings);
  void Write(StringMap& settings) const;

  bool HasContract() const { return max_lag_ms || columns; }
  bool operator==(const Terms&) const = default;
};

// The name of each field's type, at every depth, by its dotted path.
StringMap ColumnTypes(const Type& columns);

// What a reader of the `promised` columns would miss in `now`, or nothing if those have only grown.
std::string FindLoss(const StringMap& promised, const StringMap& now);

}  // namespace tarn::catalog
