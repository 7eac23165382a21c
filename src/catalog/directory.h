// Every principal, membership and secret, in memory, so that no request reads them from the
// metastore. It checks no rule: Principals does.
#pragma once
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "catalog/principal.h"
#include "metastore/principal_queries.h"

namespace tarn::catalog {

using metastore::Membership;
using metastore::PrincipalKind;
using metastore::PrincipalRow;
using metastore::SecretKind;
using metastore::SecretRow;

// The built-in groups, whose ids are their names.
inline constexpr std::string_view kAdminsId = "admins";
inline constexpr std::string_view kAllUsersId = "account users";

using PrincipalPtr = std::shared_ptr<const Principal>;

// What one transaction does to the directory.
struct DirectoryChange {
  std::vector<PrincipalRow> saved;
  std::vector<std::string> dropped;  // ids; their memberships and secrets go too
  std::vector<Membership> joined;
  std::vector<Membership> left;
  std::vector<SecretRow> saved_secrets;
  std::vector<std::string> dropped_secrets;  // ids
};

// Safe to share between threads, and never blocks.
class Directory {
 public:
  // Takes `rows` for all that there now is of these principals, or with no ids, of all: their own
  // rows, the groups that they are in, and their secrets. Readers see all of that or none of it.
  void Replace(const std::set<std::string>* ids, const DirectoryChange& rows);
  // Differs after each change.
  uint64_t version() const { return version_; }

  size_t size() const;
  std::optional<PrincipalRow> Find(std::string_view name) const;
  std::optional<PrincipalRow> FindById(const std::string& id) const;
  // The one that is linked to the same name at the same provider as `row`.
  std::optional<PrincipalRow> FindLinked(const PrincipalRow& row) const;

  // These lists are in order of name.
  std::vector<PrincipalRow> List(PrincipalKind kind) const;
  // Direct ones only. `account users` has no direct members.
  std::vector<PrincipalRow> MembersOf(const std::string& group_id) const;
  std::vector<PrincipalRow> GroupsOf(const std::string& member_id) const;

  // With every group that it belongs to, however indirectly. Null if there is no such id.
  PrincipalPtr Resolve(const std::string& id) const;
  // Whom a provider's token stands for. Null unless the subject or one of the groups is linked.
  PrincipalPtr ResolveExternal(const std::string& issuer, const std::string& subject,
                               std::span<const std::string> groups) const;

  std::optional<SecretRow> FindSecret(const std::string& id) const;
  // Oldest first. An empty id stands for every principal.
  std::vector<SecretRow> SecretsOf(const std::string& principal_id, SecretKind kind) const;

  // What checking a token needs, in one look.
  struct Holder {
    PrincipalPtr principal;  // null if there is no such secret, or the hash is not its own
    int64_t expires_ms = 0;
  };
  // Without a hash, the caller must have other proof that the secret was shown.
  Holder FindHolder(const std::string& secret_id, SecretKind kind,
                    std::optional<std::string_view> hash) const;

 private:
  using Ids = std::set<std::string>;
  struct Entry {
    PrincipalRow row;
    Ids groups;
    Ids members;
    Ids secrets;
    mutable PrincipalPtr resolved;
    mutable uint64_t resolved_at = 0;  // the version
  };
  // The issuer, whether it is a group, and the name there.
  using LinkKey = std::tuple<std::string, bool, std::string>;
  static LinkKey LinkKeyOf(const PrincipalRow& row);

  // These are called with the mutex held.
  void Strip(const std::string& id, bool stays);
  std::vector<PrincipalRow> RowsOf(const std::string& id, Ids Entry::* related) const;
  const PrincipalPtr& Resolved(const Entry& entry) const;
  PrincipalPtr WithGroups(Principal principal, std::vector<const Entry*> reached) const;

  mutable std::mutex mutex_;
  std::atomic<uint64_t> version_ = 1;
  std::unordered_map<std::string, Entry> by_id_;
  std::map<std::string, const Entry*> by_name_;  // folded
  std::map<LinkKey, const Entry*> by_link_;
  std::unordered_map<std::string, SecretRow> secrets_;
};

}  // namespace tarn::catalog
