#include "sql/result.h"

#include <fmt/chrono.h>

#include "base/clock.h"

namespace tarn::sql {

Cell BooleanCell(bool value) { return value ? "true" : "false"; }

Cell TimestampCell(std::optional<int64_t> ms) {
  if (!ms) return std::nullopt;
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(*ms / kSecondMs), *ms % kSecondMs);
}

}  // namespace tarn::sql
