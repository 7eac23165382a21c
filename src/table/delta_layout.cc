// A Delta table's shape in the terms that both formats share.
#include <algorithm>

#include "delta/properties.h"
#include "table/delta_snapshot.h"

namespace tarn::table {
namespace {

// Iceberg's reserved ids, which IcebergCompatV3 requires.
constexpr int32_t kRowIdFieldId = 2147483540;
constexpr int32_t kLastUpdatedFieldId = 2147483539;

// Numbers the fields without an id that are members of structs, or those that are not.
void FillIds(Type& parent, bool of_structs, int32_t& last_id) {
  for (Field& field : parent.fields) {
    if (field.id == 0 && (parent.kind == TypeKind::kStruct) == of_structs) field.id = ++last_id;
    FillIds(field.type, of_structs, last_id);
  }
}

void SetColumns(const delta::Shape& shape, Layout& layout) {
  const delta::Definition& definition = shape.definition;
  layout.columns = definition.columns;
  int32_t last_id = 0;
  bool all_have_ids = true;
  VisitFields(layout.columns, [&](const Field& field, const std::string&) {
    last_id = std::max(last_id, field.id);
    all_have_ids = all_have_ids && field.id != 0;
  });
  FillIds(layout.columns, true, last_id);
  FillIds(layout.columns, false, last_id);
  layout.match = definition.column_mapping == delta::ColumnMapping::kId
                     ? ColumnMatch::kById
                     : ColumnMatch::kByPhysicalName;
  layout.writes_field_ids = definition.column_mapping != delta::ColumnMapping::kNone;
  layout.writes_element_ids = layout.writes_field_ids && all_have_ids;
}

void SetRules(const delta::Definition& definition, Layout& layout) {
  size_t place = 0;
  VisitFields(layout.columns, [&](const Field& field, const std::string& path) {
    const auto found = definition.column_rules.find(place++);
    if (found == definition.column_rules.end()) return;
    const delta::ColumnRules& rules = found->second;
    layout.column_rules[field.id] = {.narrow_type = rules.narrow_type,
                                     .generated_as = rules.generated_as,
                                     .default_value = rules.default_value};
    if (!rules.invariant.empty())
      layout.constraints["invariant of " + path] = delta::InvariantCondition(rules);
  });
  for (const auto& [key, condition] : definition.configuration) {
    if (AsciiLower(key).starts_with(delta::kConstraintPrefix))
      layout.constraints[key.substr(delta::kConstraintPrefix.size())] = condition;
  }
}

void SetArrangement(const delta::Shape& shape, Layout& layout) {
  std::vector<iceberg::PartitionField>& fields = layout.specs.emplace_back().fields;
  int32_t field_id = iceberg::kFirstPartitionFieldId;
  for (const size_t position : shape.definition.partition_columns) {
    const Field& column = layout.columns.fields[position];
    fields.push_back({.source_id = column.id,
                      .field_id = field_id++,
                      .name = column.name,
                      .transform = "identity"});
  }
  for (const delta::ColumnPath& path : shape.clustering) {
    const auto found = delta::FollowPath(layout.columns, path, &Field::physical_name);
    if (!found.empty()) layout.cluster_by.push_back(found.back()->id);
  }
  layout.writes_partition_columns =
      shape.IcebergCompatVersion() > 0 || shape.protocol.Has("materializePartitionColumns") ||
      shape.definition.Enables("delta.writePartitionColumnsToParquet");
}

// With the protocol among them, as Spark shows it.
StringMap Properties(const delta::Shape& shape) {
  StringMap properties = shape.definition.configuration;
  const delta::Protocol& protocol = shape.protocol;
  properties[std::string(delta::kReaderVersionProperty)] = std::to_string(protocol.reader_version);
  properties[std::string(delta::kWriterVersionProperty)] = std::to_string(protocol.writer_version);
  if (protocol.writer_version < delta::Protocol::kListingWriter) return properties;
  for (const std::string& feature : protocol.features)
    properties[std::string(delta::kFeaturePrefix) + feature] = "supported";
  return properties;
}

std::optional<RowLineage> Lineage(const delta::Shape& shape) {
  const auto row_id = Lookup(shape.definition.configuration, delta::kRowIdColumnProperty);
  const auto version = Lookup(shape.definition.configuration, delta::kRowVersionColumnProperty);
  if (!shape.TracksRows() || !row_id || !version) return std::nullopt;
  const auto column = [](int32_t id, std::string_view name) {
    return Field{.id = id,
                 .name = std::string(name),
                 .type = {.kind = TypeKind::kLong},
                 .physical_name = std::string(name)};
  };
  return RowLineage{.row_id = column(kRowIdFieldId, *row_id),
                    .last_updated = column(kLastUpdatedFieldId, *version)};
}

}  // namespace

Layout DeltaLayout(const std::string& location, const delta::Shape& shape) {
  Layout layout{
      .format = Format::kDelta,
      .location = location,
      .data_folder = location,
      .properties = Properties(shape),
      .comment = shape.definition.description.value_or(""),
      .row_deletes = shape.MarksDeletedRows() ? RowDeletes::kMarkRows : RowDeletes::kRewriteFile,
      .change_data_feed = shape.HasChangeDataFeed(),
      .row_lineage = Lineage(shape)};
  SetColumns(shape, layout);
  SetRules(shape.definition, layout);
  SetArrangement(shape, layout);
  return layout;
}

}  // namespace tarn::table
