#include "metastore/principal_queries.h"

#include <algorithm>
#include <array>
#include <span>

namespace tarn::metastore {
namespace {

// In the order of their enums.
constexpr auto kPrincipalKinds =
    std::to_array<std::string_view>({"user", "service principal", "group"});
constexpr auto kSecretKinds = std::to_array<std::string_view>({"token", "client secret"});

template <typename Enum>
Enum Named(std::span<const std::string_view> names, std::string_view name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

std::vector<Row> Select(Connection& db, const std::string& all, const char* column,
                        PrincipalId id) {
  return id ? db.Query(all + " WHERE " + column + " = $1", {*id}) : db.Query(all);
}

}  // namespace

std::vector<PrincipalRow> ListPrincipals(Connection& db, PrincipalId id) {
  std::vector<PrincipalRow> principals;
  for (const Row& row : Select(db,
                               "SELECT id, kind, name, read_only, default_catalog, issuer, "
                               "external_name, created_ms FROM principals",
                               "id", id)) {
    principals.push_back({.id = row.Text(0),
                          .kind = Named<PrincipalKind>(kPrincipalKinds, row.Text(1)),
                          .name = row.Text(2),
                          .read_only = row.Number(3) != 0,
                          .default_catalog = row.Text(4),
                          .issuer = row.Text(5),
                          .external_name = row.Text(6),
                          .created_ms = row.Number(7)});
  }
  return principals;
}

void SavePrincipal(Connection& db, std::string_view name_key, const PrincipalRow& row) {
  db.Execute(
      "INSERT INTO principals VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (id) DO "
      "UPDATE "
      "SET name_key = $3, name = $4, read_only = $5, default_catalog = $6, issuer = $7, "
      "external_name = $8",
      {row.id, kPrincipalKinds.at(static_cast<size_t>(row.kind)), name_key, row.name,
       static_cast<int64_t>(row.read_only), row.default_catalog, row.issuer, row.external_name,
       row.created_ms});
}

void DeletePrincipal(Connection& db, std::string_view id) {
  db.Execute("DELETE FROM principals WHERE id = $1", {id});
}

std::vector<Membership> ListMemberships(Connection& db, PrincipalId member_id) {
  std::vector<Membership> memberships;
  for (const Row& row :
       Select(db, "SELECT group_id, member_id FROM memberships", "member_id", member_id)) {
    memberships.push_back({.group_id = row.Text(0), .member_id = row.Text(1)});
  }
  return memberships;
}

void InsertMembership(Connection& db, const Membership& membership) {
  db.Execute("INSERT INTO memberships VALUES ($1, $2) ON CONFLICT DO NOTHING",
             {membership.group_id, membership.member_id});
}

void DeleteMembership(Connection& db, const Membership& membership) {
  db.Execute("DELETE FROM memberships WHERE group_id = $1 AND member_id = $2",
             {membership.group_id, membership.member_id});
}

std::vector<SecretRow> ListSecrets(Connection& db, PrincipalId holder_id) {
  std::vector<SecretRow> secrets;
  for (const Row& row : Select(
           db, "SELECT id, kind, principal_id, hash, comment, created_ms, expires_ms FROM secrets",
           "principal_id", holder_id)) {
    secrets.push_back({.id = row.Text(0),
                       .kind = Named<SecretKind>(kSecretKinds, row.Text(1)),
                       .principal_id = row.Text(2),
                       .hash = row.Text(3),
                       .comment = row.Text(4),
                       .created_ms = row.Number(5),
                       .expires_ms = row.Number(6)});
  }
  return secrets;
}

void SaveSecret(Connection& db, const SecretRow& row) {
  db.Execute(
      "INSERT INTO secrets VALUES ($1, $2, $3, $4, $5, $6, $7) "
      "ON CONFLICT (id) DO UPDATE SET comment = $5, expires_ms = $7",
      {row.id, kSecretKinds.at(static_cast<size_t>(row.kind)), row.principal_id, Bytes{row.hash},
       row.comment, row.created_ms, row.expires_ms});
}

void DeleteSecret(Connection& db, std::string_view id) {
  db.Execute("DELETE FROM secrets WHERE id = $1", {id});
}

}  // namespace tarn::metastore
