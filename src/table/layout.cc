#include "table/layout.h"

#include <algorithm>

#include "base/error.h"

namespace tarn::table {

const iceberg::PartitionSpec& Layout::Spec(int32_t spec_id) const {
  const auto found = std::ranges::find(specs, spec_id, &iceberg::PartitionSpec::spec_id);
  if (found != specs.end()) return *found;
  throw Error(ErrorCode::kCorrupt, "the table at {} has no partition spec {}", location, spec_id);
}

}  // namespace tarn::table
