// ALTER TABLE's edits, as Iceberg's updates.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/json.h"
#include "iceberg/rules.h"
#include "table/iceberg_definition.h"

namespace tarn::table {
namespace {

namespace update = iceberg::update;
using iceberg::Require;

// A column's path follows each of these, and Java refuses one that names no column.
constexpr auto kColumnProperties = std::to_array<std::string_view>(
    {"write.metadata.metrics.column.", "write.parquet.bloom-filter-enabled.column.",
     "write.parquet.stats-enabled.column."});

// Gives each field's name to a name mapping, unless old files use that name for another field.
void ExtendMapping(const Type& type, Json& mapping) {
  for (const Field& field : type.fields) {
    const bool taken = std::ranges::any_of(mapping, [&](const Json& one) {
      return std::ranges::count(FindStrings(one, "names"), field.name) != 0;
    });
    auto own = std::ranges::find_if(
        mapping, [&](const Json& one) { return FindInt32(one, "field-id") == field.id; });
    if (own == mapping.end()) {
      own = mapping.insert(own, Json{{"field-id", field.id}, {"names", Json::array()}});
    }
    if (!taken) (*own)["names"].push_back(field.name);
    if (!field.type.IsNested()) continue;
    if (!(*own)["fields"].is_array()) (*own)["fields"] = Json::array();
    ExtendMapping(field.type, (*own)["fields"]);
  }
}

class Editor {
 public:
  Editor(const iceberg::TableMetadata& table, const std::set<int32_t>& live_specs)
      : table_(table),
        live_specs_(live_specs),
        schema_(table.CurrentSchema()),
        properties_(table.properties),
        format_version_(table.format_version),
        last_id_(table.last_column_id),
        cluster_by_(IcebergLayout(table, schema_).cluster_by) {}

  void operator()(const edit::AddColumn& add) {
    Field field = NewColumn(add.column, last_id_);
    Require(!field.required, "cannot add {} as NOT NULL: the table's rows have no value for it",
            field.name);
    Type& parent = Struct(add.parent);
    CheckFree(parent, field.name, nullptr);
    size_t place = add.first ? 0 : parent.fields.size();
    if (!add.after.empty()) place = &GetColumn(parent, {add.after}) - parent.fields.data() + 1;
    parent.fields.insert(parent.fields.begin() + static_cast<ptrdiff_t>(place), std::move(field));
  }

  void operator()(const edit::RenameColumn& rename) {
    const Field& field = GetColumn(schema_.columns, rename.column);
    Type& parent = ParentOf(rename.column);
    CheckFree(parent, rename.name, &field);
    parent.fields[&field - parent.fields.data()].name = rename.name;
  }

  void operator()(const edit::DropColumn& drop) {
    const Field& field = GetColumn(schema_.columns, drop.column);
    Type& parent = ParentOf(drop.column);
    const std::string_view use = parent.fields.size() == 1 ? "the only one left" : UseOf(field);
    Require(use.empty(), "cannot drop the column {}: it is {}", fmt::join(drop.column, "."), use);
    parent.fields.erase(parent.fields.begin() + (&field - parent.fields.data()));
  }

  void operator()(const edit::SetProperties& set) {
    format_version_ = iceberg::IntegerProperty(set.properties, "format-version", format_version_);
    for (const auto& [key, value] : set.properties) {
      CheckUserProperty(key, value, format_version_);
      if (key != "format-version") properties_[key] = value;
    }
  }

  void operator()(const edit::UnsetProperties& unset) {
    for (const std::string& key : unset.keys) {
      Require(key != "format-version", "a table's format-version cannot be unset");
      properties_.erase(key);
    }
  }

  void operator()(const edit::SetClustering& clustering) {
    properties_.erase(std::string(kClusterByProperty));
    cluster_by_.clear();
    if (clustering.columns.empty()) return;
    for (const ColumnPath& key : clustering.columns) {
      cluster_by_.push_back(GetColumn(schema_.columns, key).id);
    }
    const auto is_void = [](const auto& field) { return field.transform == "void"; };
    Require(std::ranges::all_of(table_.DefaultSpec().fields, is_void),
            "a table cannot be both partitioned and clustered");
    properties_.emplace(kClusterByProperty, ClusterKeysText(schema_.columns, clustering.columns));
  }

  void operator()(const edit::AddConstraint& add) { RefuseConstraint(add.name); }
  void operator()(const edit::DropConstraint& drop) { RefuseConstraint(drop.name); }

