// The rows of users, groups, service principals and their secrets, and every query on them.
#pragma once
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "metastore/connection.h"

namespace tarn::metastore {

enum class PrincipalKind : uint8_t { kUser, kServicePrincipal, kGroup };

struct PrincipalRow {
  std::string id;  // a service principal's is also its OAuth client id
  PrincipalKind kind = PrincipalKind::kUser;
  std::string name;
  bool read_only = false;
  std::string default_catalog;
  // What an OIDC provider calls it: a subject, or for a group an entry of the groups claim. Both
  // are empty unless it is linked to one.
  std::string issuer;
  std::string external_name;
  int64_t created_ms = 0;
};

// Each list is of one principal's rows, or with no id, of everyone's.
using PrincipalId = std::optional<std::string_view>;

std::vector<PrincipalRow> ListPrincipals(Connection& db, PrincipalId id = {});
// Inserts it, or replaces the one with its id.
void SavePrincipal(Connection& db, std::string_view name_key, const PrincipalRow& row);
// Its memberships and secrets go with it.
void DeletePrincipal(Connection& db, std::string_view id);

struct Membership {
  std::string group_id;
  std::string member_id;
};

std::vector<Membership> ListMemberships(Connection& db, PrincipalId member_id = {});
// Neither minds if there is nothing to do.
void InsertMembership(Connection& db, const Membership& membership);
void DeleteMembership(Connection& db, const Membership& membership);

enum class SecretKind : uint8_t { kToken, kClientSecret };

inline constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

struct SecretRow {
  std::string id;
  SecretKind kind = SecretKind::kToken;
  std::string principal_id;
  std::string hash;
  std::string comment;
  int64_t created_ms = 0;
  int64_t expires_ms = kNever;
};

std::vector<SecretRow> ListSecrets(Connection& db, PrincipalId holder_id = {});
// Inserts it, or replaces the comment and the expiry of the one with its id.
void SaveSecret(Connection& db, const SecretRow& row);
void DeleteSecret(Connection& db, std::string_view id);

}  // namespace tarn::metastore
