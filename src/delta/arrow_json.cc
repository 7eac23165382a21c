#include "delta/arrow_json.h"

#include <arrow/array.h>
#include <fmt/format.h>

#include <cmath>

#include "schema/value_text.h"

namespace tarn::delta {
namespace {

template <typename ArrayType>
const ArrayType& As(const arrow::Array& array) {
  return static_cast<const ArrayType&>(array);
}

template <typename ArrayType>
JsonWriter& WriteFloating(const arrow::Array& array, int64_t row, JsonWriter& out) {
  const auto value = As<ArrayType>(array).Value(row);
  const std::string text = fmt::to_string(value);
  return std::isfinite(value) ? out.Raw(text) : out.Value(text);
}

JsonWriter& WriteTimestamp(const arrow::Array& array, int64_t row, JsonWriter& out) {
  int64_t us = As<arrow::TimestampArray>(array).Value(row);
  const auto unit = static_cast<const arrow::TimestampType&>(*array.type()).unit();
  if (unit == arrow::TimeUnit::NANO) us = FloorDivide(us, 1000);
  if (unit == arrow::TimeUnit::MILLI && __builtin_mul_overflow(us, 1000, &us))
    return out.Raw("null");
  return out.Value(FormatTimestamp(us) + "Z");
}

JsonWriter& WriteStruct(const arrow::StructArray& array, int64_t row, JsonWriter& out) {
  out.BeginObject();
  for (int i = 0; i < array.num_fields(); ++i) {
    const arrow::Array& member = *array.field(i);
    if (member.IsValid(row)) WriteAsJson(member, row, out.Key(array.type()->field(i)->name()));
  }
  return out.EndObject();
}

JsonWriter& WriteMap(const arrow::MapArray& array, int64_t row, JsonWriter& out) {
  const auto* keys = dynamic_cast<const arrow::BinaryArray*>(array.keys().get());
  if (keys == nullptr) return out.Raw("null");
  out.BeginObject();
  for (int64_t i = array.value_offset(row); i < array.value_offset(row + 1); ++i) {
    WriteAsJson(*array.items(), i, out.Key(keys->GetView(i)));
  }
  return out.EndObject();
}

JsonWriter& WriteList(const arrow::ListArray& array, int64_t row, JsonWriter& out) {
  out.BeginArray();
  for (int64_t i = array.value_offset(row); i < array.value_offset(row + 1); ++i) {
    WriteAsJson(*array.values(), i, out);
  }
  return out.EndArray();
}

}  // namespace

JsonWriter& WriteAsJson(const arrow::Array& array, int64_t row, JsonWriter& out) {
  switch (array.IsNull(row) ? arrow::Type::NA : array.type_id()) {
    case arrow::Type::BOOL:
      return out.Value(As<arrow::BooleanArray>(array).Value(row));
    case arrow::Type::INT8:
      return out.Value(As<arrow::Int8Array>(array).Value(row));
    case arrow::Type::INT16:
      return out.Value(As<arrow::Int16Array>(array).Value(row));
    case arrow::Type::INT32:
      return out.Value(As<arrow::Int32Array>(array).Value(row));
    case arrow::Type::INT64:
      return out.Value(As<arrow::Int64Array>(array).Value(row));
    case arrow::Type::FLOAT:
      return WriteFloating<arrow::FloatArray>(array, row, out);
    case arrow::Type::DOUBLE:
      return WriteFloating<arrow::DoubleArray>(array, row, out);
    case arrow::Type::DECIMAL128:
      return out.Raw(As<arrow::Decimal128Array>(array).FormatValue(row));
    case arrow::Type::DATE32:
      return out.Value(FormatDate(As<arrow::Date32Array>(array).Value(row)));
    case arrow::Type::TIMESTAMP:
      return WriteTimestamp(array, row, out);
    case arrow::Type::STRING:
      return out.Value(As<arrow::StringArray>(array).GetView(row));
    case arrow::Type::STRUCT:
      return WriteStruct(As<arrow::StructArray>(array), row, out);
    case arrow::Type::MAP:
      return WriteMap(As<arrow::MapArray>(array), row, out);
    case arrow::Type::LIST:
      return WriteList(As<arrow::ListArray>(array), row, out);
    default:
      return out.Raw("null");
  }
}

}  // namespace tarn::delta
