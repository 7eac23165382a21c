// Decides who may do what. Every door asks here before it acts on a name, and nothing else decides.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "catalog/caller.h"
#include "catalog/grants.h"
#include "catalog/settings.h"

namespace tarn::catalog {

enum class Action : uint8_t {
  kBrowse,     // see it in a list, describe it, or list what it holds
  kRead,       // load a table or a view
  kReadRaw,    // also see a table's history, sizes and statistics, which no policy filters
  kReadFiles,  // in a volume or an external location
  kUseConnection,
  kExecute,  // call a function
  kInspect,  // see its grants
  kObserve,  // the metastore: see principals, metrics and the audit, which is for admins

  kModify,                   // commit to a table or a view
  kAppend,                   // add rows to a table, and read none of it
  kCreateFunction,           // in this schema
  kCreateTable,              // in this schema; also a view
  kCreateMaterializedView,   // in this schema
  kCreateVolume,             // in this schema
  kCreateSchema,             // in this catalog or schema
  kCreateCatalog,            // in the metastore, as are the next three
  kCreateConnection,         //
  kCreateStorageCredential,  //
  kCreateExternalLocation,   // also asked of the storage credential that it would use
  kCreateExternalTable,      // in this external location
  kCreateExternalVolume,     // in this external location
  kCreateForeignCatalog,     // with this connection, or over this external location
  kWriteFiles,               // in a volume or an external location
  kRefresh,                  // a streaming table or a materialized view
  kAlter,                    // drop it, rename it, or change its settings
  kManage,                   // grant on it, give it away, or comment on it
  kGrantExternalUse,         // in this catalog, which is for its owner
  kAdminister,               // the metastore: change principals and settings, which is for admins
};

inline bool Writes(Action action) { return action >= Action::kModify; }

// The error for a securable that does not exist, which is also what a hidden one gets.
[[noreturn]] void ThrowMissing(const Securable& object);

// True for a registered Delta table.
using DeltaTest = std::function<bool(const RelationName& table)>;

// Safe to share between threads, and never blocks.
class Access {
 public:
  Access(const Settings& settings, const Grants& grants, Audit& audit, DeltaTest is_delta)
      : settings_(settings), grants_(grants), audit_(audit), is_delta_(std::move(is_delta)) {}

  // Audits the decision. Throws kForbidden with the GRANTs that are missing, or as ThrowMissing
  // does if the caller may not know that the object exists. It need not exist to be allowed.
  void Authorize(Caller& caller, Action action, const Securable& object) const;

  // The same decision, unaudited: for filtering lists, and for choosing between read and write.
  bool Allows(const Caller& caller, Action action, const Securable& object) const {
    return !FindRefusal(caller, action, object);
  }
  std::optional<Error> FindRefusal(const Caller& caller, Action action,
                                   const Securable& object) const;

  // False if the caller is to be answered as if the object did not exist.
  bool MayKnow(const Caller& caller, const Securable& object) const;

  // True if the table has a row filter or a mask, so that its readers get sanitised copies.
  bool IsProtected(const RelationName& table) const;
  // Throws kForbidden if `url` lies in a protected table. `table` is the name that leads there.
  void CheckUnprotected(const RelationName& table, std::string_view url) const;
  uint64_t policy_version() const { return grants_.policy_version(); }

 private:
  const Settings& settings_;
  const Grants& grants_;
  Audit& audit_;
  const DeltaTest is_delta_;
};

}  // namespace tarn::catalog
