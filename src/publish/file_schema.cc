#include "publish/file_schema.h"

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>
#include <parquet/schema.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "storage/parquet_file.h"

namespace tarn::publish {
namespace {

using parquet::arrow::SchemaField;
using parquet::schema::GroupNode;
using parquet::schema::Node;

std::pair<Type, Storage> DescribeTimestamp(const arrow::TimestampType& stored, bool int96) {
  if (int96) return {{.kind = TypeKind::kTimestampTz}, Storage::kInt96};
  const Type type{.kind =
                      stored.timezone().empty() ? TypeKind::kTimestamp : TypeKind::kTimestampTz};
  if (stored.unit() == arrow::TimeUnit::MICRO) return {type, Storage::kStandard};
  return {type,
          stored.unit() == arrow::TimeUnit::NANO ? Storage::kNanoseconds : Storage::kMilliseconds};
}

std::pair<Type, Storage> DescribeLeaf(const arrow::DataType& stored, bool int96) {
  const auto plain = [](TypeKind kind, Storage storage = Storage::kStandard) {
    return std::pair(Type{.kind = kind}, storage);
  };
  switch (stored.id()) {
    case arrow::Type::NA:
      return plain(TypeKind::kUnknown, Storage::kAllNull);
    case arrow::Type::BOOL:
      return plain(TypeKind::kBoolean);
    case arrow::Type::INT8:
    case arrow::Type::INT16:
    case arrow::Type::INT32:
      return plain(TypeKind::kInt);
    case arrow::Type::INT64:
      return plain(TypeKind::kLong);
    case arrow::Type::UINT8:
    case arrow::Type::UINT16:
    case arrow::Type::UINT32:
    case arrow::Type::UINT64:
      return plain(TypeKind::kInt, Storage::kUnsigned);
    case arrow::Type::FLOAT:
      return plain(TypeKind::kFloat);
    case arrow::Type::DOUBLE:
      return plain(TypeKind::kDouble);
    case arrow::Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(stored);
      return {
          {.kind = TypeKind::kDecimal, .precision = decimal.precision(), .scale = decimal.scale()},
          Storage::kStandard};
    }
    case arrow::Type::DATE32:
      return plain(TypeKind::kDate);
    case arrow::Type::TIMESTAMP:
      return DescribeTimestamp(static_cast<const arrow::TimestampType&>(stored), int96);
    case arrow::Type::STRING:
      return plain(TypeKind::kString);
    case arrow::Type::BINARY:
      return plain(TypeKind::kBinary);
    case arrow::Type::FIXED_SIZE_BINARY:
      return plain(TypeKind::kBinary, Storage::kFixedLength);
    default:
      return plain(TypeKind::kUnknown, Storage::kForeign);
  }
}

StoredField Describe(const SchemaField& source, std::string name,
                     const parquet::SchemaDescriptor& schema) {
  StoredField field{.name = std::move(name), .written_name = source.field->name()};
  if (const auto& metadata = source.field->metadata()) {
    field.id = ParseInteger<int32_t>(metadata->Get("PARQUET:field_id").ValueOr(""));
  }
  const arrow::DataType& type = *source.field->type();
  if (source.is_leaf()) {
    const parquet::Type::type physical = schema.Column(source.column_index)->physical_type();
    std::tie(field.type, field.storage) = DescribeLeaf(type, physical == parquet::Type::INT96);
    field.description = type.ToString();
    field.leaf = source.column_index;
    field.is_integer = physical == parquet::Type::INT32 || physical == parquet::Type::INT64;
  } else if (type.id() == arrow::Type::MAP) {
    field.type.kind = TypeKind::kMap;
    field.members = {Describe(source.children.at(0).children.at(0), "key", schema),
                     Describe(source.children.at(0).children.at(1), "value", schema)};
  } else if (type.id() == arrow::Type::LIST) {
    field.type.kind = TypeKind::kList;
    field.members = {Describe(source.children.at(0), "element", schema)};
  } else {
    field.type.kind = TypeKind::kStruct;
    for (const SchemaField& member : source.children) {
      field.members.push_back(Describe(member, member.field->name(), schema));
    }
  }
  if (!source.is_leaf()) field.description = TypeName(field.type);
  return field;
}

// A standard list or map has one repeated group, between itself and its element or its pairs.
void FindOldForms(const Node& node, int depth, FileSchema& schema) {
  if (depth > 3 * kMaxTypeDepth)
    throw Error(ErrorCode::kCorrupt, "its schema is nested too deeply");
  const auto* group = node.is_group() ? static_cast<const GroupNode*>(&node) : nullptr;
  schema.has_null_type |= node.logical_type()->is_null();
  if (depth > 0 && node.is_repeated()) {
    if (node.parent()->logical_type()->is_map()) {
      schema.has_old_maps |= node.name() != "key_value";
    } else {
      schema.has_old_lists |= !node.parent()->logical_type()->is_list() || group == nullptr ||
                              group->field_count() != 1 || node.name() == "array";
      if (node.name() != "list") schema.list_group_names.insert(node.name());
    }
  }
  for (int i = 0; group != nullptr && i < group->field_count(); ++i) {
    FindOldForms(*group->field(i), depth + 1, schema);
  }
}

bool HasViewType(const std::shared_ptr<arrow::Field>& field) {
  const arrow::DataType& type = *field->type();
  return type.id() == arrow::Type::STRING_VIEW || type.id() == arrow::Type::BINARY_VIEW ||
         std::ranges::any_of(type.fields(), HasViewType);
}

bool HasNewEncoding(const parquet::ColumnChunkMetaData& chunk) {
  using parquet::Encoding;
  const auto has = [&](Encoding::type wanted) {
    return std::ranges::count(chunk.encodings(), wanted) > 0;
  };
  // RLE is listed for the levels of any column, so it shows only by the absence of PLAIN.
  if (chunk.type() == parquet::Type::BOOLEAN)
    return chunk.num_values() > 0 && !has(Encoding::PLAIN);
  return has(Encoding::DELTA_BINARY_PACKED) || has(Encoding::DELTA_LENGTH_BYTE_ARRAY) ||
         has(Encoding::DELTA_BYTE_ARRAY) || has(Encoding::BYTE_STREAM_SPLIT);
}

}  // namespace

