// Streaming tables and materialized views are managed tables that only their refresh may write.
// Their settings in the catalog say so.
#pragma once
#include <string>
#include <string_view>

#include "base/text.h"
#include "catalog/grants.h"

namespace tarn::catalog {

// Its value is one of the two kinds below, which are as SQL spells them.
inline constexpr std::string_view kRefreshedSetting = "refreshed";
inline constexpr std::string_view kStreamingTable = "STREAMING TABLE";
inline constexpr std::string_view kMaterializedView = "MATERIALIZED VIEW";

// One of those two, or empty for any other table.
inline std::string RefreshedKind(const StringMap& settings) {
  return std::string(Lookup(settings, kRefreshedSetting).value_or(""));
}

inline std::string RefreshedKind(const Grants& grants, const RelationName& name) {
  return grants.FindSetting(Securable::Of(name), kRefreshedSetting).value_or("");
}

// A table's type, as DESCRIBE, information_schema and Unity Catalog's API spell it.
inline std::string TableType(const StringMap& settings, bool managed) {
  const std::string kind = RefreshedKind(settings);
  if (kind.empty()) return managed ? "MANAGED" : "EXTERNAL";
  return kind == kStreamingTable ? "STREAMING_TABLE" : "MATERIALIZED_VIEW";
}

}  // namespace tarn::catalog
