// Shared access signatures for one directory, signed with a user delegation key.
#include <azure/storage/blobs/blob_sas_builder.hpp>
#include <azure/storage/files/datalake/datalake_sas_builder.hpp>

#include <algorithm>

#include "base/ids.h"
#include "base/split.h"
#include "storage/azure_client.h"
#include "storage/read_only_folders.h"

namespace tarn {
namespace {

namespace sas = Azure::Storage::Sas;

constexpr int64_t kClockSkewMs = 15 * kMinuteMs;
constexpr int64_t kKeyReuseMs = kHourMs;
constexpr int64_t kMaxLifetimeMs = 6 * kDayMs;  // a delegation key lasts a week at most

Azure::DateTime FromMs(int64_t ms) {
  return std::chrono::system_clock::time_point(std::chrono::milliseconds(ms));
}

// Returns the number of parts in the path.
int CheckDirectory(std::string_view url, std::string_view path) {
  int depth = 0;
  for (const std::string_view part : Split(path, '/')) {
    // Azure trims and rewrites these, and a line break would shift the fields that are signed.
    if (part.empty() || part.ends_with('.') || part.ends_with(' ') ||
        std::ranges::any_of(part, [](uint8_t c) { return c < ' ' || c == '\\'; })) {
      throw Error(ErrorCode::kUnsupported, "Azure cannot limit a signature to exactly {}", url)
          .WithHint(
              "use a path with no backslash or control character, and no part that is empty or "
              "ends in a dot or a space");
    }
    ++depth;
  }
  return depth;
}

class AzureKeys final : public Keys {
 public:
  AzureKeys(const AzureSettings& settings, const Clock& clock)
      : clock_(clock),
        client_(std::make_shared<AzureClient>(settings)),
        store_(OpenAzureStore(client_)) {}

  ObjectStore& store() override { return *store_; }

  std::vector<ClientCredential> Mint(const Scope& scope) override {
    if (!client_->HasIdentity()) return {};  // only an identity is given a delegation key
    if (const auto folders = ReadOnlyFolders(scope); !folders.empty()) {
      throw Error(ErrorCode::kUnsupported, "Azure cannot keep a writer's token out of {}",
                  folders[0])
          .WithHint("write the table with `tarn sql`, or with keys of your own");
    }
    const int64_t expires_ms =
        (clock_.NowMs() + std::min(scope.lifetime_ms, kMaxLifetimeMs)) / 1000 * 1000;
    std::vector<ClientCredential> credentials;
    for (const auto& url : scope.write) credentials.push_back(Sign(url, "racwdl", expires_ms));
    for (const auto& url : scope.read) credentials.push_back(Sign(url, "rl", expires_ms));
    return credentials;
  }

  std::string Presign(std::string_view url, int64_t lifetime_ms) override {
    const Address object = AddressOf(url);
    const AzureContainer container(object.bucket);
    const AzureSettings& settings = client_->settings();
    const bool has_key =
        !settings.account_key.empty() && settings.account_name == container.account;
    if (!has_key && !client_->HasIdentity()) return "";  // a token cannot be narrowed
    CheckDirectory(url, object.key);
    const int64_t expires_ms =
        (clock_.NowMs() + std::min(lifetime_ms, kMaxLifetimeMs)) / 1000 * 1000;
    sas::BlobSasBuilder builder;
    builder.Protocol = settings.endpoint.starts_with("http:") ? sas::SasProtocol::HttpsAndHttp
                                                              : sas::SasProtocol::HttpsOnly;
    builder.ExpiresOn = FromMs(expires_ms);
    builder.BlobContainerName = container.name;
    builder.BlobName = object.key;
    builder.Resource = sas::BlobSasResource::Blob;
    builder.SetPermissions(sas::BlobSasPermissions::Read);
    std::string token = has_key
                            ? builder.GenerateSasToken(Azure::Storage::StorageSharedKeyCredential(
                                  settings.account_name, settings.account_key))
                            : builder.GenerateSasToken(*AccountOf(url, container, expires_ms).key,
                                                       container.account);
    token.erase(0, token.find('?') + 1);
    return client_->ServiceWith(container, token)
        .GetBlobContainerClient(container.name)
        .GetBlobClient(std::string(object.key))
        .GetUrl();
  }

 private:
  struct Account {
    std::optional<blobs::Models::UserDelegationKey> key;
    bool takes_directories = false;
  };

