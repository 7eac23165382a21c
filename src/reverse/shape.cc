#include "reverse/shape.h"

#include <fmt/ranges.h>

#include "delta/closed_log.h"
#include "delta/schema_editor.h"

namespace tarn::reverse {
namespace {

using delta::ColumnMapping;

// No writer knows it, so all of them refuse the table, and so does their VACUUM.
constexpr std::string_view kReadOnlyFeature = "tarnReadOnly";
// It changes nothing here, but delta-rs, Polars and DuckDB refuse it and Spark does not.
constexpr std::string_view kSparkOnlyFeature = "variantShredding";

std::string SchemaText(const Mapping& mapping) {
  delta::SchemaEditor schema;
  for (const Field& column : mapping.columns.fields) schema.Add({}, column, {}, false, "");
  if (mapping.mode == ColumnMapping::kNone) return schema.ToText();
  schema.Visit([&](Json& json, const delta::ColumnPath& path) {
    const Field& field = *delta::FollowPath(mapping.columns, path, &Field::name).back();
    json["metadata"]["delta.columnMapping.id"] = field.id;
    json["metadata"]["delta.columnMapping.physicalName"] = field.physical_name;
  });
  return schema.ToText();
}

std::string ProtocolText(const Mapping& mapping, bool has_vectors) {
  delta::FeatureSet features;
  if (has_vectors) features.emplace("deletionVectors");
  if (mapping.mode != ColumnMapping::kNone) features.emplace("columnMapping");
  if (mapping.misleads) features.insert({"variantType", std::string(kSparkOnlyFeature)});
  VisitFields(mapping.columns, [&](const Field& field, const std::string&) {
    if (field.type.kind == TypeKind::kTimestamp) features.emplace("timestampNtz");
    if (field.type.kind == TypeKind::kVariant) features.emplace("variantType");
  });
  // Never reader version 2, under which delta-rs gives PyArrow mapped columns as NULL.
  const int reader_version = features.empty() ? 1 : delta::Protocol::kListingReader;
  features.emplace("invariants");  // NOT NULL
  Json json = ParseJson(delta::ToJson({reader_version, delta::Protocol::kListingWriter, features}));
  json["writerFeatures"].push_back(kReadOnlyFeature);
  return ToText(json);
}

}  // namespace

StringMap LogProperties(const iceberg::TableMetadata& table) {
  // A checkpoint costs as much as the table holds, so they are further apart than Delta's usual.
  StringMap properties = {{"delta.checkpointInterval", "100"},
                          {"delta.logRetentionDuration", "interval 7 days"}};
  const auto interval = Lookup(table.properties, "delta.checkpointInterval");
  if (const int64_t count = ParseInteger<int32_t>(interval.value_or("")).value_or(0); count > 0) {
    properties["delta.checkpointInterval"] = std::to_string(count);
  }
  return properties;
}

delta::ShapePtr OpenShape(const iceberg::TableMetadata& table, const Mapping& mapping,
                          bool has_vectors) {
  Json metadata = {{"id", table.table_uuid},
                   {"format", {{"provider", "parquet"}, {"options", Json::object()}}},
                   {"schemaString", SchemaText(mapping)},
                   {"partitionColumns", Json::array()},
                   {"configuration", LogProperties(table)}};
  if (const auto comment = Lookup(table.properties, "comment")) metadata["description"] = *comment;
  if (mapping.mode != ColumnMapping::kNone) {
    Json& configuration = metadata["configuration"];
    configuration["delta.columnMapping.mode"] = mapping.mode == ColumnMapping::kId ? "id" : "name";
    configuration["delta.columnMapping.maxColumnId"] = std::to_string(table.last_column_id);
  }
  return delta::ParseShape({ProtocolText(mapping, has_vectors), ToText(metadata)}, "");
}

delta::ShapePtr ClosedShape(const delta::Shape& shape, std::string_view cause) {
  Json protocol = ParseJson(shape.definition.actions.protocol);
  protocol["minReaderVersion"] = delta::Protocol::kListingReader;
  protocol["minWriterVersion"] = delta::Protocol::kListingWriter;
  for (const char* list : {"readerFeatures", "writerFeatures"}) {
    if (!WhyClosed(shape)) protocol[list].push_back(delta::kClosedFeature);
  }
  Json metadata = ParseJson(shape.definition.actions.metadata);
  metadata["configuration"][delta::kClosedProperty] = cause;
  return delta::ParseShape({ToText(protocol), ToText(metadata)}, "");
}

std::optional<std::string_view> WhyClosed(const delta::Shape& shape) {
  if (!shape.protocol.Has(delta::kClosedFeature)) return std::nullopt;
  return Lookup(shape.definition.configuration, delta::kClosedProperty).value_or("");
}

std::string ReadersOf(const delta::Shape& shape) {
  if (WhyClosed(shape)) return "none";
  if (shape.protocol.Has(kSparkOnlyFeature)) {
    return "Spark, but not delta-rs, Polars or DuckDB, until the files that hold columns under "
           "older names are rewritten";
  }
  const std::vector<std::string> features =
      FindStrings(ParseJson(shape.definition.actions.protocol), "readerFeatures");
  return features.empty() ? "all" : fmt::format("those that have {}", fmt::join(features, ", "));
}

bool IsOwnLog(const delta::Shape& shape) { return shape.protocol.Has(kReadOnlyFeature); }

}  // namespace tarn::reverse