WriterHabits FindWriterHabits(std::string_view footer) try {
  auto length = static_cast<uint32_t>(footer.size());
  const auto metadata = parquet::FileMetaData::Make(footer.data(), &length);
  WriterHabits habits;
  std::shared_ptr<arrow::Schema> schema;
  habits.view_types =
      parquet::arrow::FromParquetSchema(metadata->schema(), parquet::ArrowReaderProperties(),
                                        metadata->key_value_metadata(), &schema)
          .ok() &&
      std::ranges::any_of(schema->fields(), HasViewType);
  if (metadata->num_row_groups() == 0) return habits;
  const auto group = metadata->RowGroup(0);
  for (int leaf = 0; leaf < group->num_columns(); ++leaf) {
    habits.new_encodings |= HasNewEncoding(*group->ColumnChunk(leaf));
  }
  return habits;
} catch (const std::exception&) {
  return {};
}

FileSchema ParseFileSchema(std::string_view footer) try {
  auto length = static_cast<uint32_t>(footer.size());
  const auto metadata = parquet::FileMetaData::Make(footer.data(), &length);
  FileSchema schema{.root = {.type = {.kind = TypeKind::kStruct}}};
  FindOldForms(*metadata->schema()->group_node(), 0, schema);
  for (int leaf = 0; leaf < metadata->num_columns(); ++leaf) {
    schema.has_int96 |= metadata->schema()->Column(leaf)->physical_type() == parquet::Type::INT96;
  }
  parquet::arrow::SchemaManifest manifest;
  Check(parquet::arrow::SchemaManifest::Make(metadata->schema(), nullptr,
                                             parquet::ArrowReaderProperties(), &manifest),
        "its schema");
  for (const SchemaField& field : manifest.schema_fields) {
    schema.root.members.push_back(Describe(field, field.field->name(), *metadata->schema()));
  }
  return schema;
} catch (const Error&) {
  throw;
} catch (const std::exception& error) {
  throw Error(ErrorCode::kCorrupt, "its footer is malformed: {}", error.what());
}

bool HasAnyId(const StoredField& field) {
  return field.id || std::ranges::any_of(field.members, HasAnyId);
}

}  // namespace tarn::publish
