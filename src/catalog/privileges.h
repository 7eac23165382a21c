// Unity Catalog's privileges, and which of them mean something on what.
#pragma once
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "catalog/securable.h"

namespace tarn::catalog {

// The metastore keeps their names, so their order is free.
enum class Privilege : uint8_t {
  kAll,
  kBrowse,
  kCreateCatalog,
  kCreateConnection,
  kCreateExternalLocation,
  kCreateExternalTable,
  kCreateExternalVolume,
  kCreateForeignCatalog,
  kCreateForeignSecurable,
  kCreateFunction,
  kCreateMaterializedView,
  kCreateSchema,
  kCreateStorageCredential,
  kCreateTable,
  kCreateVolume,
  kExecute,
  kExternalUseSchema,
  kManage,
  kModify,
  kReadFiles,
  kReadVolume,
  kRefresh,
  kSelect,
  kUseCatalog,
  kUseConnection,
  kUseSchema,
  kWriteFiles,
  kWriteVolume,
};

// As SQL spells it, such as "USE SCHEMA".
std::string_view NameOf(Privilege privilege);
// Takes any letter case, and underscores for spaces.
std::optional<Privilege> FindPrivilege(std::string_view name);

class Privileges {
 public:
  constexpr Privileges() = default;
  constexpr Privileges(std::initializer_list<Privilege> members) {
    for (const Privilege member : members) bits_ |= uint64_t{1} << static_cast<unsigned>(member);
  }

  constexpr bool Empty() const { return bits_ == 0; }
  constexpr bool Has(Privilege privilege) const { return !(*this & Privileges{privilege}).Empty(); }
  std::vector<Privilege> Members() const;

  constexpr Privileges operator|(Privileges other) const { return Of(bits_ | other.bits_); }
  constexpr Privileges operator&(Privileges other) const { return Of(bits_ & other.bits_); }
  constexpr Privileges operator-(Privileges other) const { return Of(bits_ & ~other.bits_); }

 private:
  static constexpr Privileges Of(uint64_t bits) {
    Privileges privileges;
    privileges.bits_ = bits;
    return privileges;
  }

  uint64_t bits_ = 0;
};

// Those that may be granted on this type, for it or for what it holds.
Privileges GrantableOn(SecurableType type);
// What ALL PRIVILEGES stands for there.
Privileges AllOn(SecurableType type);
// What an owner holds. None of it reaches the object's children.
Privileges OwnersOn(SecurableType type);

}  // namespace tarn::catalog
