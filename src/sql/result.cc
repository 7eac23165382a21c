#include "sql/result.h"

#include <fmt/chrono.h>

#include <array>

#include "base/clock.h"

namespace tarn::sql {

Column::Column(const char* name, ColumnType type) : name(name) {
  using enum TypeKind;
  this->type.kind =
      std::array{kString, kBoolean, kLong, kTimestampTz}.at(static_cast<size_t>(type));
}

Cell BooleanCell(bool value) { return value ? "true" : "false"; }

Cell TimestampCell(std::optional<int64_t> ms) {
  if (!ms) return std::nullopt;
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(*ms / kSecondMs), *ms % kSecondMs);
}

}  // namespace tarn::sql
