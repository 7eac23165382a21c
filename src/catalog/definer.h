// Whose rights a stored query runs on.
#pragma once
#include <algorithm>
#include <string_view>

#include "catalog/principal.h"

namespace tarn::catalog {

// The setting that holds that principal's id. A new owner becomes the definer only by the act of
// someone who speaks for it.
inline constexpr std::string_view kDefinerSetting = "definer";

inline bool SpeaksFor(const Principal& principal, std::string_view id) {
  return principal.is_admin || std::ranges::count(principal.ids, id) > 0;
}

}  // namespace tarn::catalog
