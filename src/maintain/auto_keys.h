// CLUSTER BY AUTO: chooses a table's keys from the columns that its readers filter by. No I/O.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "table/change.h"

namespace tarn::maintain {

// How many scans filtered by each column, by its dotted path.
using FilterCounts = std::map<std::string, int64_t>;

// The most used first. Nullopt if the present keys should stay.
std::optional<std::vector<table::ColumnPath>> ChooseKeys(const table::Layout& layout,
                                                         const FilterCounts& counts);

}  // namespace tarn::maintain
