// The things that have an owner and take grants.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/names.h"

namespace tarn::catalog {

enum class SecurableType : uint8_t {
  kMetastore,
  kCatalog,
  kSchema,
  kTable,  // or a view
  kFunction,
  kVolume,
  kStorageCredential,
  kExternalLocation,
  kConnection,
};

// As SQL spells it, such as "EXTERNAL LOCATION".
std::string_view KeywordOf(SecurableType type);

// A name as SQL takes it: in backticks, unless it is a plain word.
std::string QuoteName(std::string_view name);

// Known by its name alone, since a mounted table has nothing else.
struct Securable {
  SecurableType type = SecurableType::kMetastore;
  std::vector<std::string> path;  // such as a table's catalog, schema levels and name
  bool is_view = false;           // only for wording

  static Securable Metastore() { return {}; }
  // With no levels, the catalog.
  static Securable Of(const NamespaceName& name);
  // With no name, its schema or catalog.
  static Securable Of(const RelationName& name, Kind kind = Kind::kTable);
  // The reverse of Key, for one that is in a catalog. Its name is folded.
  static Securable OfKey(std::string_view key);
  static Securable Function(const RelationName& name);
  static Securable Volume(const RelationName& name);
  static Securable Connection(std::string name);
  static Securable StorageCredential(std::string name);
  static Securable ExternalLocation(std::string name);

  bool IsInCatalog() const {
    return type >= SecurableType::kCatalog && type <= SecurableType::kVolume;
  }
  bool IsInSchema() const {
    return type >= SecurableType::kTable && type <= SecurableType::kVolume;
  }
  // For one that is in a catalog: its catalog and schema levels, and its name if it is in a schema.
  RelationName Name() const;
  // For a schema, or what is in one.
  Securable Parent() const;

  // The same in any letter case. A parent's key is a prefix of its children's.
  std::string Key() const;
  std::string FullName() const;  // such as prod.gold.`big orders`
  std::string Text() const;      // such as TABLE prod.gold.orders
};

}  // namespace tarn::catalog