  TableUpdates Finish() {
    TableUpdates updates;
    if (format_version_ != table_.format_version) {
      updates.emplace_back(update::UpgradeFormatVersion{format_version_});
    }
    if (schema_ != table_.CurrentSchema()) {
      updates.emplace_back(update::AddSchema{schema_});
      updates.emplace_back(update::SetCurrentSchema{});
      FollowColumns();
    }
    ChangeProperties(table_.properties, properties_, updates);
    return updates;
  }

 private:
  [[noreturn]] static void RefuseConstraint(std::string_view name) {
    throw Error(ErrorCode::kUnsupported, "constraint {}: an Iceberg table has no CHECK constraints",
                name)
        .WithHint("create the table USING DELTA");
  }

  static void CheckFree(const Type& parent, std::string_view name, const Field* self) {
    const Field* holder = FindChild(parent, name);
    Require(holder == nullptr || holder == self, "the table has a column {} already", name);
  }

  Type& Struct(const ColumnPath& path) {
    if (path.empty()) return schema_.columns;
    const Type& type = GetColumn(schema_.columns, path).type;
    Require(type.kind == TypeKind::kStruct, "the column {} is not a struct", fmt::join(path, "."));
    Require(!InMapKey(path), "a map's keys cannot be altered, as in {}", fmt::join(path, "."));
    return const_cast<Type&>(type);
  }

  Type& ParentOf(const ColumnPath& path) { return Struct({path.begin(), path.end() - 1}); }

  bool InMapKey(const ColumnPath& path) const {
    const Type* type = &schema_.columns;
    for (const std::string& name : path) {
      const Field* field = FindChild(*type, name);
      if (type->kind == TypeKind::kMap && field == type->fields.data()) return true;
      type = &field->type;
    }
    return false;
  }

  // Why the field, or one beneath it, must stay. Empty if it need not.
  std::string_view UseOf(const Field& field) const {
    const auto is_in = [&](int32_t id) { return id == field.id || FindField(field.type, id); };
    const auto derives = [&](const auto& from) {
      return std::ranges::any_of(from.fields, [&](auto& one) { return is_in(one.source_id); });
    };
    if (derives(table_.DefaultSpec())) return "used for partitioning";
    for (const iceberg::PartitionSpec& spec : table_.partition_specs) {
      if (live_specs_.contains(spec.spec_id) && derives(spec)) {
        return "used for partitioning by older files, until OPTIMIZE FULL rewrites them";
      }
    }
    for (const iceberg::SortOrder& order : table_.sort_orders) {
      if (order.order_id == table_.default_sort_order_id && derives(order)) return "a sort key";
    }
    if (std::ranges::any_of(schema_.identifier_field_ids, is_in)) return "an identifier field";
    if (std::ranges::any_of(cluster_by_, is_in)) return "a clustering key";
    return {};
  }

  // Brings the properties that name columns in line with the new schema.
  void FollowColumns() {
    const iceberg::ColumnIndex columns(schema_);
    StringMap moved;
    VisitFields(table_.CurrentSchema().columns, [&](const Field& old, const std::string& path) {
      for (const std::string_view prefix : kColumnProperties) {
        const auto entry = properties_.extract(std::string(prefix) + path);
        const auto* column = columns.Find(old.id);
        if (entry && column != nullptr) moved[std::string(prefix) + column->path] = entry.mapped();
      }
    });
    properties_.merge(moved);
    if (const auto text = properties_.find(kIcebergNameMapping); text != properties_.end()) {
      iceberg::CheckProperty(text->first, text->second);
      Json mapping = ParseJson(text->second);
      ExtendMapping(schema_.columns, mapping);
      text->second = ToText(mapping);
    }
  }

  const iceberg::TableMetadata& table_;
  const std::set<int32_t>& live_specs_;
  iceberg::Schema schema_;
  StringMap properties_;
  int format_version_;
  int32_t last_id_;
  std::vector<int32_t> cluster_by_;
};

}  // namespace

TableUpdates AlterationUpdates(const iceberg::TableMetadata& table, std::span<const Edit> edits,
                               const std::set<int32_t>& live_specs) {
  Editor editor(table, live_specs);
  for (const Edit& edit : edits) std::visit(editor, edit);
  return editor.Finish();
}

}  // namespace tarn::table
