// How a Delta table's values are held in Arrow, on their way into a Parquet file.
#pragma once
#include <arrow/type.h>

#include <memory>

#include "schema/type.h"

namespace tarn::delta {

// `type` is primitive.
inline std::shared_ptr<arrow::DataType> ArrowType(const Type& type) {
  switch (type.kind) {
    case TypeKind::kBoolean:
      return arrow::boolean();
    case TypeKind::kInt:
      return arrow::int32();
    case TypeKind::kLong:
      return arrow::int64();
    case TypeKind::kFloat:
      return arrow::float32();
    case TypeKind::kDouble:
      return arrow::float64();
    case TypeKind::kDecimal:
      return arrow::decimal128(type.precision, type.scale);
    case TypeKind::kDate:
      return arrow::date32();
    case TypeKind::kTimestamp:
      return arrow::timestamp(arrow::TimeUnit::MICRO);
    case TypeKind::kTimestampTz:
      return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case TypeKind::kString:
      return arrow::utf8();
    default:
      return arrow::binary();
  }
}

}  // namespace tarn::delta
