#include "catalog/secret_text.h"

#include <fmt/format.h>

#include "base/ids.h"
#include "base/text.h"

namespace tarn::catalog {
namespace {

constexpr std::string_view kAccessTokenPrefix = "tarn_oat_";
// In hexadecimal digits. An id is short enough that a string holds it without allocating.
constexpr size_t kIdLength = 14;
constexpr size_t kTimeLength = 12;
constexpr size_t kSecretLength = 64;

std::string_view PrefixOf(metastore::SecretKind kind) {
  return kind == metastore::SecretKind::kToken ? "tarn_pat_" : "tarn_sec_";
}

}  // namespace

std::string NewSecretId() { return ToHex(RandomBytes(kIdLength / 2)); }

bool IsSecretId(std::string_view text) {
  return text.size() == kIdLength && ParseInteger<uint64_t>(text, 16).has_value();
}

std::string NewSecretText(metastore::SecretKind kind, std::string_view id) {
  return fmt::format("{}{}_{}", PrefixOf(kind), id, ToHex(RandomBytes(kSecretLength / 2)));
}

std::optional<std::string> IdInSecret(metastore::SecretKind kind, std::string_view text) {
  const std::string_view prefix = PrefixOf(kind);
  if (!text.starts_with(prefix) || text.size() != prefix.size() + kIdLength + 1 + kSecretLength)
    return std::nullopt;
  const std::string_view id = text.substr(prefix.size(), kIdLength);
  return IsSecretId(id) ? std::optional<std::string>(id) : std::nullopt;
}

std::string SignAccessToken(const Vault& vault, const AccessToken& token) {
  const std::string claims =
      fmt::format("{}{}_{:0{}x}_{:0{}x}_", kAccessTokenPrefix, token.secret_id, token.shown_ms,
                  kTimeLength, token.expires_ms, kTimeLength);
  return claims + ToHex(AsBytes(vault.SignToken(claims)));
}

std::optional<AccessToken> VerifyAccessToken(const Vault& vault, std::string_view text) {
  constexpr size_t kShownAt = kAccessTokenPrefix.size() + kIdLength + 1;
  constexpr size_t kExpiresAt = kShownAt + kTimeLength + 1;
  constexpr size_t kSignatureAt = kExpiresAt + kTimeLength + 1;
  if (!text.starts_with(kAccessTokenPrefix) || text.size() != kSignatureAt + kSecretLength ||
      !SameSecret(text.substr(kSignatureAt),
                  ToHex(AsBytes(vault.SignToken(text.substr(0, kSignatureAt)))))) {
    return std::nullopt;
  }
  const auto time_at = [&](size_t at) {
    return ParseInteger(text.substr(at, kTimeLength), 16).value_or(0);
  };
  return AccessToken{.secret_id = std::string(text.substr(kAccessTokenPrefix.size(), kIdLength)),
                     .shown_ms = time_at(kShownAt),
                     .expires_ms = time_at(kExpiresAt)};
}

}  // namespace tarn::catalog
