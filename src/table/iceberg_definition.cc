#include "table/iceberg_definition.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/split.h"
#include "iceberg/rules.h"

namespace tarn::table {
namespace {

namespace update = iceberg::update;
using iceberg::PartitionField;
using iceberg::PartitionSpec;
using iceberg::Require;
using iceberg::TableMetadata;

// They say where the files are, who shares them and how to read them, which old snapshots need.
constexpr auto kLastingProperties = std::to_array<std::string_view>(
    {"write.data.path", "write.metadata.path", "gc.enabled", kIcebergNameMapping});

void CheckRules(const ColumnDefinition& column) {
  const auto refuse = [&](std::string_view what) {
    throw Error(ErrorCode::kUnsupported, "column {}: Tarn cannot give an Iceberg table {}",
                column.field.name, what)
        .WithHint("leave it out, or create the table USING DELTA");
  };
  if (!column.rules.generated_as.empty()) refuse("a generated column");
  if (!column.rules.default_value.empty()) refuse("a DEFAULT value");
}

// Numbers the fields of `type`, and then what is beneath each, as the catalog does. A field that
// `old` has, with the same name and a type that can be read as the new one, keeps its id.
void AssignIds(Type& type, const Type* old, int32_t& last_id) {
  std::vector<const Type*> old_types;
  std::set<std::string> names;
  for (Field& field : type.fields) {
    Require(names.insert(AsciiLower(field.name)).second, "two columns are named {}", field.name);
    const Field* same = old == nullptr ? nullptr : FindChild(*old, field.name);
    const bool keeps = same != nullptr && same->name == field.name &&
                       (field.type.IsNested() ? same->type.kind == field.type.kind
                                              : IsSameOrPromotion(same->type, field.type));
    field.id = keeps ? same->id : ++last_id;
    field.physical_name.clear();
    field.other_json.clear();
    old_types.push_back(keeps ? &same->type : nullptr);
  }
  for (size_t i = 0; i < type.fields.size(); ++i) {
    AssignIds(type.fields[i].type, old_types[i], last_id);
  }
}

// The names are those that Java chooses.
PartitionField ToField(const Type& columns, const PartitionTerm& term) {
  const int32_t source_id = GetColumn(columns, term.column).id;
  std::string name;
  VisitFields(columns, [&](const Field& field, const std::string& path) {
    if (field.id == source_id) name = path;
  });
  const std::string kind = term.transform.substr(0, term.transform.find('['));
  if (kind != "identity") name += "_" + (kind == "truncate" ? "trunc" : kind);
  return {.source_id = source_id, .name = std::move(name), .transform = term.transform};
}

iceberg::TableDefinition Translate(const Definition& definition, const TableMetadata* old) {
  iceberg::TableDefinition table{.properties = definition.properties};
  Type& columns = table.schema.columns;
  for (const ColumnDefinition& column : definition.columns) {
    CheckRules(column);
    columns.fields.push_back(column.field);
  }
  Require(!columns.fields.empty(), "a table needs at least one column");
  int32_t last_id = old == nullptr ? 0 : old->last_column_id;
  AssignIds(columns, old == nullptr ? nullptr : &old->CurrentSchema().columns, last_id);
  for (const PartitionTerm& term : definition.partition_by) {
    table.spec.fields.push_back(ToField(columns, term));
  }
  const int version = iceberg::IntegerProperty(
      table.properties, "format-version",
      old == nullptr ? TableMetadata().format_version : old->format_version);
  for (const auto& [key, value] : table.properties) CheckUserProperty(key, value, version);
  if (!definition.comment.empty()) table.properties["comment"] = definition.comment;
  if (!definition.cluster_by.empty()) {
    Require(definition.partition_by.empty(), "a table cannot be both partitioned and clustered");
    table.properties.emplace(kClusterByProperty, ClusterKeysText(columns, definition.cluster_by));
  }
  return table;
}

// In format 1 a partition field keeps its place in every later spec, as a void one if need be.
PartitionSpec KeepingOldPlaces(const TableMetadata& table, std::vector<PartitionField> wanted) {
  PartitionSpec spec = *std::ranges::max_element(
      table.partition_specs, {}, [](const PartitionSpec& one) { return one.fields.size(); });
  for (PartitionField& old : spec.fields) {
    const auto same = std::ranges::find_if(wanted, [&](const PartitionField& field) {
      return field.source_id == old.source_id && field.transform == old.transform;
    });
    if (same != wanted.end()) {
      wanted.erase(same);
    } else if (std::exchange(old.transform, "void") != "void") {
      old.name += fmt::format("_{}", old.field_id);
    }
  }
  for (PartitionField& field : wanted) {
    field.field_id = iceberg::kFirstPartitionFieldId + static_cast<int32_t>(spec.fields.size());
    spec.fields.push_back(std::move(field));
  }
  return spec;
}

void SetSpec(const TableMetadata& table, PartitionSpec spec, TableUpdates& updates) {
  if (table.format_version == 1) spec = KeepingOldPlaces(table, std::move(spec.fields));
  updates.emplace_back(
      update::AddSpec{.spec = std::move(spec), .has_field_ids = table.format_version == 1});
  updates.emplace_back(update::SetDefaultSpec{});
}

}  // namespace

Field NewColumn(const ColumnDefinition& column, int32_t& last_id) {
  CheckRules(column);
  Type holder{.kind = TypeKind::kStruct, .fields = {column.field}};
  AssignIds(holder, nullptr, last_id);
  return std::move(holder.fields[0]);
}

// Iceberg's names may differ by case alone, so the exact one comes first.
const Field* FindChild(const Type& parent, std::string_view name) {
  auto found = std::ranges::find(parent.fields, name, &Field::name);
  if (found == parent.fields.end()) {
    found = std::ranges::find(parent.fields, AsciiLower(name),
                              [](const Field& field) { return AsciiLower(field.name); });
  }
  return found == parent.fields.end() ? nullptr : &*found;
}

const Field& GetColumn(const Type& columns, const ColumnPath& path) {
  const Field* field = nullptr;
  for (const std::string& name : path) {
    field = FindChild(field == nullptr ? columns : field->type, name);
    if (field == nullptr) break;
  }
  if (field != nullptr) return *field;
  throw Error(ErrorCode::kInvalidArgument, "the table has no column {}", fmt::join(path, "."))
      .WithHint("DESCRIBE lists its columns");
}

std::string ClusterKeysText(const Type& columns, std::span<const ColumnPath> keys) {
  const iceberg::Schema schema{.columns = columns};
  const iceberg::ColumnIndex index(schema);
  std::vector<int32_t> ids;
  for (const ColumnPath& key : keys) {
    const auto& column = *index.Find(GetColumn(columns, key).id);
    Require(column.field->type.kind < TypeKind::kVariant && !column.InListOrMap(),
            "cannot cluster by {}: a key must be a primitive outside any list or map", column.path);
    Require(std::ranges::count(ids, column.field->id) == 0, "the clustering key {} is repeated",
            column.path);
    ids.push_back(column.field->id);
  }
  return fmt::to_string(fmt::join(ids, ","));
}

void CheckUserProperty(std::string_view key, std::string_view value, int format_version) {
  Require(key != kClusterByProperty, "{} is set by CLUSTER BY, and not as a property", key);
  const std::string name = AsciiLower(key);
  if (!name.starts_with("delta.")) return;
  // These are for the Delta log that the table can be published with.
  if (key == "delta.checkpointInterval") {
    return Require(ParseInteger<int32_t>(value) > 0, "{} must be a whole number from 1 up", key);
  }
  if (key == "delta.universalFormat.enabledFormats") {
    for (const std::string_view part : Split(value, ',')) {
      const std::string format = AsciiLower(Trim(part));
      Require(
          format == "delta" || format == "iceberg" || format == "compatibility",
          "{} of an Iceberg table may list 'delta', 'iceberg' and 'compatibility', but not '{}'",
          key, format);
    }
    return;
  }
  if (name != "delta.enabledeletionvectors" && name != "delta.enablerowtracking") {
    throw Error(ErrorCode::kUnsupported, "the property {} has no meaning for an Iceberg table", key)
        .WithHint("leave it out, or create the table USING DELTA");
  }
  const std::string flag = AsciiLower(value);
  Require(flag == "true" || flag == "false", "the property {} must be true or false", key);
  if (flag == "false" || format_version >= 3) return;
  throw Error(ErrorCode::kUnsupported, "{} needs Iceberg format 3, and the table is in format {}",
              key, format_version)
      .WithHint("set 'format-version' = '3', once your readers support it");
}

void ChangeProperties(const StringMap& from, const StringMap& to, TableUpdates& updates) {
  update::SetProperties set;
  update::RemoveProperties remove;
  for (const auto& [key, value] : to) {
    if (Lookup(from, key) != value) set.updates.emplace(key, value);
  }
  for (const auto& [key, value] : from) {
    if (!to.contains(key)) remove.removals.push_back(key);
  }
  if (!set.updates.empty()) updates.emplace_back(std::move(set));
  if (!remove.removals.empty()) updates.emplace_back(std::move(remove));
}

iceberg::TableDefinition ToIceberg(const Definition& definition) {
  return Translate(definition, nullptr);
}

TableUpdates CreationUpdates(const TableMetadata& staged) {
  return {update::AssignUuid{staged.table_uuid},
          update::UpgradeFormatVersion{staged.format_version},
          update::AddSchema{staged.CurrentSchema()},
          update::SetCurrentSchema{},
          update::AddSpec{staged.DefaultSpec()},
          update::SetDefaultSpec{},
          update::SetLocation{staged.location},
          update::SetProperties{staged.properties}};
}

TableUpdates ReplacementUpdates(const TableMetadata& table, const Definition& definition) {
  iceberg::TableDefinition next = Translate(definition, &table);
  TableUpdates updates = {update::UpgradeFormatVersion{iceberg::IntegerProperty(
                              next.properties, "format-version", table.format_version)},
                          update::AddSchema{std::move(next.schema)}, update::SetCurrentSchema{},
                          update::SetDefaultSortOrder{0}};
  SetSpec(table, std::move(next.spec), updates);
  StringMap properties = iceberg::StoredProperties(std::move(next.properties));
  for (const std::string_view key : kLastingProperties) {
    if (const auto value = Lookup(table.properties, key)) properties.emplace(key, *value);
  }
  ChangeProperties(table.properties, properties, updates);
  return updates;
}

TableUpdates RestorationUpdates(const TableMetadata& table, int32_t schema_id) {
  const iceberg::Schema* schema = table.FindSchema(schema_id);
  if (schema == nullptr || schema_id == table.current_schema_id) return {};
  const auto exists = [&](int32_t id) { return FindField(schema->columns, id) != nullptr; };
  const auto fits = [&](const auto& derived) {
    return std::ranges::all_of(derived.fields, [&](auto& f) { return exists(f.source_id); });
  };
  TableUpdates updates = {update::SetCurrentSchema{schema_id}};
  if (!fits(table.DefaultSpec())) {
    const auto& specs = table.partition_specs;
    const auto spec = std::find_if(specs.rbegin(), specs.rend(), fits);
    SetSpec(table, spec == specs.rend() ? PartitionSpec() : *spec, updates);
  }
  for (const iceberg::SortOrder& order : table.sort_orders) {
    if (order.order_id == table.default_sort_order_id && !fits(order)) {
      updates.emplace_back(update::SetDefaultSortOrder{0});
    }
  }
  if (!std::ranges::all_of(IcebergLayout(table, table.CurrentSchema()).cluster_by, exists)) {
    updates.emplace_back(update::RemoveProperties{{std::string(kClusterByProperty)}});
  }
  return updates;
}

}  // namespace tarn::table
