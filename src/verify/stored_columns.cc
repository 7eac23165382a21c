#include "verify/stored_columns.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>

#include "storage/parquet_file.h"

namespace tarn::verify {
namespace {

struct Stored {
  std::string name;
  std::optional<int32_t> id;
  const arrow::DataType* type = nullptr;
  bool is_int96 = false;
  std::vector<Stored> members;  // a map's are its key and its value
};

class SchemaWalker {
 public:
  explicit SchemaWalker(const parquet::SchemaDescriptor& leaves) : leaves_(leaves) {}

  bool has_ids = false;

  std::vector<Stored> Describe(const arrow::FieldVector& fields) {
    std::vector<Stored> described;
    for (const auto& field : fields) {
      const arrow::DataType& type = *field->type();
      Stored& stored = described.emplace_back(Stored{.name = field->name(), .type = &type});
      if (const auto& metadata = field->metadata()) {
        stored.id = ParseInteger<int32_t>(metadata->Get("PARQUET:field_id").ValueOr(""));
      }
      has_ids |= stored.id.has_value();
      const bool is_map = type.id() == arrow::Type::MAP;
      stored.members = Describe(is_map ? type.field(0)->type()->fields() : type.fields());
      if (!arrow::is_nested(type.id())) {
        stored.is_int96 = leaves_.Column(next_leaf_++)->physical_type() == parquet::Type::INT96;
      }
    }
    return described;
  }

 private:
  const parquet::SchemaDescriptor& leaves_;
  int next_leaf_ = 0;
};

// The table type that a stored one is, and whether that takes a conversion that Iceberg lacks.
std::pair<Type, bool> TableType(const arrow::DataType& stored) {
  const auto plain = [](TypeKind kind, bool converted = false) {
    return std::pair(Type{.kind = kind}, converted);
  };
  switch (stored.id()) {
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
      return plain(TypeKind::kInt, true);
    case arrow::Type::FLOAT:
      return plain(TypeKind::kFloat);
    case arrow::Type::DOUBLE:
      return plain(TypeKind::kDouble);
    case arrow::Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(stored);
      return {
          {.kind = TypeKind::kDecimal, .precision = decimal.precision(), .scale = decimal.scale()},
          false};
    }
    case arrow::Type::DATE32:
      return plain(TypeKind::kDate);
    case arrow::Type::TIMESTAMP:
      return plain(TypeKind::kTimestamp, static_cast<const arrow::TimestampType&>(stored).unit() !=
                                             arrow::TimeUnit::MICRO);
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
    case arrow::Type::FIXED_SIZE_BINARY:
      return plain(TypeKind::kBinary);
    case arrow::Type::STRUCT:
      return plain(TypeKind::kStruct);
    case arrow::Type::LIST:
      return plain(TypeKind::kList);
    case arrow::Type::MAP:
      return plain(TypeKind::kMap);
    default:
      return plain(TypeKind::kUnknown);
  }
}

// Readers take a zone, UTF-8 and a variant's meaning from the table, whatever the file says.
Type AsStored(const Type& type) {
  if (type.kind == TypeKind::kTimestampTz) return {.kind = TypeKind::kTimestamp};
  if (type.kind == TypeKind::kString) return {.kind = TypeKind::kBinary};
  if (type.kind == TypeKind::kVariant) return {.kind = TypeKind::kStruct};
  return {.kind = type.kind, .precision = type.precision, .scale = type.scale};
}

bool CanRead(Format format, const arrow::DataType& stored, const Type& type) {
  const auto [from, converted] = TableType(stored);
  if (format == Format::kDelta) return delta::CanWiden(from, AsStored(type));
  return !converted && IsSameOrPromotion(from, AsStored(type));
}

struct Resolver {
  const Columns& columns;
  Format format;
  bool file_has_ids;

  // Delta's PROTOCOL.md, "Reader Requirements for Column Mapping".
  template <typename FindWhere>
  std::optional<int> FindAsDelta(const Field& field, const FindWhere& find) const {
    if (columns.delta_reads_by_id && file_has_ids) {
      return find([&](const Stored& stored) { return stored.id == field.id; });
    }
    const auto exact =
        find([&](const Stored& stored) { return stored.name == field.physical_name; });
    return exact ? exact : find([&](const Stored& stored) {
      return AsciiLower(stored.name) == AsciiLower(field.physical_name);
    });
  }

  // Iceberg's spec.md, "Column Projection". The name mapping is for files with no ids at all.
  std::optional<int32_t> IcebergId(const Stored& stored, int32_t parent,
                                   const std::string& name) const {
    if (file_has_ids) return stored.id;
    const auto mapped = columns.name_mapping.find({parent, name});
    return mapped == columns.name_mapping.end() ? std::nullopt : std::optional(mapped->second);
  }

  std::optional<int> Find(const Type& parent, int32_t parent_id, int index,
                          const std::vector<Stored>& members) const {
    const Field& field = parent.fields[index];
    if (members.empty()) return std::nullopt;
    if (parent.kind != TypeKind::kStruct) {
      const bool found =
          format == Format::kDelta || IcebergId(members[index], parent_id, field.name) == field.id;
      return found ? std::optional(index) : std::nullopt;
    }
    // Columns are mostly in the table's order, which keeps a wide file from taking quadratic time.
    const auto find = [&](const auto& matches) -> std::optional<int> {
      for (size_t step = 0; step < members.size(); ++step) {
        const size_t position = (index + step) % members.size();
        if (matches(members[position])) return position;
      }
      return std::nullopt;
    };
    if (format == Format::kDelta) return FindAsDelta(field, find);
    return find([&](const Stored& stored) {
      return IcebergId(stored, parent_id, stored.name) == field.id;
    });
  }

  std::vector<ColumnSource> Resolve(const Type& parent, int32_t parent_id,
                                    const std::vector<Stored>& members,
                                    const std::string& prefix) const {
    static const Stored kAbsent;
    std::vector<ColumnSource> sources;
    for (int i = 0; i < std::ssize(parent.fields); ++i) {
      const Field& field = parent.fields[i];
      ColumnSource source{.field = &field, .path = prefix + field.name};
      // Delta takes a partition column from its log, even if the file has it too.
      const bool from_log =
          &parent == &columns.delta && std::ranges::count(columns.partition_columns, i) > 0;
      if (!from_log) source.position = Find(parent, parent_id, i, members);
      const Stored& stored = source.position ? members[*source.position] : kAbsent;
      if (stored.type == nullptr || stored.type->id() == arrow::Type::NA) {
        source.position.reset();
      } else if (!CanRead(format, *stored.type, field.type)) {
        throw Error(ErrorCode::kCorrupt, "{} readers do not get column {}, a {}, from its {}",
                    format == Format::kDelta ? "Delta" : "Iceberg", source.path,
                    TypeName(field.type), stored.type->ToString());
      }
      source.is_int96 = stored.is_int96;
      source.members = Resolve(field.type, field.id, stored.members, source.path + ".");
      sources.push_back(std::move(source));
    }
    return sources;
  }
};

}  // namespace

std::vector<ColumnSource> FindSources(const ParquetReader& file, const Columns& columns,
                                      Format format) {
  const std::shared_ptr<arrow::Schema> schema = file.schema();
  SchemaWalker walker(*file.metadata().schema());
  const std::vector<Stored> stored = walker.Describe(schema->fields());
  const Resolver resolver{.columns = columns, .format = format, .file_has_ids = walker.has_ids};
  return resolver.Resolve(format == Format::kDelta ? columns.delta : columns.iceberg, kRootId,
                          stored, "");
}

}  // namespace tarn::verify
