#include "catalog/key_marks.h"

#include "base/hex.h"
#include "base/ids.h"
#include "base/worker_pool.h"
#include "catalog/home_secret.h"
#include "metastore/access_queries.h"

namespace tarn::catalog {
namespace {

// Signed with the first key of all, and sealed with the current one.
constexpr std::string_view kFirstKeySetting = "replicas.key";
constexpr std::string_view kCurrentKeySetting = "replicas.current_key";

std::string FirstKeyMark(const Vault& vault) {
  return ToHex(AsBytes(vault.Sign(kFirstKeySetting)));
}

}  // namespace

void CheckKey(metastore::Connection& db, const Vault& vault, std::string_view home) {
  const auto first = FindSetting(db, kFirstKeySetting);
  if (first && *first != FirstKeyMark(vault)) {
    throw Error(ErrorCode::kInvalidArgument, "{}/{} is not the key of this metastore", home,
                kEncryptionKeyFile)
        .WithHint("pass a replica's --home, or copy that file and admin.token from one");
  }
  const auto current = FindSetting(db, kCurrentKeySetting);
  if (!current || !Attempt([&] { vault.Open(FromHex(*current).value_or("")); })) return;
  throw Error(ErrorCode::kInvalidArgument, "{}/{} is from before a rotation of the key", home,
              kEncryptionKeyFile)
      .WithHint("replace it with the file that tarn rotate wrote");
}

void MarkKey(metastore::Connection& db, const Vault& vault) {
  PutSetting(db, kFirstKeySetting, FirstKeyMark(vault));
  PutSetting(db, kCurrentKeySetting, ToHex(vault.Seal(kCurrentKeySetting)));
}

}  // namespace tarn::catalog
