#include "delta/stats_writer.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/error.h"
#include "base/json_writer.h"
#include "delta/column_references.h"
#include "delta/json_cursor.h"
#include "schema/string_bounds.h"
#include "schema/value_text.h"

namespace tarn::delta {
namespace {

constexpr int64_t kDefaultIndexedColumns = 32;
constexpr int64_t kDefaultStringPrefix = 32;
// Readers parse only the years 1 to 9999.
constexpr int64_t kFirstDay = -719'162;
constexpr int64_t kLastDay = 2'932'896;

std::string FormatNumber(const Type& type, const Value& value) {
  if (const auto* decimal = std::get_if<Int128>(&value)) return FormatDecimal(*decimal, type.scale);
  if (const auto* integer = std::get_if<int64_t>(&value)) return fmt::to_string(*integer);
  const double number = std::get<double>(value);
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-Infinity" : "Infinity";
  std::string text = type.kind == TypeKind::kFloat ? fmt::to_string(static_cast<float>(number))
                                                   : fmt::to_string(number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string JsonText(std::string_view text) { return JsonWriter().Value(text).Take(); }

std::string StringBound(const std::string& text, bool upper, size_t prefix_length) {
  if (!IsUtf8(text)) return "";
  const std::string_view prefix = Utf16Prefix(text, prefix_length);
  if (!upper || prefix == text) return JsonText(prefix);
  const Value above = StringAbove(prefix);
  return IsNull(above) ? "" : JsonText(std::get<std::string>(above));
}

// Spark floors a maximum to milliseconds, and not every reader allows for that. Rounding it up
// suits them all.
std::string TimestampBound(int64_t us, bool upper, bool zoned) {
  if (us < kFirstDay * kDayUs || us > ((kLastDay + 1) * kDayUs) - 1000) return "";
  std::string text = FormatTimestamp(FloorDivide(us + (upper ? 999 : 0), 1000) * 1000);
  text.resize(text.size() - 3);
  return JsonText(zoned ? text + "Z" : text);
}

// As JSON, or empty if the log should not have it.
std::string Bound(const Type& type, const Value& value, bool upper, size_t string_prefix) {
  if (IsNull(value)) return "";
  switch (type.kind) {
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return std::isfinite(std::get<double>(value)) ? FormatNumber(type, value) : "";
    case TypeKind::kInt:
    case TypeKind::kLong:
    case TypeKind::kDecimal:
      return FormatNumber(type, value);
    case TypeKind::kBoolean:
      return std::get<int64_t>(value) == 0 ? "false" : "true";
    case TypeKind::kDate: {
      const int64_t day = std::get<int64_t>(value);
      return day < kFirstDay || day > kLastDay ? "" : JsonText(FormatDate(day));
    }
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
      return TimestampBound(std::get<int64_t>(value), upper, type.kind == TypeKind::kTimestampTz);
    case TypeKind::kString:
      return StringBound(std::get<std::string>(value), upper, string_prefix);
    default:
      return "";
  }
}

// An object in the shape of `parent`, of what `leaf` gives. Empty if it gives nothing.
std::string Mirror(const Type& parent, const std::function<std::string(const Field&)>& leaf) {
  JsonWriter json;
  json.BeginObject();
  for (const Field& field : parent.fields) {
    const std::string value =
        field.type.kind == TypeKind::kStruct ? Mirror(field.type, leaf) : leaf(field);
    if (!value.empty()) json.Key(field.physical_name).Raw(value);
  }
  std::string text = json.EndObject().Take();
  return text == "{}" ? "" : text;
}

void AddLeaves(const Field& field, std::vector<int32_t>& ids) {
  if (field.type.kind != TypeKind::kStruct) return ids.push_back(field.id);
  for (const Field& member : field.type.fields) AddLeaves(member, ids);
}

std::set<int32_t> IndexedColumns(const Shape& shape, const Type& columns) {
  std::vector<int32_t> ids;
  const auto add = [&](const ColumnPath& path, std::string Field::* name) {
    const std::vector<const Field*> fields = FollowPath(columns, path, name);
    if (!fields.empty()) AddLeaves(*fields.back(), ids);
  };
  if (const auto named = Lookup(shape.definition.configuration, "delta.dataSkippingStatsColumns")) {
    for (const ColumnPath& path : ColumnReferences(*named)) add(path, &Field::name);
  } else {
    for (size_t i = 0; i < columns.fields.size(); ++i) {
      if (!shape.definition.IsPartitionColumn(i)) AddLeaves(columns.fields[i], ids);
    }
    const int64_t count = shape.Integer("delta.dataSkippingNumIndexedCols", kDefaultIndexedColumns);
    if (count >= 0 && count < std::ssize(ids)) ids.resize(count);
  }
  for (const ColumnPath& path : shape.clustering) add(path, &Field::physical_name);
  return {ids.begin(), ids.end()};
}

}  // namespace

std::string FormatPartitionValue(const Field& column, const Value& value) {
  if (IsNull(value)) return "";
  if (const auto* text = std::get_if<std::string>(&value)) {
    if (IsUtf8(*text) && !(text->empty() && column.required)) return *text;
    throw Error(ErrorCode::kInvalidArgument, "partition column {} cannot hold {}", column.name,
                text->empty() ? "an empty value, which Delta reads as NULL"
                              : "bytes that are not UTF-8, as Delta keeps its values as text")
        .WithHint("change the value, or partition by another column");
  }
  switch (column.type.kind) {
    case TypeKind::kBoolean:
      return std::get<int64_t>(value) == 0 ? "false" : "true";
    case TypeKind::kDate:
      return FormatDate(std::get<int64_t>(value));
    case TypeKind::kTimestampTz:
      return FormatTimestamp(std::get<int64_t>(value)) + "Z";
    case TypeKind::kTimestamp: {
      std::string text = FormatTimestamp(std::get<int64_t>(value));
      std::ranges::replace(text, 'T', ' ');
      return text;
    }
    default:
      return FormatNumber(column.type, value);
  }
}

StatsWriter::StatsWriter(const Shape& shape, const Type& columns)
    : columns_(columns),
      indexed_(IndexedColumns(shape, columns)),
      string_prefix_(std::max<int64_t>(
          1, shape.Integer("delta.dataSkippingStringPrefixLength", kDefaultStringPrefix))),
      says_tight_(shape.protocol.Has("deletionVectors")) {}

std::string StatsWriter::Write(int64_t record_count,
                               const std::map<int32_t, ColumnStats>& stats) const {
  JsonWriter json;
  json.BeginObject().Member("numRecords", record_count);
  const auto write = [&](std::string_view key, const auto& format) {
    const std::string object = Mirror(columns_, [&](const Field& field) {
      const auto found = stats.find(field.id);
      return found != stats.end() && indexed_.contains(field.id) ? format(field.type, found->second)
                                                                 : std::string();
    });
    json.Key(key).Raw(object.empty() ? "{}" : object);
  };
  write("minValues", [&](const Type& type, const ColumnStats& column) {
    return Bound(type, column.lower, false, string_prefix_);
  });
  write("maxValues", [&](const Type& type, const ColumnStats& column) {
    return Bound(type, column.upper, true, string_prefix_);
  });
  write("nullCount", [](const Type&, const ColumnStats& column) {
    return column.null_count ? fmt::to_string(*column.null_count) : "";
  });
  if (says_tight_) json.Member("tightBounds", true);
  return json.EndObject().Take();
}

std::optional<int64_t> RecordCount(std::string_view stats) {
  std::optional<int64_t> count;
  JsonCursor json(stats);
  json.VisitMembers([&](std::string_view key) {
    const std::string_view token = json.TakeValue();
    if (key == "numRecords") count = ParseInteger(token);
    return !count && !token.empty();
  });
  return count >= 0 ? count : std::nullopt;
}

std::string Restated(std::string_view stats, int64_t record_count, bool wide) {
  std::string kept;  // as text, since a tree would round decimals
  JsonCursor json(stats);
  const bool well_formed = json.VisitMembers([&](std::string_view key) {
    const std::string_view token = json.TakeValue();
    if (key != "numRecords" && !(wide && key == "tightBounds"))
      kept += fmt::format(",\"{}\":{}", key, token);
    return !token.empty();
  });
  return fmt::format(R"({{"numRecords":{}{}{}}})", record_count, well_formed ? kept : "",
                     wide ? R"(,"tightBounds":false)" : "");
}

}  // namespace tarn::delta
