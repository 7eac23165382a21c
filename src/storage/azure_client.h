// The Azure SDK's Blob clients with Tarn's settings and error messages. Include this from .cc files
// only.
#pragma once
#include <azure/storage/blobs/blob_service_client.hpp>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "storage/azure.h"
#include "storage/cloud_store.h"

namespace tarn {

namespace blobs = Azure::Storage::Blobs;

// What stands between abfss:// and the path.
struct AzureContainer {
  // Throws kInvalidArgument unless the host is Azure's, as it is sent the server's credentials.
  explicit AzureContainer(std::string_view authority);

  std::string name;
  std::string host;
  std::string account;
};

// Safe to share between threads.
class AzureClient {
 public:
  explicit AzureClient(AzureSettings settings);

  const AzureSettings& settings() const { return settings_; }
  bool HasIdentity() const { return identity_ != nullptr; }

  blobs::BlobServiceClient Service(const AzureContainer& container);
  // A client that holds nothing but this token.
  blobs::BlobServiceClient ServiceWith(const AzureContainer& container,
                                       std::string_view sas_token) const;

  // Turns what the SDK throws in `request` into a RequestFailure.
  void Attempt(const AzureContainer& container, const std::function<void()>& request) const;

 private:
  std::string EndpointOf(const AzureContainer& container) const;
  blobs::BlobServiceClient Connect(const AzureContainer& container) const;

  AzureSettings settings_;
  blobs::BlobClientOptions options_;
  std::shared_ptr<const Azure::Core::Credentials::TokenCredential> identity_;
  std::mutex mutex_;
  std::map<std::string, blobs::BlobServiceClient> by_host_;
};

std::unique_ptr<ObjectStore> OpenAzureStore(std::shared_ptr<AzureClient> client);

int64_t ToMs(const Azure::DateTime& time);

}  // namespace tarn
