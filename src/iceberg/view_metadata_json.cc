// The whole of a view's metadata.json.
#include "base/error.h"
#include "base/json.h"
#include "iceberg/json_codec.h"

namespace tarn::iceberg {
namespace {

ViewRepresentation ParseRepresentation(const Json& json) {
  const std::string& type = GetString(json, "type");
  if (AsciiLower(type) != "sql") return {.type = type, .other_json = OtherMembers(json, {"type"})};
  return {.sql = GetString(json, "sql"),
          .dialect = GetString(json, "dialect"),
          .other_json = OtherMembers(json, {"type", "sql", "dialect"})};
}

void WriteVersion(const ViewVersion& version, JsonWriter& out) {
  out.BeginObject().Member("version-id", version.version_id);
  out.Member("timestamp-ms", version.timestamp_ms).Member("schema-id", version.schema_id);
  out.Member("summary", version.summary).Member("default-catalog", version.default_catalog);
  out.Key("default-namespace").Array(version.default_namespace);
  out.Key("representations").BeginArray();
  for (const ViewRepresentation& representation : version.representations) {
    out.BeginObject().Member("type", representation.type);
    if (representation.type == "sql") {
      out.Member("sql", representation.sql).Member("dialect", representation.dialect);
    }
    out.MembersOf(representation.other_json).EndObject();
  }
  out.EndArray().MembersOf(version.other_json).EndObject();
}

}  // namespace

ViewVersion ParseViewVersion(const Json& json) {
  ViewVersion version{
      .version_id = GetInt32(json, "version-id"),
      .timestamp_ms = GetInt64(json, "timestamp-ms"),
      .schema_id = GetInt32(json, "schema-id"),
      .summary = FindStringMap(json, "summary"),
      .default_catalog = FindString(json, "default-catalog"),
      .default_namespace = FindStrings(json, "default-namespace"),
      .other_json = OtherMembers(json, {"version-id", "timestamp-ms", "schema-id", "summary",
                                        "representations", "default-catalog", "default-namespace"}),
  };
  for (const Json& representation : GetArray(json, "representations")) {
    version.representations.push_back(ParseRepresentation(representation));
  }
  return version;
}

void Write(const ViewMetadata& metadata, JsonWriter& out) {
  out.BeginObject().Member("view-uuid", metadata.view_uuid);
  out.Member("format-version", kViewFormatVersion).Member("location", metadata.location);
  out.Member("properties", metadata.properties).Key("schemas").BeginArray();
  for (const auto& schema : metadata.schemas) out.Raw(schema.json());
  out.EndArray().Member("current-version-id", metadata.current_version_id);
  out.Key("versions").BeginArray();
  for (const ViewVersion& version : metadata.versions) WriteVersion(version, out);
  out.EndArray().Key("version-log").BeginArray();
  for (const ViewLogEntry& entry : metadata.version_log) {
    out.BeginObject().Member("timestamp-ms", entry.timestamp_ms);
    out.Member("version-id", entry.version_id).EndObject();
  }
  out.EndArray().MembersOf(metadata.other_json).EndObject();
}

std::string ToJsonText(const ViewMetadata& metadata) {
  JsonWriter out;
  Write(metadata, out);
  return out.Take();
}

ViewMetadata ParseViewMetadata(std::string_view json) {
  const Json root = ParseJson(json);
  ViewMetadata metadata{
      .view_uuid = GetString(root, "view-uuid"),
      .location = GetString(root, "location"),
      .current_version_id = GetInt32(root, "current-version-id"),
      .properties = FindStringMap(root, "properties"),
      .other_json =
          OtherMembers(root, {"view-uuid", "format-version", "location", "properties", "schemas",
                              "current-version-id", "versions", "version-log"}),
  };
  if (const int format = GetInt32(root, "format-version"); format != kViewFormatVersion) {
    throw Error(ErrorCode::kInvalidArgument, "'format-version' is {}, but views have only {}",
                format, kViewFormatVersion);
  }
  for (const Json& schema : GetArray(root, "schemas")) {
    metadata.schemas.emplace_back(ParseSchema(schema));
  }
  for (const Json& version : GetArray(root, "versions")) {
    metadata.versions.push_back(ParseViewVersion(version));
  }
  for (const Json& entry : GetArray(root, "version-log")) {
    metadata.version_log.push_back({.timestamp_ms = GetInt64(entry, "timestamp-ms"),
                                    .version_id = GetInt32(entry, "version-id")});
  }
  return metadata;
}

}  // namespace tarn::iceberg
