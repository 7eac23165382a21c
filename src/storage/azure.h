// Azure Storage: abfss://container@account.dfs.core.windows.net/path.
#pragma once
#include <memory>
#include <string>

#include "storage/keys.h"
#include "storage/request_failure.h"

namespace tarn {

// With no key, token, secret or client id, the identity is the one that Azure's own tools find.
struct AzureSettings {
  // A key, a token and an endpoint are for this account alone.
  std::string account_name;
  std::string account_key;
  std::string sas_token;
  std::string endpoint;  // of its Blob service
  // A service principal, or by its client id alone, a managed identity.
  std::string tenant_id;
  std::string client_id;
  std::string client_secret;
  Patience patience;
};

// With no options, reads the variables of the Azure CLI. Throws kInvalidArgument.
AzureSettings ParseAzureOptions(const KeyOptions& options);

std::unique_ptr<ObjectStore> OpenAzureStore(const AzureSettings& settings);

}  // namespace tarn
