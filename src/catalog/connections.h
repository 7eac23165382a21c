// Connections: the other catalogs that the server may call, and its credentials for them. Each is
// kept, sealed, in its entry of Grants.
#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "catalog/caller.h"

namespace tarn::catalog {

class Catalog;

inline constexpr std::string_view kConnectionType = "ICEBERG_REST";
// Every connection has this setting: its options, sealed, in hexadecimal.
inline constexpr std::string_view kConnectionSetting = "connection";

// A connection as it may be shown.
struct ConnectionInfo {
  std::string name;
  StringMap options;  // a secret one has "(secret)" for its value
};

// These authorise nothing.
std::optional<ConnectionInfo> FindConnection(Catalog& catalog, const std::string& name);
std::vector<ConnectionInfo> ListConnections(Catalog& catalog);
// The options that a kConnectionSetting holds, secrets included.
StringMap UnsealConnection(const Catalog& catalog, std::string_view setting);

// These authorise themselves, block, and call no other server.
void CreateConnection(Catalog& catalog, Caller& caller, const std::string& name,
                      std::string_view type, const StringMap& options, std::string_view comment);
// Replaces them all, so that nobody can send a secret which they do not know to another host.
void SetConnectionOptions(Catalog& catalog, Caller& caller, const std::string& name,
                          const StringMap& options);
void RenameConnection(Catalog& catalog, Caller& caller, const std::string& name,
                      const std::string& to);
// Throws kConflict while a foreign catalog uses it.
void DropConnection(Catalog& catalog, Caller& caller, const std::string& name);

}  // namespace tarn::catalog
