// A condition on a table's columns, in the forms that metadata can answer.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "schema/value.h"

namespace tarn {

struct Predicate {
  // Iceberg's operations.
  enum class Op : uint8_t {
    kTrue,
    kFalse,
    kAnd,
    kOr,
    kNot,
    kIsNull,
    kNotNull,
    kIsNan,
    kNotNan,
    kEq,
    kNotEq,
    kLt,
    kLtEq,
    kGt,
    kGtEq,
    kIn,
    kNotIn,
    kStartsWith,
    kNotStartsWith,
  };

  Op op = Op::kTrue;
  int32_t field_id = 0;
  std::string transform;      // applied to the column first, such as "day"; empty for none
  std::vector<Value> values;  // of the column's type, or the transform's; never null
  std::vector<Predicate> children;

  bool operator==(const Predicate&) const = default;
};

}  // namespace tarn
