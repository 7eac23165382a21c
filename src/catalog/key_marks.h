// How a shared metastore knows its encryption key, which lies in homes that it never sees.
#pragma once
#include <string_view>

#include "catalog/vault.h"
#include "metastore/connection.h"

namespace tarn::catalog {

// Throws kInvalidArgument if the key in `home` is another catalog's, or has missed a rotation. A
// metastore that has no marks takes any.
void CheckKey(metastore::Connection& db, const Vault& vault, std::string_view home);

// Within a write: from now on only this key file passes, or a later one.
void MarkKey(metastore::Connection& db, const Vault& vault);

}  // namespace tarn::catalog
