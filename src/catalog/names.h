// The names of namespaces, tables and views. They match in any letter case, since Snowflake writes
// upper case and Trino asks in lower case, and they keep the spelling that they were created with.
#pragma once
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "metastore/queries.h"

namespace tarn::catalog {

using metastore::Kind;

// Tarn makes up the tables in these.
inline constexpr std::string_view kSystemCatalog = "system";
inline constexpr std::string_view kInformationSchema = "information_schema";

inline constexpr size_t kMaxNameBytes = 255;
inline constexpr size_t kMaxNamespaceLevels = 8;

// The form in which names are compared.
std::string FoldName(std::string_view name);
// Throws kInvalidArgument unless it can be a name, or one part of a dotted one.
void CheckName(std::string_view part);

struct NamespaceName {
  std::string catalog;              // folded
  std::vector<std::string> levels;  // none for the catalog itself

  std::string Text() const;  // with dots, and without the catalog
  metastore::NamespaceKey Key() const;
  std::string KeyAsParent() const;
  // Throws kInvalidArgument unless a namespace may be given this name.
  void Check() const;
};

// The reverse of KeyAsParent, with every level folded.
NamespaceName NamespaceOfKey(std::string_view key);

// A table or a view.
struct RelationName {
  NamespaceName space;
  std::string name;

  std::string Text() const;
  std::string Key() const;
  void Check() const;
};

// "Table" or "View".
std::string_view NounOf(Kind kind);

// Iceberg's clients act on which kind of name was at fault, and on the start of its message.
class NameError : public Error {
 public:
  enum class Cause : uint8_t { kNoNamespace, kNoTable, kNoView, kNamespaceNotEmpty };

  NameError(Cause cause, const Error& error) : Error(error), cause_(cause) {}
  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

Error Reserved(std::string_view name);
NameError NoSuchNamespace(const NamespaceName& name);
NameError NoSuchRelation(Kind kind, const RelationName& name);

}  // namespace tarn::catalog
