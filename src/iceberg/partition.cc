#include "iceberg/partition.h"

#include <cmath>
#include <limits>
#include <ranges>
#include <set>

#include "base/bytes.h"
#include "base/error.h"
#include "iceberg/transform.h"

namespace tarn::iceberg {
namespace {

using avro::AppendBytes;
using avro::AppendLong;

constexpr int64_t kNullBranch = 0;
constexpr int64_t kValueBranch = 1;

// The length of a type that a manifest stores as an Avro fixed, or else 0.
size_t FixedSize(const Type& type) {
  if (type.kind == TypeKind::kUuid) return 16;
  if (type.kind == TypeKind::kFixed) return type.precision;
  if (type.kind != TypeKind::kDecimal) return 0;
  return static_cast<size_t>(std::ceil(((type.precision * std::log2(10.0)) + 1) / 8));
}

std::string AvroType(const Type& type, int32_t field_id) {
  const auto fixed = [&](std::string_view more) {
    return fmt::format(R"({{"type":"fixed","name":"fixed_{}","size":{}{}}})", field_id,
                       FixedSize(type), more);
  };
  const auto timestamp = [](std::string_view unit, bool utc) {
    return fmt::format(R"({{"type":"long","logicalType":"timestamp-{}","adjust-to-utc":{}}})", unit,
                       utc);
  };
  switch (type.kind) {
    case TypeKind::kBoolean:
    case TypeKind::kInt:
    case TypeKind::kLong:
    case TypeKind::kFloat:
    case TypeKind::kDouble:
    case TypeKind::kString:
      return fmt::format(R"("{}")", TypeName(type));
    case TypeKind::kBinary:
      return R"("bytes")";
    case TypeKind::kDate:
      return R"({"type":"int","logicalType":"date"})";
    case TypeKind::kTime:
      return R"({"type":"long","logicalType":"time-micros"})";
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
      return timestamp("micros", type.kind == TypeKind::kTimestampTz);
    case TypeKind::kTimestampNs:
    case TypeKind::kTimestampTzNs:
      return timestamp("nanos", type.kind == TypeKind::kTimestampTzNs);
    case TypeKind::kDecimal:
      return fixed(fmt::format(R"(,"logicalType":"decimal","precision":{},"scale":{})",
                               type.precision, type.scale));
    case TypeKind::kUuid:
      return fixed(R"(,"logicalType":"uuid")");
    case TypeKind::kFixed:
      return fixed("");
    default:
      throw Error(ErrorCode::kUnsupported, "Iceberg cannot partition by a column of type {}",
                  TypeName(type));
  }
}

// Avro names are letters, digits and underscores, and start with no digit.
std::string AvroName(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  std::string safe = name.empty() || is_digit(name.front()) ? "_" : "";
  for (const char c : name) {
    if (is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
      safe += c;
    } else {
      safe += fmt::format("_x{:X}", static_cast<uint8_t>(c));
    }
  }
  return safe;
}

void AppendDouble(double number, std::string& out) {
  AppendLittleEndian(std::isnan(number) ? std::numeric_limits<double>::quiet_NaN() : number, out);
}

void AppendDecimal(Int128 unscaled, std::string& out) {
  std::string bytes;
  AppendBinaryValue({.kind = TypeKind::kDecimal}, unscaled, bytes);
  AppendBytes(bytes, out);
}

void AppendField(const Type& type, const Value& value, std::string& out) {
  if (type.kind == TypeKind::kUnknown) return;
  AppendLong(IsNull(value) ? kNullBranch : kValueBranch, out);
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    if (type.kind == TypeKind::kBoolean) {
      out += static_cast<char>(*integer);
    } else {
      AppendLong(*integer, out);
    }
  } else if (const auto* number = std::get_if<double>(&value)) {
    AppendDouble(type.kind == TypeKind::kFloat ? static_cast<float>(*number) : *number, out);
  } else if (const auto* unscaled = std::get_if<Int128>(&value)) {
    AppendDecimal(*unscaled, out);
  } else if (const auto* bytes = std::get_if<std::string>(&value)) {
    AppendBytes(*bytes, out);
  }
}

Value ReadField(const Type& type, avro::Decoder& in) {
  if (type.kind == TypeKind::kUnknown || in.ReadLong() == kNullBranch) return {};
  switch (type.kind) {
    case TypeKind::kBoolean:
      return ParseBinaryValue(type, in.ReadFixed(1));
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return ParseBinaryValue(type, in.ReadFixed(sizeof(double)));
    case TypeKind::kDecimal:
    case TypeKind::kString:
    case TypeKind::kUuid:
    case TypeKind::kFixed:
    case TypeKind::kBinary:
      return ParseBinaryValue(type, in.ReadBytes());
    default:
      return in.ReadLong();
  }
}

void AppendExactWidth(const Type& type, const Value& value, std::string& out) {
  std::string bytes;
  AppendBinaryValue(type, value, bytes);
  const size_t size = type.kind == TypeKind::kFloat ? sizeof(float) : FixedSize(type);
  if (type.kind == TypeKind::kDecimal && bytes.size() < size) {
    bytes.insert(0, size - bytes.size(), std::get<Int128>(value) < 0 ? '\xff' : '\0');
  }
  if (bytes.size() != size) {
    throw Error(ErrorCode::kCorrupt, "a partition value does not fit its type, {}", TypeName(type));
  }
  AppendLong(kValueBranch, out);
  out += bytes;
}

}  // namespace

