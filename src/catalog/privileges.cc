#include "catalog/privileges.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tarn::catalog {
namespace {

using enum Privilege;

// In the order of Privilege.
constexpr auto kNames = std::to_array<std::string_view>({"ALL PRIVILEGES",
                                                         "BROWSE",
                                                         "CREATE CATALOG",
                                                         "CREATE CONNECTION",
                                                         "CREATE EXTERNAL LOCATION",
                                                         "CREATE EXTERNAL TABLE",
                                                         "CREATE EXTERNAL VOLUME",
                                                         "CREATE FOREIGN CATALOG",
                                                         "CREATE FOREIGN SECURABLE",
                                                         "CREATE FUNCTION",
                                                         "CREATE MATERIALIZED VIEW",
                                                         "CREATE SCHEMA",
                                                         "CREATE STORAGE CREDENTIAL",
                                                         "CREATE TABLE",
                                                         "CREATE VOLUME",
                                                         "EXECUTE",
                                                         "EXTERNAL USE SCHEMA",
                                                         "MANAGE",
                                                         "MODIFY",
                                                         "READ FILES",
                                                         "READ VOLUME",
                                                         "REFRESH",
                                                         "SELECT",
                                                         "USE CATALOG",
                                                         "USE CONNECTION",
                                                         "USE SCHEMA",
                                                         "WRITE FILES",
                                                         "WRITE VOLUME"});

constexpr Privileges kOnTable = {kAll, kManage, kSelect, kModify, kRefresh};
constexpr Privileges kOnVolume = {kAll, kManage, kReadVolume, kWriteVolume};
constexpr Privileges kToCreateInSchema = {kCreateSchema, kCreateTable, kCreateFunction,
                                          kCreateMaterializedView, kCreateVolume};
constexpr Privileges kOnSchema =
    kOnTable | kOnVolume | kToCreateInSchema | Privileges{kUseSchema, kExecute, kExternalUseSchema};

}  // namespace

std::string_view NameOf(Privilege privilege) { return kNames.at(static_cast<size_t>(privilege)); }

std::optional<Privilege> FindPrivilege(std::string_view name) {
  std::string spaced = AsciiLower(name);
  std::ranges::replace(spaced, '_', ' ');
  if (spaced == "all") return kAll;
  const auto* const found = std::ranges::find(kNames, spaced, AsciiLower);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Privilege>(found - kNames.begin());
}

std::vector<Privilege> Privileges::Members() const {
  std::vector<Privilege> members;
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (Has(static_cast<Privilege>(i))) members.push_back(static_cast<Privilege>(i));
  }
  return members;
}

Privileges GrantableOn(SecurableType type) {
  switch (type) {
    case SecurableType::kMetastore:
      return {kCreateCatalog, kCreateConnection, kCreateStorageCredential, kCreateExternalLocation};
    case SecurableType::kCatalog:
      return kOnSchema | Privileges{kUseCatalog, kBrowse};
    case SecurableType::kSchema:
      return kOnSchema;
    case SecurableType::kTable:
      return kOnTable;
    case SecurableType::kFunction:
      return {kAll, kManage, kExecute};
    case SecurableType::kVolume:
      return kOnVolume;
    case SecurableType::kConnection:
      return {kAll, kManage, kUseConnection, kCreateForeignCatalog};
    case SecurableType::kStorageCredential:
      return {kAll, kManage, kCreateExternalLocation};
    case SecurableType::kExternalLocation:
      break;
  }
  return {kAll,
          kManage,
          kBrowse,
          kCreateExternalTable,
          kCreateExternalVolume,
          kCreateForeignSecurable,
          kReadFiles,
          kWriteFiles};
}

Privileges AllOn(SecurableType type) {
  return GrantableOn(type) - Privileges{kManage, kExternalUseSchema};
}

Privileges OwnersOn(SecurableType type) {
  if (type == SecurableType::kCatalog) return {kManage, kUseCatalog, kBrowse, kCreateSchema};
  if (type == SecurableType::kSchema) {
    return kToCreateInSchema | Privileges{kManage, kUseSchema};
  }
  return GrantableOn(type);
}

}  // namespace tarn::catalog
