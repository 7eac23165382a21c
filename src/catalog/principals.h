// Users, groups and service principals, and their secrets: the rules for changing them.
#pragma once
#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "catalog/directory.h"
#include "catalog/grants.h"
#include "catalog/ledger.h"

namespace tarn::catalog {

inline constexpr size_t kMaxPrincipals = 100'000;
// Of one principal, not counting those that have expired.
inline constexpr size_t kMaxTokens = 600;
inline constexpr size_t kMaxClientSecrets = 2;
inline constexpr int64_t kMaxSecretLifetimeMs = 3650 * kDayMs;

// As SQL spells it, such as "SERVICE PRINCIPAL".
std::string_view KeywordOf(PrincipalKind kind);

// The kinds share one set of names.
struct PrincipalName {
  PrincipalKind kind;
  std::string name;
};

struct SecretTerms {
  std::optional<int64_t> lifetime_ms;  // from now
  std::optional<std::string> comment;
};

// Nothing can tell its text again.
struct NewSecret {
  std::string principal_id;
  std::string text;
};

// It decides no access: its callers have asked Access. Safe to share between threads. Calls that
// take a caller block, and their change holds for the very next request.
class Principals {
 public:
  Principals(Ledger& ledger, Grants& grants, const Clock& clock);

  const Directory& directory() const { return directory_; }

  // By name in any letter case, or by client id.
  std::optional<PrincipalRow> Find(std::string_view name) const;
  std::optional<std::string> FindId(std::string_view name) const;
  // Returns the id itself if no principal has it, as for a provider's user who is not linked.
  std::string NameOf(std::string_view id) const;
  // Throws kNotFound, or kInvalidArgument if the name is that of another kind.
  PrincipalRow Get(const PrincipalName& name) const;
  // The same, but a service principal passes for a user, as it does in Databricks.
  PrincipalRow GetMember(const PrincipalName& name) const;

  // Sets what may be changed in a row: its name, pin, default catalog and link.
  using Edit = std::function<void(PrincipalRow& row)>;

  // A service principal gets its first secret. Throws kAlreadyExists.
  NewSecret Create(Caller& caller, const PrincipalName& name, const Edit& edit,
                   std::span<const PrincipalName> members = {});
  void Alter(Caller& caller, const PrincipalName& name, const Edit& edit);
  // Its secrets and grants end with it, and what it owned goes to admin.
  void Drop(Caller& caller, const PrincipalName& name);

  void AddMembers(Caller& caller, std::string_view group, std::span<const PrincipalName> members);
  void RemoveMembers(Caller& caller, std::string_view group,
                     std::span<const PrincipalName> members);

  // Also forgets the holder's expired secrets of this kind.
  NewSecret AddSecret(Caller& caller, SecretKind kind, const PrincipalName& holder,
                      const SecretTerms& terms);
  // These take its id or its whole text, and quote neither when they throw kNotFound.
  std::optional<SecretRow> FindSecret(SecretKind kind, std::string_view id) const;
  SecretRow GetSecret(SecretKind kind, std::string_view id) const;
  void AlterSecret(Caller& caller, SecretKind kind, std::string_view id, const SecretTerms& terms);
  void DropSecret(Caller& caller, SecretKind kind, std::string_view id);

 private:
  void Check(const PrincipalRow& row) const;
  void Join(Caller& caller, const PrincipalRow& group, std::span<const PrincipalName> members,
            DirectoryChange& change) const;
  NewSecret Mint(Caller& caller, SecretKind kind, const PrincipalRow& holder,
                 const SecretTerms& terms, DirectoryChange& change) const;
  void SetTerms(SecretRow& secret, const SecretTerms& terms) const;
  std::string HolderOf(const SecretRow& secret) const;

  // Runs `plan` alone, and then makes the change that it filled in.
  void Change(Caller& caller, const std::function<void(DirectoryChange& change)>& plan);
  void Store(metastore::Connection& db, Caller& caller, const DirectoryChange& change);
  void Reload(metastore::Connection& db, const Changes::Keys* ids);

  Ledger& ledger_;
  Grants& grants_;
  const Clock& clock_;
  std::mutex change_mutex_;
  mutable int64_t last_minted_ms_ = 0;  // guarded by change_mutex_
  Directory directory_;
};

}  // namespace tarn::catalog