  ClientCredential Sign(const std::string& url, const char* permissions, int64_t expires_ms) {
    const Address folder = AddressOf(url);
    const AzureContainer container(folder.bucket);
    sas::DataLakeSasBuilder builder;
    builder.Protocol = sas::SasProtocol::HttpsOnly;
    builder.ExpiresOn = FromMs(expires_ms);
    builder.FileSystemName = container.name;
    builder.Resource = sas::DataLakeSasResource::FileSystem;
    builder.SetPermissions(permissions);
    if (!folder.key.empty()) {
      builder.Resource = sas::DataLakeSasResource::Directory;
      builder.Path = folder.key;
      builder.IsDirectory = true;
      builder.DirectoryDepth = CheckDirectory(url, folder.key);
    }
    const Account account = AccountOf(url, container, expires_ms);
    std::string token = builder.GenerateSasToken(*account.key, container.account);
    token.erase(0, token.find('?') + 1);
    if (builder.IsDirectory && !account.takes_directories) TryOut(url, container, token);
    return {
        .prefix = url, .config = ConfigOf(container, token, expires_ms), .expires_ms = expires_ms};
  }

  // Returns it with a key that lasts until `expires_ms`.
  Account AccountOf(std::string_view url, const AzureContainer& container, int64_t expires_ms) {
    {
      const std::scoped_lock lock(mutex_);
      const auto found = accounts_.find(container.host);
      if (found != accounts_.end() && ToMs(found->second.key->SignedExpiresOn) >= expires_ms) {
        return found->second;
      }
    }
    Account account;
    const auto failure = Try(container, [&] {
      account.key = client_->Service(container)
                        .GetUserDelegationKey(FromMs(expires_ms + kKeyReuseMs),
                                              {.StartsOn = FromMs(clock_.NowMs() - kClockSkewMs)})
                        .Value;
    });
    if (failure) throw failure->OfRead("get a user delegation key for", url);
    const std::scoped_lock lock(mutex_);
    return accounts_[container.host] = account;
  }

  // Asks for a file that is not there. An account that knows no directories refuses the signature.
  void TryOut(const std::string& url, const AzureContainer& container, const std::string& token) {
    bool refused = false;
    const auto failure = Try(container, [&] {
      try {
        client_->ServiceWith(container, token)
            .GetBlobContainerClient(container.name)
            .GetBlobClient(fmt::format("{}/{}", AddressOf(url).key, RandomUuid()))
            .Download();
      } catch (const Azure::Core::RequestFailedException& error) {
        const int status = static_cast<int>(error.StatusCode);
        refused = (status == 400 || status == 403) &&
                  error.ErrorCode != "AuthorizationPermissionMismatch";
        throw;
      }
    });
    if (refused) {
      throw Error(ErrorCode::kUnsupported,
                  "cannot vend credentials for {}: the account {} refuses a signature for one "
                  "directory ({}), and one for the container would reach other tables",
                  url, container.account, failure->cause)
          .WithHint("use an account with a hierarchical namespace, or give clients their own keys");
    }
    if (failure && failure->kind != RequestFailure::kAbsent) {
      throw failure->OfRead("vend credentials for", url);
    }
    const std::scoped_lock lock(mutex_);
    accounts_[container.host].takes_directories = true;
  }

  std::optional<RequestFailure> Try(const AzureContainer& container,
                                    const std::function<void()>& request) const {
    return Retry(client_->settings().patience, [&] { client_->Attempt(container, request); });
  }

  std::map<std::string, std::string> ConfigOf(const AzureContainer& container,
                                              const std::string& token, int64_t expires_ms) const {
    std::map<std::string, std::string> config;
    // Iceberg's Java library looks under the host, and Trino under the account.
    for (const std::string& name : {container.host, container.account}) {
      config["adls.sas-token." + name] = token;
      config["adls.sas-token-expires-at-ms." + name] = std::to_string(expires_ms);
    }
    const std::string& endpoint = client_->settings().endpoint;
    if (!endpoint.empty()) {
      config["adls.connection-string." + container.host] = endpoint;           // for Java
      config["adls.account-host"] = endpoint.substr(endpoint.find("//") + 2);  // for PyIceberg
    }
    return config;
  }

  const Clock& clock_;
  std::shared_ptr<AzureClient> client_;
  std::unique_ptr<ObjectStore> store_;
  std::mutex mutex_;
  std::map<std::string, Account> accounts_;  // by host
};

}  // namespace

std::unique_ptr<Keys> OpenAzureKeys(const KeyOptions& options, const Clock& clock) {
  return std::make_unique<AzureKeys>(ParseAzureOptions(options), clock);
}

}  // namespace tarn
