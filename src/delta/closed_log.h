// The log of an Iceberg table that it no longer follows. Only its publisher may read on.
#pragma once
#include <string_view>

#include "base/error.h"
#include "delta/definition.h"

namespace tarn::delta {

inline constexpr std::string_view kClosedFeature = "tarnNoLongerCurrent";
inline constexpr std::string_view kClosedProperty = "tarn.noLongerCurrent";  // says why

inline void CheckNotClosed(const Definition& definition) {
  const auto cause = Lookup(definition.configuration, kClosedProperty);
  if (!cause) return;
  throw Error(ErrorCode::kUnsupported, "the log no longer follows its Iceberg table: {}", *cause);
}

}  // namespace tarn::delta
