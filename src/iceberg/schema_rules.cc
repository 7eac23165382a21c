// The rules for schemas, partition specs and sort orders.
#include <algorithm>
#include <array>
#include <optional>
#include <unordered_set>

#include "iceberg/rules.h"
#include "iceberg/transform.h"

namespace tarn::iceberg {
namespace {

using Column = ColumnIndex::Column;
using enum TypeKind;

// Paths repeat their parents' names, so they can outgrow the schema's own text many times over.
constexpr size_t kMaxPathBytes = size_t{64} << 20;

template <typename T>
bool IsAnyOf(const T& value, std::initializer_list<std::type_identity_t<T>> choices) {
  return std::ranges::find(choices, value) != choices.end();
}

// "crs" for a geometry; "crs" or "crs, algorithm" for a geography.
bool HasValidParameters(const Type& type) {
  const std::string_view text = type.parameters;
  const size_t comma = text.find(',');
  if (text.find(')') != std::string_view::npos || comma == 0) return false;
  if (type.kind != kGeography || comma == std::string_view::npos) return true;
  return IsAnyOf(AsciiLower(Trim(text.substr(comma + 1))),
                 {"spherical", "vincenty", "thomas", "andoyer", "karney"});
}

void CheckColumn(const Field& field, int format_version) {
  const Type& type = field.type;
  Require(FirstFormatVersion(type.kind) <= format_version, "{} is not supported until v{}",
          TypeName(type), FirstFormatVersion(type.kind));
  Require(type.kind != kUnknown || !field.required, "a column of unknown type must be optional");
  Require(type.kind != kDecimal || type.scale <= type.precision,
          "a decimal's scale cannot exceed its precision");
  Require(HasValidParameters(type), "'{}' is not an Iceberg type", TypeName(type));
  CheckDefaults(field, format_version);
}

bool IsPrimitive(const Type& type) { return !type.IsNested() && type.kind != kVariant; }

void CheckIdentifier(int32_t id, const ColumnIndex& columns) {
  const Column* column = columns.Find(id);
  Require(column != nullptr, "identifier field {} is not in the schema", id);
  const Type& type = column->field->type;
  Require(IsPrimitive(type) && !IsAnyOf(type.kind, {kFloat, kDouble}),
          "identifier field '{}' cannot be of type {}", column->path, TypeName(type));
  Require(!column->InListOrMap(), "identifier field '{}' is inside a list or a map", column->path);
  for (const Column* part = column; part != nullptr; part = part->parent) {
    Require(part->field->required, "identifier field '{}' needs '{}' to be required", column->path,
            part->path);
  }
}

// Checks a partition field or a sort field, and returns its column unless that has been dropped.
template <typename DerivedField>
const Column* CheckSource(const DerivedField& field, const ColumnIndex& columns,
                          Standing standing) {
  const Transform transform = ParseTransform(field.transform);
  Require(transform.kind != Transform::Kind::kUnknown || standing != Standing::kNew,
          "'{}' is not an Iceberg transform", field.transform);
  Require(field.source_id >= 0, "transform '{}' needs one source column", field.transform);
  const Column* column = columns.Find(field.source_id);
  if (column == nullptr) return nullptr;
  Require(transform.Accepts(column->field->type), "Invalid source type {} for transform: {}",
          TypeName(column->field->type), field.transform);
  return column;
}

void CheckPartitionField(const PartitionField& field, const ColumnIndex& columns,
                         Standing standing) {
  const Column* source = CheckSource(field, columns, standing);
  if (standing != Standing::kRetired && field.transform != "void") {
    Require(source != nullptr, "Cannot find source column {}", field.source_id);
    Require(!source->InListOrMap(), "'{}' is inside a list or a map", source->path);
  }
  const Column* namesake = columns.Find(field.name);
  Require(source == nullptr || namesake == nullptr || namesake == source,
          "its name belongs to a column other than its source");
}

}  // namespace

bool ColumnIndex::Column::InListOrMap() const {
  return parent != nullptr && (parent->field->type.kind != kStruct || parent->InListOrMap());
}

ColumnIndex::ColumnIndex(const Schema& schema) { Add(schema.columns, nullptr); }

void ColumnIndex::Add(const Type& type, const Column* parent) {
  for (const Field& field : type.fields) {
    const std::string path = parent ? parent->path + "." + field.name : field.name;
    path_bytes_ += path.size();
    Require(path_bytes_ <= kMaxPathBytes, "the columns' full names take over {}",
            FormatByteSize(kMaxPathBytes));
    Require(!field.name.empty(), "column {} has no name", field.id);
    Require(field.id >= 0 && field.id <= kMaxColumnId, "the id of column '{}' is not 0 to {}", path,
            kMaxColumnId);
    const auto [entry, is_new] = by_id_.emplace(field.id, Column{&field, parent, path});
    const Column& column = entry->second;
    Require(is_new, "columns '{}' and '{}' both have id {}", column.path, path, field.id);
    Require(by_path_.emplace(column.path, &column).second, "two columns are named '{}'", path);
    highest_id_ = std::max(highest_id_, field.id);
    Add(field.type, &column);
  }
}

const Column* ColumnIndex::Find(int32_t id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : &found->second;
}

const Column* ColumnIndex::Find(std::string_view path) const {
  const auto found = by_path_.find(path);
  return found == by_path_.end() ? nullptr : found->second;
}

int32_t CheckSchema(const Schema& schema, int format_version) {
  const ColumnIndex columns(schema);
  VisitFields(schema.columns, [&](const Field& field, const std::string& path) {
    try {
      CheckColumn(field, format_version);
    } catch (const Error& error) {
      throw error.In(fmt::format("Invalid schema for v{}: column '{}'", format_version, path));
    }
  });
  for (const int32_t id : schema.identifier_field_ids) CheckIdentifier(id, columns);
  return columns.highest_id();
}

void CheckSpec(const PartitionSpec& spec, const ColumnIndex& columns, Standing standing) {
  std::unordered_set<std::string_view> names;
  std::unordered_set<int32_t> ids;
  for (const PartitionField& field : spec.fields) {
    Require(!field.name.empty(), "Cannot use empty partition name");
    Require(names.insert(field.name).second, "Cannot use partition name more than once: {}",
            field.name);
    Require(field.field_id >= 0 && ids.insert(field.field_id).second,
            "the id of partition field '{}' is negative or repeated", field.name);
    try {
      CheckPartitionField(field, columns, standing);
    } catch (const Error& error) {
      throw error.In(fmt::format("partition field '{}'", field.name));
    }
  }
}

void CheckSortOrder(const SortOrder& order, const ColumnIndex& columns, Standing standing) {
  Require(order.fields.empty() == (order.order_id == 0),
          "sort order {}: id 0 is for the unsorted order, which has no other", order.order_id);
  if (standing == Standing::kRetired) return;
  for (const SortField& field : order.fields) {
    const Column* source = CheckSource(field, columns, standing);
    Require(source != nullptr, "Cannot find source column {} for sort field", field.source_id);
    Require(IsPrimitive(source->field->type), "Cannot sort by non-primitive source field: {}",
            source->path);
  }
}

void CheckLayout(const TableMetadata& metadata) {
  const ColumnIndex columns(metadata.CurrentSchema());
  const auto standing = [](bool is_default) {
    return is_default ? Standing::kDefault : Standing::kRetired;
  };
  for (const PartitionSpec& spec : metadata.partition_specs) {
    CheckSpec(spec, columns, standing(spec.spec_id == metadata.default_spec_id));
  }
  for (const SortOrder& order : metadata.sort_orders) {
    CheckSortOrder(order, columns, standing(order.order_id == metadata.default_sort_order_id));
  }
}

}  // namespace tarn::iceberg
