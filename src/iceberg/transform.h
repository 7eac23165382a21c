// The transforms that derive partition values and sort keys from a column.
#pragma once
#include <cstdint>
#include <string_view>

#include "schema/value.h"

namespace tarn::iceberg {

struct Transform {
  enum class Kind : uint8_t {
    kIdentity,
    kBucket,
    kTruncate,
    kYear,
    kMonth,
    kDay,
    kHour,
    kVoid,
    kUnknown,  // from a later specification
  };

  Kind kind = Kind::kIdentity;
  int32_t width = 0;  // of a truncation, or the number of buckets

  bool Accepts(const Type& source) const;
  // True if a greater value never gives a smaller result. Truncation breaks that for the few lowest
  // integers, whose result wraps around as it does in Java.
  bool KeepsOrder() const;

  // These two throw kUnsupported for an unknown transform. It must accept `source`.
  Type ResultType(const Type& source) const;
  Value Apply(const Type& source, const Value& value) const;

  bool operator==(const Transform&) const = default;
};

// Reads "day" or "bucket[16]". Throws kInvalidArgument unless a width is a positive number.
Transform ParseTransform(std::string_view text);

}  // namespace tarn::iceberg
