#include "delta/definition.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/json.h"
#include "delta/closed_log.h"
#include "delta/schema_json.h"

namespace tarn::delta {
namespace {

constexpr int kMaxReaderVersion = 3;

constexpr auto kReaderFeatures = std::to_array<std::string_view>(
    {"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview",
     "v2Checkpoint", "vacuumProtocolCheck", "variantShredding", "variantShredding-preview",
     "variantType", "variantType-preview", kClosedFeature});

void CheckReaderFeature(std::string_view feature) {
  if (std::ranges::find(kReaderFeatures, feature) != kReaderFeatures.end()) return;
  if (feature.starts_with("catalogManaged") || feature.starts_with("catalogOwned")) {
    throw Error(ErrorCode::kUnsupported,
                "the table has the feature {}, so only its catalog knows its latest commits",
                feature)
        .WithHint("read it through that catalog, or publish a copy that no catalog manages");
  }
  throw Error(ErrorCode::kUnsupported,
              "the table needs the reader feature {}, which Tarn does not know", feature)
      .WithHint(fmt::format("upgrade Tarn, or run ALTER TABLE ... DROP FEATURE '{}'", feature));
}

// Returns whether the protocol supports column mapping, without which its property means nothing.
bool CheckProtocol(const Json& protocol) {
  const int64_t version = GetInt64(protocol, "minReaderVersion");
  if (version < 1 || version > kMaxReaderVersion) {
    throw Error(ErrorCode::kUnsupported,
                "the table needs Delta reader version {}, and Tarn reads 1 to {}", version,
                kMaxReaderVersion)
        .WithHint("upgrade Tarn");
  }
  const std::vector<std::string> features = FindStrings(protocol, "readerFeatures");
  std::ranges::for_each(features, CheckReaderFeature);
  return version == 2 || std::ranges::count(features, "columnMapping") > 0;
}

ColumnMapping ParseColumnMapping(const StringMap& configuration) {
  const std::string mode =
      AsciiLower(Lookup(configuration, "delta.columnMapping.mode").value_or("none"));
  if (mode == "none") return ColumnMapping::kNone;
  if (mode == "name") return ColumnMapping::kName;
  if (mode == "id") return ColumnMapping::kId;
  throw Error(ErrorCode::kUnsupported, "the column mapping mode '{}' is unknown", mode)
      .WithHint("upgrade Tarn");
}

size_t FindPartitionColumn(const Type& columns, const std::string& name) {
  const auto found = std::ranges::find(columns.fields, AsciiLower(name),
                                       [](const Field& field) { return AsciiLower(field.name); });
  if (found == columns.fields.end()) {
    throw Error(ErrorCode::kInvalidArgument, "partition column {} is not in the schema", name);
  }
  if (found->type.IsNested() || FirstFormatVersion(found->type.kind) > 2) {
    throw Error(ErrorCode::kUnsupported, "partition column {} has type {}", name,
                TypeName(found->type))
        .WithHint("rewrite the table with other partition columns");
  }
  return found - columns.fields.begin();
}

void ParseMetadata(const Json& metadata, bool supports_mapping, Definition& definition) {
  const Json* format = FindMember(metadata, "format");
  const std::string provider =
      format ? FindString(*format, "provider").value_or("parquet") : "parquet";
  if (AsciiLower(provider) != "parquet") {
    throw Error(ErrorCode::kUnsupported, "the table's files are {}, not Parquet", provider)
        .WithHint("rewrite the table with Parquet files");
  }
  definition.table_id = GetString(metadata, "id");
  definition.description = FindString(metadata, "description");
  definition.configuration = FindStringMap(metadata, "configuration");
  if (supports_mapping) definition.column_mapping = ParseColumnMapping(definition.configuration);
  ParseSchema(GetString(metadata, "schemaString"), definition);
  for (const std::string& name : FindStrings(metadata, "partitionColumns")) {
    const size_t position = FindPartitionColumn(definition.columns, name);
    if (definition.IsPartitionColumn(position)) {
      throw Error(ErrorCode::kInvalidArgument, "partition column {} is listed twice", name);
    }
    definition.partition_columns.push_back(position);
  }
}

}  // namespace

bool Definition::Enables(std::string_view property) const {
  return AsciiLower(Lookup(configuration, property).value_or("")) == "true";
}

bool Definition::IsPartitionColumn(size_t position) const {
  return std::ranges::count(partition_columns, position) > 0;
}

Definition ParseDefinition(TableActions actions) {
  constexpr const char* kCure = "restore the files of _delta_log from a backup";
  if (!actions.Complete()) {
    throw Error(ErrorCode::kCorrupt, "the log has no {} action",
                actions.protocol.empty() ? "protocol" : "metaData")
        .WithHint(kCure);
  }
  Definition definition{.actions = std::move(actions)};
  try {
    const bool supports_mapping = CheckProtocol(ParseJson(definition.actions.protocol));
    ParseMetadata(ParseJson(definition.actions.metadata), supports_mapping, definition);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    throw Error(ErrorCode::kCorrupt, "the log's protocol or metaData action is damaged: {}",
                error.message())
        .WithHint(kCure);
  }
  return definition;
}

bool CanWiden(const Type& from, const Type& to) {
  if (IsSameOrPromotion(from, to)) return true;
  const int whole_digits = to.kind == TypeKind::kDecimal ? to.precision - to.scale : -1;
  switch (from.kind) {
    case TypeKind::kInt:
      return to.kind == TypeKind::kDouble || whole_digits >= 10;
    case TypeKind::kLong:
      return whole_digits >= 20;
    case TypeKind::kDecimal:
      return to.scale >= from.scale && whole_digits >= from.precision - from.scale;
    case TypeKind::kDate:
      return to.kind == TypeKind::kTimestamp;
    default:
      return false;
  }
}

}  // namespace tarn::delta
