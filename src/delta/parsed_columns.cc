#include "delta/parsed_columns.h"

#include <arrow/builder.h>
#include <arrow/util/decimal.h>

#include <algorithm>

#include "delta/arrow_type.h"
#include "schema/value_text.h"
#include "storage/parquet_file.h"

namespace tarn::delta {
namespace {

void Ok(const arrow::Status& status) { Check(status, "a new checkpoint"); }

template <typename Builder, typename Held = int64_t>
arrow::Status AppendAs(const Value& value, arrow::ArrayBuilder& builder) {
  return static_cast<Builder&>(builder).Append(
      static_cast<Builder::value_type>(std::get<Held>(value)));
}

arrow::Status AppendValue(const Value& value, arrow::ArrayBuilder& builder) {
  const auto type = builder.type();
  switch (IsNull(value) ? arrow::Type::NA : type->id()) {
    case arrow::Type::NA:
      return builder.AppendNull();
    case arrow::Type::BOOL:
      return AppendAs<arrow::BooleanBuilder>(value, builder);
    case arrow::Type::INT8:
      return AppendAs<arrow::Int8Builder>(value, builder);
    case arrow::Type::INT16:
      return AppendAs<arrow::Int16Builder>(value, builder);
    case arrow::Type::INT32:
      return AppendAs<arrow::Int32Builder>(value, builder);
    case arrow::Type::DATE32:
      return AppendAs<arrow::Date32Builder>(value, builder);
    case arrow::Type::INT64:
      return AppendAs<arrow::Int64Builder>(value, builder);
    case arrow::Type::TIMESTAMP:
      return AppendAs<arrow::TimestampBuilder>(value, builder);
    case arrow::Type::FLOAT:
      return AppendAs<arrow::FloatBuilder, double>(value, builder);
    case arrow::Type::DOUBLE:
      return AppendAs<arrow::DoubleBuilder, double>(value, builder);
    case arrow::Type::DECIMAL128: {
      // A widened bound may pass the greatest value of its type.
      const Int128 limit = PowerOfTen(static_cast<arrow::DecimalType&>(*type).precision()) - 1;
      const Int128 number = std::clamp(std::get<Int128>(value), -limit, limit);
      return static_cast<arrow::Decimal128Builder&>(builder).Append(
          arrow::Decimal128(static_cast<int64_t>(number >> 64), static_cast<uint64_t>(number)));
    }
    default:
      return static_cast<arrow::BinaryBuilder&>(builder).Append(std::get<std::string>(value));
  }
}

void Open(arrow::ArrayBuilder& builder) {
  Ok(static_cast<arrow::StructBuilder&>(builder).Append());
}

}  // namespace

ParsedColumns::ParsedColumns(const Definition& definition)
    : definition_(definition), stats_parser_(definition) {
  if (!definition.Enables("delta.checkpoint.writeStatsAsStruct")) return;
  for (const Field* field : StatsFields(definition.columns, definition))
    positions_.emplace(field, positions_.size());
  size_t place = 0;
  VisitFields(definition.columns, [&](const Field& field, const std::string&) {
    const auto rules = definition.column_rules.find(place++);
    if (rules != definition.column_rules.end()) narrow_types_[&field] = rules->second.narrow_type;
  });
  arrow::FieldVector stats = {arrow::field("numRecords", arrow::int64()),
                              arrow::field("tightBounds", arrow::boolean())};
  if (!positions_.empty()) {
    for (const std::string name : {"minValues", "maxValues", "nullCount"}) {
      stats.push_back(
          arrow::field(name, arrow::struct_(Mirror(definition.columns, name == "nullCount"))));
    }
  }
  fields_.push_back(arrow::field("stats_parsed", arrow::struct_(stats)));
  if (definition.partition_columns.empty()) return;
  partition_parser_.emplace(definition, PartitionTimeZone(definition));
  arrow::FieldVector partition;
  for (const size_t position : definition.partition_columns) {
    const Field& column = definition.columns.fields[position];
    partition.push_back(arrow::field(column.physical_name, LeafType(column)));
  }
  fields_.push_back(arrow::field("partitionValues_parsed", arrow::struct_(partition)));
}

std::shared_ptr<arrow::DataType> ParsedColumns::LeafType(const Field& field) const {
  const auto narrow = narrow_types_.find(&field);
  if (field.type.kind != TypeKind::kInt || narrow == narrow_types_.end() ||
      narrow->second.empty()) {
    return ArrowType(field.type);
  }
  return narrow->second == "byte" ? arrow::int8() : arrow::int16();
}

bool ParsedColumns::HasStats(const Field& field) const {
  return positions_.contains(&field) ||
         std::ranges::any_of(field.type.fields, [&](const Field& f) { return HasStats(f); });
}

arrow::FieldVector ParsedColumns::Mirror(const Type& parent, bool counts) const {
  arrow::FieldVector members;
  for (const Field& field : parent.fields) {
    if (!HasStats(field)) continue;
    const auto leaf = counts ? arrow::int64() : LeafType(field);
    members.push_back(
        arrow::field(field.physical_name,
                     field.type.IsNested() ? arrow::struct_(Mirror(field.type, counts)) : leaf));
  }
  return members;
}

void ParsedColumns::AppendMirror(const Type& parent, Part part,
                                 arrow::ArrayBuilder& builder) const {
  Open(builder);
  int next = 0;
  for (const Field& field : parent.fields) {
    if (!HasStats(field)) continue;
    if (field.type.IsNested()) {
      AppendMirror(field.type, part, *builder.child(next++));
    } else {
      Ok(AppendValue(part(stats_.columns[positions_.at(&field)]), *builder.child(next++)));
    }
  }
}

void ParsedColumns::Append(size_t field, const FileAction& file, arrow::ArrayBuilder& builder) {
  if (field == 1) {
    partition_parser_->Parse(file, partition_);
    Open(builder);
    int next = 0;
    for (const Value& value : partition_) Ok(AppendValue(value, *builder.child(next++)));
    return;
  }
  stats_parser_.Parse(file.stats, stats_);
  if (!stats_.num_records) return Ok(builder.AppendNull());
  Open(builder);
  Ok(AppendValue(*stats_.num_records, *builder.child(0)));
  Ok(AppendValue(int64_t{file.deletion_vector ? 0 : 1}, *builder.child(1)));
  if (positions_.empty()) return;
  const Type& columns = definition_.columns;
  AppendMirror(columns, [](const ColumnStats& s) { return s.lower; }, *builder.child(2));
  AppendMirror(columns, [](const ColumnStats& s) { return s.upper; }, *builder.child(3));
  AppendMirror(
      columns, [](const ColumnStats& s) { return s.null_count ? Value(*s.null_count) : Value(); },
      *builder.child(4));
}

}  // namespace tarn::delta
