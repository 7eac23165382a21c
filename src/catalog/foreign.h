// Foreign catalogs: another catalog's Iceberg tables, read-only, under this one's grants. Their
// schemas and tables have no rows in the metastore: each list and each load asks the remote.
#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/text.h"
#include "catalog/caller.h"
#include "catalog/names.h"
#include "catalog/table_view.h"
#include "federation/rest_client.h"
#include "table/table.h"

namespace tarn::catalog {

class Catalog;
class Grants;

// Never blocks.
bool IsForeign(const Grants& grants, const std::string& catalog_name);

// The error for any write.
Error ForeignIsReadOnly(std::string_view catalog_name);

struct ForeignDefinition {
  std::string id;
  std::string connection;
  std::string warehouse;  // in place of the connection's, unless it is empty
  std::vector<std::string> authorized_paths;
  std::string storage_root;
  std::vector<std::string> allowed_namespaces;  // dotted; with none, all are

  // Where the sanitised copies of its tables lie.
  std::string SanitisedFolder() const;
};

// Nullopt for a regular catalog. Never blocks.
std::optional<ForeignDefinition> FindForeignDefinition(const Grants& grants,
                                                       const std::string& catalog_name);

// These authorise themselves, block, and do not call the remote.
void CreateForeignCatalog(Catalog& catalog, Caller& caller, const std::string& name,
                          const std::string& connection, const StringMap& options,
                          std::string_view comment);
// Options that are not given stay as they are.
void AlterForeignCatalog(Catalog& catalog, Caller& caller, const std::string& name,
                         const StringMap& options);

// One definition of one catalog. It authorises nothing. Safe to share between threads. Its calls
// block for a bounded time, and throw NameError for a name that is absent or not allowed.
class ForeignCatalog : public std::enable_shared_from_this<ForeignCatalog> {
 public:
  ForeignCatalog(Catalog& catalog, std::string name, ForeignDefinition definition,
                 federation::Endpoint endpoint);

  const ForeignDefinition& definition() const { return definition_; }

  // These are as in Namespaces and Relations.
  std::vector<std::string> ListNamespaces(const NamespaceName& parent,
                                          const metastore::Range& range = {});
  StringMap LoadProperties(const NamespaceName& name);
  std::vector<std::string> ListTables(const NamespaceName& space,
                                      const metastore::Range& range = {});
  // Those beneath `parent` at every depth, parents first.
  std::vector<NamespaceName> ListSchemas(const NamespaceName& parent);

  // The remote's newest version. Throws kForbidden, naming the path, if the table lies where it may
  // not. A table that has just taken the name of one with grants throws kUnavailable, once, since
  // those may be what let the caller in; unless `reader` is given, and may read the new one too.
  ViewPtr Load(const RelationName& name, const Caller* reader = nullptr);
  // As OpenTable.
  table::TablePtr Open(const Caller& caller, const RelationName& name);
  // For a table that is about to get a grant, an owner, a comment or a policy, which are then for
  // this table and not for its name. Returns its identity.
  std::string Tie(const RelationName& name);
  // For the paths outside its location that a table's manifests name.
  table::PathCheck PathsOf(const RelationName& name);

 private:
  using Deadline = federation::Deadline;
  // By folded name. Several spellings mean that the name is ambiguous.
  using Spellings = std::map<std::string, std::vector<std::string>>;
  using SpellingsPtr = std::shared_ptr<const Spellings>;
  enum class Listed : uint8_t { kNamespaces, kTables };

  struct Known {
    federation::TableVersion version;
    ViewPtr view;
    size_t bytes = 0;
    // When its folders last passed their checks, and under which version of the grants.
    int64_t checked_ms = 0;
    uint64_t checked_under = 0;
  };

  bool Allows(const NamespaceName& space, bool or_leads_to_one) const;
  SpellingsPtr List(Listed listed, const NamespaceName& space, Deadline deadline);
  std::optional<std::string> Spell(Listed listed, const RelationName& name, Deadline deadline);
  std::optional<federation::Levels> Spell(const NamespaceName& space, Deadline deadline);
  bool ForgetSpellings(const NamespaceName& space);
  std::vector<std::string> Children(const NamespaceName& parent, const metastore::Range& range,
                                    Deadline deadline);
  std::optional<Known> Fetch(const RelationName& name, Deadline deadline);
  void Keep(const RelationName& name, std::optional<Known> known);

  // These are in foreign_paths.cc.
  Footprint FootprintOf(const RelationName& name, const iceberg::TableMetadata& metadata,
                        const std::string& metadata_location) const;
  std::string Authorized(const RelationName& name, std::string_view path) const;
  void CheckNotOurs(const RelationName& name, const std::string& url) const;
  void CheckUnprotected(const RelationName& name, const std::string& url,
                        std::string_view identity) const;

  Catalog& catalog_;
  const std::string name_;
  const ForeignDefinition definition_;
  federation::RestClient client_;

  std::mutex mutex_;
  std::map<std::pair<Listed, std::string>, SpellingsPtr> spellings_;
  size_t spelt_ = 0;  // names in those
  std::unordered_map<std::string, Known> tables_;
  size_t table_bytes_ = 0;
};

// Safe to share between threads, and asks no remote.
class ForeignCatalogs {
 public:
  explicit ForeignCatalogs(Catalog& catalog) : catalog_(catalog) {}

  // Null for a regular catalog.
  std::shared_ptr<ForeignCatalog> Find(const std::string& catalog_name);
  // Lets go of all that is remembered of its remote: tokens, configuration, names and metadata.
  void Forget(const std::string& catalog_name);

  std::vector<ForeignDefinition> Definitions() const;
  // True if `url` overlaps the authorised paths of any catalog, whose tables claim no folders.
  bool MayHaveFilesAt(std::string_view url) const;
  // The keys of the protected tables, of any catalog, that lie at, above or beneath `url`.
  std::vector<std::string> FindProtectedAround(const std::string& url);

 private:
  struct Opened {
    std::string made_from;
    std::shared_ptr<ForeignCatalog> catalog;
  };

  Catalog& catalog_;
  std::mutex mutex_;
  std::map<std::string, Opened> opened_;

  std::mutex protected_mutex_;
  uint64_t policy_version_ = 0;
  std::multimap<std::string, std::string, std::less<>> protected_keys_;  // by location
};

}  // namespace tarn::catalog