std::vector<Type> PartitionTypes(const PartitionSpec& spec, const Schema& schema) {
  std::vector<Type> types;
  for (const PartitionField& field : spec.fields) {
    const Transform transform = ParseTransform(field.transform);
    if (transform.kind == Transform::Kind::kUnknown) {
      throw Error(ErrorCode::kUnsupported, "partition field {} has the unknown transform {}",
                  field.name, field.transform);
    }
    const Field* source = FindField(schema.columns, field.source_id);
    if (source == nullptr && transform.kind != Transform::Kind::kVoid) {
      throw Error(ErrorCode::kCorrupt,
                  "partition field {} comes from column {}, which schema {} lacks", field.name,
                  field.source_id, schema.schema_id);
    }
    types.push_back(transform.ResultType(source ? source->type : Type{.kind = TypeKind::kInt}));
  }
  return types;
}

Schema SchemaForSpec(const TableMetadata& metadata, const PartitionSpec& spec) {
  Schema schema = metadata.CurrentSchema();
  for (const PartitionField& field : spec.fields) {
    // The newest comes first, as it has the widest type.
    for (const Frozen<Schema>& older : std::views::reverse(metadata.schemas)) {
      if (field.transform == "void" || FindField(schema.columns, field.source_id)) break;
      const Field* source = FindField(older->columns, field.source_id);
      if (source == nullptr) continue;
      schema.columns.fields.push_back(
          {.id = source->id,
           .name = fmt::format("{}_dropped_{}", source->name, source->id),
           .type = source->type});
    }
  }
  return schema;
}

void EncodePartition(std::span<const Type> types, std::span<const Value> values, std::string& out) {
  for (size_t i = 0; i < types.size(); ++i) AppendField(types[i], values[i], out);
}

std::vector<Value> DecodePartition(std::span<const Type> types, std::string_view bytes) {
  avro::Decoder in(bytes);
  std::vector<Value> values;
  values.reserve(types.size());
  for (const Type& type : types) values.push_back(ReadField(type, in));
  if (in.remaining() != 0)
    throw Error(ErrorCode::kCorrupt, "a partition tuple does not match its spec");
  return values;
}

std::string PartitionAvroSchema(const PartitionSpec& spec, std::span<const Type> types) {
  std::string json = R"({"type":"record","name":"r102","fields":[)";
  std::set<std::string> names;
  for (size_t i = 0; i < types.size(); ++i) {
    const int32_t id = spec.fields[i].field_id;
    std::string name = AvroName(spec.fields[i].name);
    while (!names.insert(name).second) name += '_';
    const std::string type = types[i].kind == TypeKind::kUnknown
                                 ? R"("null")"
                                 : fmt::format(R"(["null",{}])", AvroType(types[i], id));
    json += fmt::format(R"({}{{"name":"{}","type":{},"default":null,"field-id":{}}})",
                        i == 0 ? "" : ",", name, type, id);
  }
  return json + "]}";
}

void WriteManifestPartition(std::span<const Type> types, std::span<const Value> values,
                            std::string& out) {
  for (size_t i = 0; i < types.size(); ++i) {
    if (!IsNull(values[i]) && (types[i].kind == TypeKind::kFloat || FixedSize(types[i]) > 0)) {
      AppendExactWidth(types[i], values[i], out);
    } else {
      AppendField(types[i], values[i], out);
    }
  }
}

void ReadManifestPartition(const avro::Schema& record, avro::Decoder& in, std::string& out) {
  using avro::Kind;
  avro::As(Kind::kRecord, record, in);
  for (const avro::Member& field : record.members) {
    const avro::Schema& type = avro::ReadBranch(*field.schema, in);
    AppendLong(type.kind == Kind::kNull ? kNullBranch : kValueBranch, out);
    switch (type.kind) {
      case Kind::kNull:
        break;
      case Kind::kBoolean:
        out += in.ReadFixed(1);
        break;
      case Kind::kLong:
        AppendLong(in.ReadLong(), out);
        break;
      case Kind::kFloat:
        AppendDouble(LoadLittleEndian<float>(in.ReadFixed(sizeof(float)).data()), out);
        break;
      case Kind::kDouble:
        AppendDouble(LoadLittleEndian<double>(in.ReadFixed(sizeof(double)).data()), out);
        break;
      case Kind::kBytes:
      case Kind::kFixed: {
        const std::string_view bytes =
            type.kind == Kind::kFixed ? in.ReadFixed(type.size) : in.ReadBytes();
        type.is_decimal ? AppendDecimal(ParseTwosComplement(bytes), out) : AppendBytes(bytes, out);
        break;
      }
      default:
        avro::ThrowCorrupt("has a partition field of a nested type");
    }
  }
}

void PartitionSummarizer::Add(std::span<const Value> values) {
  for (size_t i = 0; i < ranges_.size(); ++i) {
    Range& range = ranges_[i];
    const Value& value = values[i];
    if (IsNull(value)) {
      range.has_null = true;
    } else if (IsNan(value)) {
      range.has_nan = true;
    } else {
      if (IsNull(range.lower) || ValueLess(value, range.lower)) range.lower = value;
      if (ValueLess(range.upper, value)) range.upper = value;
    }
  }
}

std::vector<FieldSummary> PartitionSummarizer::Summaries() const {
  std::vector<FieldSummary> summaries;
  for (size_t i = 0; i < ranges_.size(); ++i) {
    const Range& range = ranges_[i];
    FieldSummary& summary = summaries.emplace_back(range.has_null, range.has_nan);
    if (IsNull(range.lower)) continue;
    AppendBinaryValue(types_[i], range.lower, summary.lower_bound.emplace());
    AppendBinaryValue(types_[i], range.upper, summary.upper_bound.emplace());
  }
  return summaries;
}

}  // namespace tarn::iceberg
