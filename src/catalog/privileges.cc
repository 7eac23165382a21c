#include "catalog/privileges.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tarn::catalog {
namespace {

using enum Privilege;

// In the order of Privilege.
constexpr auto kNames = std::to_array<std::string_view>(
    {"ALL PRIVILEGES", "BROWSE", "CREATE CATALOG", "CREATE EXTERNAL LOCATION",
     "CREATE EXTERNAL TABLE", "CREATE FUNCTION", "CREATE SCHEMA", "CREATE STORAGE CREDENTIAL",
     "CREATE TABLE", "EXECUTE", "EXTERNAL USE SCHEMA", "MANAGE", "MODIFY", "READ FILES", "SELECT",
     "USE CATALOG", "USE SCHEMA", "WRITE FILES"});

constexpr Privileges kOnTable = {kAll, kManage, kSelect, kModify};
constexpr Privileges kOnSchema =
    kOnTable | Privileges{kUseSchema,      kCreateSchema, kCreateTable,
                          kCreateFunction, kExecute,      kExternalUseSchema};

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
      return {kCreateCatalog, kCreateStorageCredential, kCreateExternalLocation};
    case SecurableType::kCatalog:
      return kOnSchema | Privileges{kUseCatalog, kBrowse};
    case SecurableType::kSchema:
      return kOnSchema;
    case SecurableType::kTable:
      return kOnTable;
    case SecurableType::kFunction:
      return {kAll, kManage, kExecute};
    case SecurableType::kStorageCredential:
      return {kAll, kManage, kCreateExternalLocation};
    case SecurableType::kExternalLocation:
      break;
  }
  return {kAll, kManage, kBrowse, kCreateExternalTable, kReadFiles, kWriteFiles};
}

Privileges AllOn(SecurableType type) {
  return GrantableOn(type) - Privileges{kManage, kExternalUseSchema};
}

Privileges OwnersOn(SecurableType type) {
  if (type == SecurableType::kCatalog) return {kManage, kUseCatalog, kBrowse, kCreateSchema};
  if (type == SecurableType::kSchema) {
    return {kManage, kUseSchema, kCreateSchema, kCreateTable, kCreateFunction};
  }
  return GrantableOn(type);
}

}  // namespace tarn::catalog
