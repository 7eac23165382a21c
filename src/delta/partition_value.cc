#include "delta/partition_value.h"

#include <algorithm>
#include <chrono>

#include "base/error.h"
#include "schema/value_text.h"

namespace tarn::delta {
namespace {

std::function<int64_t(int64_t)> FindTimeZone(std::string_view name) {
  const auto fixed = ParseTimestamp(fmt::format("1970-01-01T00:00{}", name == "UTC" ? "Z" : name));
  if (fixed && fixed->offset_us && name.find_first_of("UZ+-") == 0)
    return [offset_us = *fixed->offset_us](int64_t) { return offset_us; };
  try {
    return [zone = std::chrono::locate_zone(name)](int64_t local_us) {
      const std::chrono::local_seconds local{
          std::chrono::seconds(FloorDivide(local_us, kSecondUs))};
      // In a gap or an overlap Java, and so Spark, takes the offset from before the change.
      return zone->get_info(local).first.offset.count() * kSecondUs;
    };
  } catch (const std::runtime_error&) {
    throw Error(ErrorCode::kInvalidArgument, "'{}' is not a time zone", name)
        .WithHint("write it like Europe/Paris, UTC or +05:30");
  }
}

// delta-rs writes each byte as the six characters \u00XX. Spark writes the bytes themselves.
std::string ParseBinary(std::string_view text) {
  constexpr size_t kEscapeLength = 6;
  std::string bytes;
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(kEscapeLength)) {
    const bool escape = rest.size() >= kEscapeLength && rest.starts_with("\\u00");
    const auto byte = escape ? ParseInteger<uint8_t>(rest.substr(4, 2), 16) : std::nullopt;
    if (!byte) return std::string(text);
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

std::optional<Value> ParseNumber(const Type& type, std::string_view text) {
  const auto number = ParseDecimal(text, type.scale, Rounding::kExact);
  if (!number) return std::nullopt;
  if (type.kind == TypeKind::kDecimal) {
    const Int128 limit = PowerOfTen(type.precision);
    return -limit < *number && *number < limit ? std::optional<Value>(*number) : std::nullopt;
  }
  const int64_t narrow =
      type.kind == TypeKind::kInt ? static_cast<int32_t>(*number) : static_cast<int64_t>(*number);
  return narrow == *number ? std::optional<Value>(narrow) : std::nullopt;
}

std::string_view FindText(const FileAction& file, const std::string& column) {
  for (const PartitionValue& value : file.partition_values) {
    if (value.column == column) return value.text;
  }
  for (const PartitionValue& value : file.partition_values) {
    if (AsciiLower(value.column) == AsciiLower(column)) return value.text;
  }
  return "";
}

}  // namespace

void CheckTimeZone(std::string_view name) { FindTimeZone(name); }

PartitionParser::PartitionParser(const Definition& definition, std::string_view time_zone)
    : offset_us_(FindTimeZone(time_zone)) {
  for (const size_t position : definition.partition_columns) {
    columns_.push_back(definition.columns.fields[position]);
  }
}

void PartitionParser::Parse(const FileAction& file, std::vector<Value>& values) const {
  values.clear();
  for (const Field& column : columns_) {
    const std::string_view text = FindText(file, column.physical_name);
    std::optional<Value> value = text.empty() ? Value() : ParseValue(column.type, text);
    if (!value) {
      throw Error(ErrorCode::kCorrupt,
                  "the log gives {} the value '{:.80}' for partition column {}, which is not a {}",
                  file.url, text, column.name, TypeName(column.type))
          .WithHint("rewrite or remove that file");
    }
    values.push_back(std::move(*value));
  }
}

std::optional<Value> PartitionParser::ParseValue(const Type& type, std::string_view text) const {
  if (type.kind == TypeKind::kString) return std::string(text);
  if (type.kind == TypeKind::kBinary) return ParseBinary(text);
  // Hive's spelling of null. As a string it is a value like any other; as another type Spark's cast
  // makes it null.
  if (text == "__HIVE_DEFAULT_PARTITION__") return Value();
  text = Trim(text);
  switch (type.kind) {
    case TypeKind::kBoolean:
      if (const std::string word = AsciiLower(text); word == "true" || word == "false") {
        return int64_t{word == "true" ? 1 : 0};
      }
      return std::nullopt;
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return ParseFloating(text, type.kind);
    case TypeKind::kDate:
      return ParseDate(text);
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
      return ParseTime(type, text);
    default:
      return ParseNumber(type, text);
  }
}

std::optional<Value> PartitionParser::ParseTime(const Type& type, std::string_view text) const {
  const auto time = ParseTimestamp(text);
  if (!time) return std::nullopt;
  if (type.kind == TypeKind::kTimestamp) return time->local_us;
  if (time->offset_us) return time->local_us - *time->offset_us;
  used_time_zone_.store(true, std::memory_order_relaxed);
  return time->local_us - offset_us_(time->local_us);
}

}  // namespace tarn::delta
