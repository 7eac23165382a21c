#include "sql/row_text.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/base64.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstring>

#include "base/json_writer.h"
#include "query/casts.h"
#include "query/functions.h"
#include "schema/value_text.h"

namespace tarn::sql {
namespace {

// Appends the value in one row of an array. It is not null.
using Writer = std::function<void(int64_t row, std::string& out)>;

Writer WriterOf(const std::shared_ptr<arrow::Array>& array);

Type PrintableType(Type type) {
  using enum TypeKind;
  if (query::IsInterval(type) || type.kind == kVariant || type.kind == kUuid ||
      type.kind == kTime) {
    return {kString};
  }
  for (Field& field : type.fields) field.type = PrintableType(std::move(field.type));
  return type;
}

template <typename Number>
void AppendDigits(Number number, std::string& out, size_t width = 0) {
  std::array<char, 40> digits{};
  const auto size =
      static_cast<size_t>(std::to_chars(digits.begin(), digits.end(), number).ptr - digits.begin());
  if (size < width) out.append(width - size, '0');
  out.append(digits.data(), size);
}

// As Java does: 1.0, 0.001, 1.0E7.
template <typename Number>
void AppendFloating(Number number, std::string& out) {
  if (!std::isfinite(number)) {
    out += std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
    return;
  }
  const bool plain =
      number == 0 || (std::abs(number) >= static_cast<Number>(1e-3) && std::abs(number) < 1e7);
  std::array<char, 40> buffer{};
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string_view text(buffer.data(),
                              std::to_chars(buffer.begin(), buffer.end(), number, format).ptr);
  const std::string_view mantissa = text.substr(0, text.find('e'));
  out += mantissa;
  if (mantissa.find('.') == std::string_view::npos) out += ".0";
  if (plain) return;
  out += text[mantissa.size() + 1] == '-' ? "E-" : "E";
  out += text.substr(text.find_first_not_of('0', mantissa.size() + 2));
}

void AppendDecimal(const uint8_t* bytes, size_t scale, std::string& out) {
  constexpr Int128 kHalf = PowerOfTen(19);
  Int128 value = 0;
  std::memcpy(&value, bytes, sizeof value);
  if (value < 0) {
    out += '-';
    value = -value;
  }
  if (value < kHalf) {
    AppendDigits(static_cast<uint64_t>(value), out, scale + 1);
  } else {
    AppendDigits(static_cast<uint64_t>(value / kHalf), out, std::max<size_t>(scale + 1, 19) - 19);
    AppendDigits(static_cast<uint64_t>(value % kHalf), out, 19);
  }
  if (scale > 0) out.insert(out.size() - scale, 1, '.');
}

void AppendDate(int64_t days, std::string& out) {
  // The calendar of <chrono> is quick, but has only so many years.
  if (days < DaysFromCivil(1, 1, 1) || days > DaysFromCivil(9999, 12, 31)) {
    out += FormatDate(days);
    return;
  }
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
  AppendDigits(static_cast<int>(date.year()), out, 4);
  AppendDigits(static_cast<unsigned>(date.month()), out += '-', 2);
  AppendDigits(static_cast<unsigned>(date.day()), out += '-', 2);
}

// It has three decimals, or as many more as it takes to lose nothing.
void AppendTimestamp(int64_t ticks, bool nanos, std::string& out) {
  const int64_t per_second = nanos ? 1000 * kSecondUs : kSecondUs;
  const int64_t seconds = FloorDivide(ticks, per_second);
  const int64_t days = FloorDivide(seconds, 86'400);
  const int64_t time = seconds - (days * 86'400);
  AppendDate(days, out);
  AppendDigits(time / 3600, out += 'T', 2);
  AppendDigits(time / 60 % 60, out += ':', 2);
  AppendDigits(time % 60, out += ':', 2);
  int64_t fraction = (ticks % per_second + per_second) % per_second;
  size_t width = nanos ? 9 : 6;
  for (; width > 3 && fraction % 1000 == 0; width -= 3) fraction /= 1000;
  AppendDigits(fraction, out += '.', width);
}

// Makes a JSON string of all that follows the opening quote at `start`.
void CloseString(size_t start, std::string& out) {
  const auto is_plain = [](char c) {
    return c >= ' ' && c != '"' && c != '\\' && static_cast<uint8_t>(c) < 0x80;
  };
  const std::string_view text = std::string_view(out).substr(start + 1);
  if (std::ranges::all_of(text, is_plain)) {
    out += '"';
  } else {
    out.replace(start, std::string::npos, JsonWriter().Value(text).Take());
  }
}

// Within an array, a map or a struct, every flat value is a JSON string.
Writer JsonWriterOf(const std::shared_ptr<arrow::Array>& array) {
  const bool nested = arrow::is_nested(array->type_id());
  return [array, nested, write = WriterOf(array)](int64_t row, std::string& out) {
    if (array->IsNull(row)) {
      out += "null";
    } else if (nested) {
      write(row, out);
    } else {
      const size_t start = out.size();
      write(row, out += '"');
      CloseString(start, out);
    }
  };
}

Writer ListWriter(const arrow::ListArray& list, Writer element, std::string_view brackets) {
  return [&list, element = std::move(element), brackets](int64_t row, std::string& out) {
    out += brackets.front();
    for (int64_t i = 0; i < list.value_length(row); ++i) {
      if (i > 0) out += ',';
      element(list.value_offset(row) + i, out);
      CheckRowSize(out.size());  // each element may repeat long names of fields
    }
    out += brackets.back();
  };
}

Writer MapWriter(const arrow::MapArray& map) {
  const auto entry = [key = WriterOf(map.keys()), value = JsonWriterOf(map.items())](
                         int64_t at, std::string& out) {
    const size_t start = out.size();
    key(at, out += '"');
    CloseString(start, out);
    value(at, out += ':');
  };
  return ListWriter(map, entry, "{}");
}

Writer StructWriter(const arrow::StructArray& array) {
  std::vector<std::pair<std::string, Writer>> fields;
  for (int i = 0; i < array.num_fields(); ++i) {
    const std::string key = JsonWriter().Key(array.type()->field(i)->name()).Take();
    fields.emplace_back((i == 0 ? "{" : ",") + key, JsonWriterOf(array.field(i)));
  }
  return [fields = std::move(fields)](int64_t row, std::string& out) {
    for (const auto& [key, write] : fields) write(row, out += key);
    out += '}';
  };
}

template <typename Array, typename Append>
Writer Each(const arrow::Array& array, Append append) {
  return [&typed = static_cast<const Array&>(array), append](int64_t row, std::string& out) {
    append(typed.Value(row), out);
  };
}

// The array must outlive the writer.
Writer WriterOf(const std::shared_ptr<arrow::Array>& shared) {
  const arrow::Array& array = *shared;
  const auto whole = [](auto value, std::string& out) { AppendDigits(value, out); };
  switch (array.type_id()) {
    case arrow::Type::NA:
      return nullptr;
    case arrow::Type::BOOL:
      return Each<arrow::BooleanArray>(
          array, [](bool value, auto& out) { out += value ? "true" : "false"; });
    case arrow::Type::INT32:
      return Each<arrow::Int32Array>(array, whole);
    case arrow::Type::INT64:
      return Each<arrow::Int64Array>(array, whole);
    case arrow::Type::FLOAT:
      return Each<arrow::FloatArray>(array, AppendFloating<float>);
    case arrow::Type::DOUBLE:
      return Each<arrow::DoubleArray>(array, AppendFloating<double>);
    case arrow::Type::DECIMAL128: {
      const auto scale =
          static_cast<size_t>(static_cast<const arrow::DecimalType&>(*array.type()).scale());
      return Each<arrow::Decimal128Array>(
          array, [scale](auto* bytes, auto& out) { AppendDecimal(bytes, scale, out); });
    }
    case arrow::Type::DATE32:
      return Each<arrow::Date32Array>(array, AppendDate);
    case arrow::Type::TIMESTAMP: {
      const auto& type = static_cast<const arrow::TimestampType&>(*array.type());
      return Each<arrow::TimestampArray>(array, [&type](int64_t ticks, std::string& out) {
        AppendTimestamp(ticks, type.unit() == arrow::TimeUnit::NANO, out);
        if (!type.timezone().empty()) out += 'Z';
      });
    }
    case arrow::Type::STRING:
      return Each<arrow::StringArray>(array, [](std::string_view text, auto& out) { out += text; });
    case arrow::Type::BINARY:
      return Each<arrow::BinaryArray>(
          array, [](auto bytes, auto& out) { out += arrow::util::base64_encode(bytes); });
    case arrow::Type::LIST: {
      const auto& list = static_cast<const arrow::ListArray&>(array);
      return ListWriter(list, JsonWriterOf(list.values()), "[]");
    }
    case arrow::Type::MAP:
      return MapWriter(static_cast<const arrow::MapArray&>(array));
    case arrow::Type::STRUCT:
      return StructWriter(static_cast<const arrow::StructArray&>(array));
    default:
      throw Error(ErrorCode::kInternal, "cannot show a value of type {}", array.type()->ToString());
  }
}

}  // namespace

query::Term Printable(query::Term column) {
  if (column.type.kind == TypeKind::kVariant) return query::Apply("to_json", {std::move(column)});
  const Type type = PrintableType(column.type);
  return query::Cast(std::move(column), type);
}

bool AddRows(const arrow::RecordBatch& batch, ResultRows& rows) {
  const arrow::ArrayVector& columns = batch.columns();
  std::vector<Writer> writers;
  std::ranges::transform(columns, std::back_inserter(writers), WriterOf);
  std::string json;
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    json.clear();
    size_t value_bytes = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      json += i == 0 ? '[' : ',';
      if (columns[i]->IsNull(row)) {
        json += "null";
        continue;
      }
      const size_t start = json.size();
      writers[i](row, json += '"');
      value_bytes += json.size() - start - 1;
      CloseString(start, json);
    }
    if (!rows.Add(json += ']', value_bytes)) return false;
  }
  return true;
}

}  // namespace tarn::sql
