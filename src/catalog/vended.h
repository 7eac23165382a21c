// What one principal is given to reach one table's files, and its wording in Iceberg REST.
#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "storage/keys.h"

namespace tarn::catalog {

struct ExternalObjects;

struct Vended {
  // The folders that one set of keys opens.
  struct Part {
    std::shared_ptr<Keys> keys;
    Scope scope;
    std::vector<ClientCredential> credentials;  // none if the keys cannot be narrowed
  };
  std::vector<Part> parts;  // the table's own folder is in the first
  // Why some folder has no credentials, if one has none.
  std::optional<Error> obstacle;

  // Each of these stands in for kEmptyConfig, or is empty.
  std::string with_credentials;
  std::string with_signer;
  std::string tag;  // never the same twice

  int64_t fresh_until_ms = 0;
  std::shared_ptr<const ExternalObjects> made_under;
  uint64_t policy_version = 0;

  // Fills in the two texts. `table_path` is the table's, relative to the catalog's URI.
  void Render(std::string_view table_path);
  // A LoadCredentialsResponse.
  std::string CredentialsJson(std::string_view table_path) const;

  // Throws kForbidden unless the request stays within the folders. Blocks.
  StorageRequest Sign(const StorageRequest& request) const;
};

using VendedPtr = std::shared_ptr<const Vended>;

}  // namespace tarn::catalog
