// An Iceberg view's metadata.json, as plain values.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/table_metadata.h"

namespace tarn::iceberg {

// Only one of type "sql" has a text and a dialect.
struct ViewRepresentation {
  std::string type = "sql";
  std::string sql;
  std::string dialect;
  std::string other_json;

  bool operator==(const ViewRepresentation&) const = default;
};

struct ViewVersion {
  int32_t version_id = 0;
  int64_t timestamp_ms = 0;
  int32_t schema_id = 0;
  StringMap summary;
  std::vector<ViewRepresentation> representations;
  std::optional<std::string> default_catalog;
  std::vector<std::string> default_namespace;
  std::string other_json;

  bool operator==(const ViewVersion&) const = default;
};

struct ViewLogEntry {
  int64_t timestamp_ms = 0;
  int32_t version_id = 0;
};

inline constexpr int kViewFormatVersion = 1;

struct ViewMetadata {
  std::string view_uuid;
  std::string location;
  std::vector<Frozen<Schema>> schemas;
  int32_t current_version_id = 0;
  std::vector<ViewVersion> versions;
  std::vector<ViewLogEntry> version_log;
  StringMap properties;
  std::string other_json;

  // These throw kCorrupt if there is none.
  const ViewVersion& CurrentVersion() const;
  const Schema& CurrentSchema() const;
};

std::string ToJsonText(const ViewMetadata& metadata);

// Throws kInvalidArgument, naming the member at fault.
ViewMetadata ParseViewMetadata(std::string_view json);

}  // namespace tarn::iceberg
