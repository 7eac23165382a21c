// Who owns each securable and what is granted on it: in the metastore, and whole in memory.
#pragma once
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/text.h"
#include "catalog/ledger.h"
#include "catalog/privileges.h"

namespace tarn::catalog {

inline constexpr size_t kMaxCommentBytes = 64 << 10;
// Every function has this setting.
inline constexpr std::string_view kFunctionSetting = "function";
// A foreign catalog has this one, which names its connection.
inline constexpr std::string_view kForeignSetting = "foreign.connection";
// A table has this one while it has a row filter or a mask.
inline constexpr std::string_view kProtectedLocationSetting = "policy.location";

// It decides nothing: its callers have asked Access. Safe to share between threads.
class Grants {
 public:
  struct Entry {
    std::string owner_id = std::string(kAdminId);
    std::string comment;
    // What the catalog keeps for it, outside any table's own metadata.
    StringMap settings;
    std::map<std::string, Privileges, std::less<>> granted;  // by principal id
  };

  // One state of all entries, which holds changes up for as long as it lives.
  class Reading {
   public:
    explicit Reading(const Grants& grants) : grants_(grants), lock_(grants.mutex_) {}

    // Null for what does not exist, and for what was never created by a caller, such as a mounted
    // table, until something is granted on it.
    const Entry* Find(const std::string& key) const;
    // True if the principal owns, or has a grant on, something beneath the securable of this key.
    bool HoldsAnyBeneath(const std::string& key, const std::string& principal_id) const;
    bool IsProtected(const Securable& table) const;
    // The key of the protected table in which `url` lies, or null.
    const std::string* FindProtectedAt(std::string_view url) const;
    bool external_access() const { return grants_.external_access_; }

   private:
    const Grants& grants_;
    std::shared_lock<std::shared_mutex> lock_;
  };

  explicit Grants(Ledger& ledger);

  Entry Get(const Securable& object) const;
  std::optional<std::string> FindSetting(const Securable& object, std::string_view name) const;
  // What has this setting and lies beneath `above`, in order of key. Looks at every entry.
  std::vector<Securable> ListWith(std::string_view setting, const Securable& above) const;
  // Differs after each change.
  uint64_t version() const { return version_; }
  // Differs after each change to a protected table, or to which tables are.
  uint64_t policy_version() const { return policy_version_; }

  int64_t seen_change() const { return ledger_.changes().seen(); }

  // Each of these is one Ledger::Write. It throws kConflict if another replica has created, dropped
  // or renamed the object since the caller was authorised.
  void Grant(Caller& caller, const Securable& object, Privileges privileges,
             std::string_view principal_id);
  void Revoke(Caller& caller, const Securable& object, Privileges privileges,
              std::string_view principal_id);
  void SetOwner(Caller& caller, const Securable& object, std::string_view principal_id);
  void SetComment(Caller& caller, const Securable& object, std::string_view comment);
  // `edit` runs inside the write, on the stored settings, and may throw to change nothing.
  using SettingsEdit = std::function<void(StringMap& settings)>;
  void EditSettings(Caller& caller, const Securable& object, const SettingsEdit& edit);
  void SetExternalAccess(Caller& caller, bool on);

  // These are for the work of a Ledger::Write, and show in memory before it returns.
  using Connection = metastore::Connection;
  // The caller owns it, and it has no grants.
  void Created(Connection& db, Caller& caller, const Securable& object,
               std::string_view comment = "");
  void EditSettings(Connection& db, Caller& caller, const Securable& object,
                    const SettingsEdit& edit);
  // Only for what holds no other securable.
  void Renamed(Connection& db, Caller& caller, const Securable& from, const Securable& to);
  void Forgotten(Connection& db, Caller& caller, const Securable& object);
  // A dropped table's owner and grants wait under its id, and are deleted with its row.
  void Dropped(Connection& db, Caller& caller, const Securable& table, std::string_view id);
  void Undropped(Connection& db, Caller& caller, std::string_view id, const Securable& table);
  static std::string OwnerOfDropped(Connection& db, std::string_view id);
  // What it owned goes to admin.
  void ForgetPrincipal(Connection& db, Caller& caller, std::string_view principal_id);

 private:
  void WriteOn(Caller& caller, const Securable& object, const metastore::Metastore::Work& work);
  void Reload(Connection& db, const Changes::Keys* keys);
  void Erase(const std::string& key);

  Ledger& ledger_;
  mutable std::shared_mutex mutex_;
  std::unordered_map<std::string, Entry> entries_;
  std::unordered_map<std::string, std::set<std::string>> keys_by_principal_;
  // By location.
  std::multimap<std::string, std::string, std::less<>> protected_keys_;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<uint64_t> policy_version_ = 0;
  bool external_access_ = true;
};

}  // namespace tarn::catalog
