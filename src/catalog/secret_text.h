// How secrets are spelled. Each starts with a prefix that a scanner for leaks can look for, and
// then an id, which is no secret: it names the row, in statements and in the audit.
//
//   tarn_pat_<id>_<random>                      a personal access token
//   tarn_sec_<id>_<random>                      a client secret
//   tarn_oat_<id>_<shown>_<expires>_<signature> an OAuth access token, with its client secret's id
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "catalog/vault.h"
#include "metastore/principal_queries.h"

namespace tarn::catalog {

std::string NewSecretId();
bool IsSecretId(std::string_view text);

std::string NewSecretText(metastore::SecretKind kind, std::string_view id);
// Returns nullopt unless `text` is spelled as a secret of this kind.
std::optional<std::string> IdInSecret(metastore::SecretKind kind, std::string_view text);

// It is stored nowhere, so any server with the same key can check it.
struct AccessToken {
  std::string secret_id;
  int64_t shown_ms = 0;  // when the client last showed that secret
  int64_t expires_ms = 0;
};

std::string SignAccessToken(const Vault& vault, const AccessToken& token);
// Returns nullopt unless this vault's key signed it.
std::optional<AccessToken> VerifyAccessToken(const Vault& vault, std::string_view text);

}  // namespace tarn::catalog
