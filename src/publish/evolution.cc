#include "publish/evolution.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/url.h"
#include "delta/partition_value.h"
#include "publish/retention.h"
#include "publish/uniform_switch.h"
#include "publish/warnings.h"

namespace tarn::publish {
namespace {

using iceberg::TableMetadata;

constexpr std::string_view kRowTracking = "delta.enableRowTracking";

struct NamedField {
  const Field* field = nullptr;
  std::string path;
};
using FieldsById = std::unordered_map<int32_t, NamedField>;

FieldsById IndexFields(const Type& columns) {
  FieldsById fields;
  VisitFields(columns, [&](const Field& field, const std::string& path) {
    fields[field.id] = {.field = &field, .path = path};
  });
  return fields;
}

std::string FindVariant(const Type& columns) {
  std::string found;
  VisitFields(columns, [&](const Field& field, const std::string& path) {
    if (found.empty() && field.type.kind == TypeKind::kVariant) found = path;
  });
  return found;
}

// A published table never moves to format 3 unasked, as that shuts readers out.
int ChooseFormat(const View& view, const delta::Definition& definition, const Options& options) {
  const std::string variant = FindVariant(definition.columns);
  // Where a table's own properties are followed, they can ask for format 3 too.
  const bool asks_for_3 = options.on_properties && EnablesIceberg(definition.configuration) &&
                          definition.Enables("delta.enableIcebergCompatV3");
  const int format = options.format_version.value_or(asks_for_3 ? 3 : view.metadata.format_version);
  if (format < 3 && !variant.empty()) {
    throw Error(ErrorCode::kUnsupported, "column {} is a variant, which Iceberg format 2 lacks",
                variant)
        .WithHint(
            "once your readers support it, run tarn sync with --format-version 3, or on a "
            "server ALTER TABLE ... REDO PUBLISHING");
  }
  return format;
}

// Returns why earlier snapshots could not be read beside this layout, or nothing.
std::string FindBreak(const TableMetadata& metadata, const Layout& layout) {
  const FieldsById now = IndexFields(layout.columns);
  std::set<int32_t> partition_sources;
  for (const iceberg::PartitionSpec& spec : metadata.partition_specs) {
    for (const iceberg::PartitionField& field : spec.fields) {
      if (!now.contains(field.source_id))
        return fmt::format("partition column {} is gone", field.name);
      partition_sources.insert(field.source_id);
    }
  }
  for (const auto& schema : metadata.schemas) {
    for (const auto& [id, before] : IndexFields(schema->columns)) {
      const auto found = now.find(id);
      if (found == now.end()) continue;
      const Type& from = before.field->type;
      const Type& to = found->second.field->type;
      const bool fits = from.IsNested()                  ? from.kind == to.kind
                        : partition_sources.contains(id) ? from == to
                                                         : IsSameOrPromotion(from, to);
      if (fits) continue;
      return fmt::format("column {} changed from {} to {}", found->second.path, TypeName(from),
                         TypeName(to));
    }
  }
  return "";
}

std::vector<int32_t> PartitionIds(const Layout& layout) {
  std::vector<int32_t> ids;
  for (const size_t position : layout.definition.partition_columns) {
    ids.push_back(layout.columns.fields[position].id);
  }
  return ids;
}

// True if what was found of the published files may no longer hold.
bool ChangesFiles(const Layout& before, const LayoutPlan& plan, int format) {
  const delta::Definition& old_table = before.definition;
  const delta::Definition& table = plan.layout->definition;
  const bool mapping_stands = old_table.column_mapping == table.column_mapping ||
                              old_table.column_mapping == delta::ColumnMapping::kNone;
  if (!mapping_stands || PartitionIds(before) != PartitionIds(*plan.layout)) return true;
  if (format >= 3 && old_table.Enables(kRowTracking) != table.Enables(kRowTracking)) return true;
  const FieldsById old_fields = IndexFields(before.columns);
  const FieldsById fields = IndexFields(plan.layout->columns);
  return std::ranges::any_of(plan.known_ids, [&](int32_t id) {
    const auto found = old_fields.find(id);
    return found == old_fields.end() || (found->second.field->type.kind == TypeKind::kUnknown &&
                                         fields.at(id).field->type.kind != TypeKind::kUnknown);
  });
}

bool DependsOnTimeZone(const TableMetadata& metadata) {
  const std::vector<Type> types =
      iceberg::PartitionTypes(metadata.DefaultSpec(), metadata.CurrentSchema());
  return std::ranges::count(types, TypeKind::kTimestampTz, &Type::kind) > 0;
}

template <typename MayStayRequired>
void Relax(Type& type, bool parent_required, const MayStayRequired& may_stay_required) {
  for (Field& field : type.fields) {
    if (type.kind == TypeKind::kStruct)
      field.required &= parent_required && may_stay_required(field.id);
    Relax(field.type, field.required, may_stay_required);
  }
}

void MakeCurrent(Type columns, TableMetadata& metadata) {
  int32_t last_id = metadata.current_schema_id;
  for (const auto& schema : metadata.schemas) {
    last_id = std::max(last_id, schema->schema_id);
    if (schema->columns != columns) continue;
    metadata.current_schema_id = schema->schema_id;
    return;
  }
  metadata.current_schema_id = last_id + 1;
  VisitFields(columns, [&](const Field& field, const std::string&) {
    metadata.last_column_id = std::max(metadata.last_column_id, field.id);
  });
  metadata.schemas.emplace_back(
      iceberg::Schema{.schema_id = last_id + 1, .columns = std::move(columns)});
}

// Iceberg cannot add a required column, or make one required.
void SetSchema(Type columns, TableMetadata& metadata) {
  if (!metadata.schemas.empty()) {
    const FieldsById before = IndexFields(metadata.CurrentSchema().columns);
    Relax(columns, true,
          [&](int32_t id) { return before.contains(id) && before.at(id).field->required; });
  }
  MakeCurrent(std::move(columns), metadata);
}

void SetSpec(const Layout& layout, TableMetadata& metadata) {
  std::unordered_map<int32_t, int32_t> field_ids;  // by source
  int32_t last_id = metadata.default_spec_id;
  for (iceberg::PartitionSpec& spec : metadata.partition_specs) {
    last_id = std::max(last_id, spec.spec_id);
    for (iceberg::PartitionField& field : spec.fields) {
      // Java rejects an identity field that has another column's name, even in an old spec.
      field.name = FindField(layout.columns, field.source_id)->name;
      field_ids[field.source_id] = field.field_id;
    }
  }
  std::vector<iceberg::PartitionField> fields;
  for (const int32_t id : PartitionIds(layout)) {
    fields.push_back(
        {.source_id = id,
         .field_id = field_ids.contains(id) ? field_ids[id] : ++metadata.last_partition_id,
         .name = FindField(layout.columns, id)->name,
         .transform = "identity"});
  }
  auto& specs = metadata.partition_specs;
  const auto same = std::ranges::find(specs, fields, &iceberg::PartitionSpec::fields);
  metadata.default_spec_id = same != specs.end() ? same->spec_id : last_id + 1;
  if (same == specs.end()) specs.push_back({.spec_id = last_id + 1, .fields = std::move(fields)});
}

StringMap TableProperties(const delta::Definition& definition,
                          const std::string& chosen_time_zone) {
  // Other engines must not delete Delta's files. And Spark would answer MIN and MAX from bounds,
  // which are safe for pruning but not exact.
  StringMap properties = {{"gc.enabled", "false"}, {"write.metadata.metrics.default", "counts"}};
  for (const auto& [key, value] : definition.configuration) {
    if (key.starts_with("delta.") || key.starts_with("tarn.")) properties[key] = value;
  }
  if (definition.description) properties["comment"] = *definition.description;
  if (!chosen_time_zone.empty()) properties[std::string(kTimeZoneProperty)] = chosen_time_zone;
  return properties;
}

// Java's readers take these names for the metadata columns that they make up.
std::vector<std::string> FindReservedNames(const Type& columns) {
  constexpr auto kReserved =
      std::to_array<std::string_view>({"_file", "_pos", "_deleted", "_spec_id", "_partition",
                                       "_row_id", "_last_updated_sequence_number"});
  std::vector<std::string> names;
  for (const Field& field : columns.fields) {
    if (std::ranges::count(kReserved, field.name) > 0) names.push_back(field.name);
  }
  return names;
}

void SetWarnings(const std::vector<std::string>& omitted, const Options& options, View& view) {
  const auto set = [&](std::string_view topic, bool holds, std::string text) {
    view.warnings.erase(std::string(topic));
    if (holds) view.warnings.emplace(topic, std::move(text));
  };
  set(warning::kVoid, !omitted.empty(),
      fmt::format("left out, as they are void and so always null: columns {}",
                  fmt::join(omitted, ", ")));
  const auto& collated = view.layout->definition.collated_columns;
  set(warning::kCollations, !collated.empty(),
      fmt::format("Iceberg has no collations, so every reader compares by bytes in columns {}",
                  fmt::join(collated, ", ")));
  const std::vector<std::string> reserved = FindReservedNames(view.layout->columns);
  set(warning::kReservedNames, !reserved.empty(),
      fmt::format("Spark throws on columns named as Iceberg's metadata columns are; rename {}",
                  fmt::join(reserved, ", ")));
  set(warning::kDoublePartitions,
      std::ranges::count(view.layout->partition_types, TypeKind::kDouble, &Type::kind) > 0,
      "a partition column is a double, whose values PyIceberg rounds to 32 bits; the other readers "
      "are exact");
  set(warning::kFormat3, view.metadata.format_version >= 3 && !options.format_version,
      "the view is in Iceberg format 3, which readers from before 2025 cannot open");
  const std::string problem = ReadRetention(view.metadata.properties).problem;
  set(warning::kSettings, !problem.empty(), problem);
  const UrlParts table = SplitUrl(options.table);
  const UrlParts output = options.output.empty() ? table : SplitUrl(options.output);
  set(warning::kBuckets, table.scheme != output.scheme || table.authority != output.authority,
      "the data and the metadata are in different buckets: readers need access to both, and "
      "Snowflake cannot read such a table");
}

// True if the published snapshots read their partition values in another zone than this.
bool CorrectsTimeZone(const View& view, std::string_view zone) {
  if (!view.HasSnapshot() || !DependsOnTimeZone(view.metadata)) return false;
  const auto before = Lookup(view.metadata.properties, kTimeZoneProperty);
  return before ? before != zone : zone != "UTC" && view.warnings.contains(warning::kTimeZone);
}

// Sets the view's layout, first starting a new history if it has to.
Evolution SetLayout(View& view, delta::Definition definition, int format, std::string_view zone) {
  LayoutPlan plan = PlanLayout(definition, view.names);
  std::string reason = plan.layout
                           ? FindBreak(view.metadata, *plan.layout)
                           : fmt::format("column {} has a new field id", plan.conflicting_column);
  if (view.HasSnapshot() && format < view.metadata.format_version)
    reason = "the format version was lowered";
  if (CorrectsTimeZone(view, zone))
    reason = fmt::format("the partitions' time zone is now {}", zone);
  Evolution evolution;
  if (!reason.empty()) {
    evolution = {.continuity = Continuity::kNewHistory, .reason = std::move(reason)};
    StartNewHistory(view);
    plan = PlanLayout(std::move(definition), view.names);
    if (!plan.layout) {
      throw Error(ErrorCode::kUnsupported, "column {} shares its field id", plan.conflicting_column)
          .WithHint("rewrite the table, so that Delta numbers its columns afresh");
    }
  } else if (view.HasSnapshot() &&
             (format != view.metadata.format_version || ChangesFiles(*view.layout, plan, format))) {
    evolution.continuity = Continuity::kRecheck;
  }
  view.layout = std::move(plan.layout);
  return evolution;
}

}  // namespace

int FirstFormat(const delta::Definition& definition) {
  const bool has_variant = !FindVariant(definition.columns).empty();
  return has_variant || definition.Enables("delta.enableIcebergCompatV3") ? 3 : 2;
}

Evolution Evolve(View& view, delta::Definition definition, const Options& options) {
  const int format = ChooseFormat(view, definition, options);
  if (!options.partition_time_zone.empty()) view.chosen_time_zone = options.partition_time_zone;
  StringMap properties = TableProperties(definition, view.chosen_time_zone);
  const std::string zone(Lookup(properties, kTimeZoneProperty).value_or("UTC"));
  delta::CheckTimeZone(zone);
  Evolution evolution = SetLayout(view, std::move(definition), format, zone);
  TableMetadata& metadata = view.metadata;
  if (metadata.table_uuid.empty()) metadata.table_uuid = RandomUuid();
  metadata.format_version = format;
  metadata.location = options.table;
  metadata.sort_orders = {iceberg::SortOrder()};

  std::vector<std::string> omitted;
  SetSchema(IcebergColumns(*view.layout, format, omitted), metadata);
  SetSpec(*view.layout, metadata);
  metadata.properties = std::move(properties);
  if (metadata.properties.contains(kTimeZoneProperty))
    view.warnings.erase(std::string(warning::kTimeZone));
  SetWarnings(omitted, options, view);
  return evolution;
}

bool OptionsDiffer(const View& view, const Options& options) {
  const int format = view.metadata.format_version;
  const std::string& zone = options.partition_time_zone;
  return options.format_version.value_or(format) != format ||
         (!zone.empty() && zone != view.chosen_time_zone);
}

void StartNewHistory(View& view) {
  TableMetadata& metadata = view.metadata;
  metadata.snapshots.clear();
  metadata.snapshot_log.clear();
  metadata.refs.clear();
  metadata.schemas.clear();
  metadata.partition_specs.clear();
  view.warnings.clear();
  view.sources.clear();
  view.names = {};
  view.layout = nullptr;
  view.manifests.clear();
}

void RelaxColumns(const std::set<int32_t>& ids, TableMetadata& metadata) {
  if (ids.empty()) return;
  Type columns = metadata.CurrentSchema().columns;
  Relax(columns, true, [&](int32_t id) { return !ids.contains(id); });
  MakeCurrent(std::move(columns), metadata);
}

}  // namespace tarn::publish
