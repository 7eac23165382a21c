#include "storage/azure_client.h"

#include <azure/core/http/transport.hpp>
#include <azure/identity/client_secret_credential.hpp>
#include <azure/identity/default_azure_credential.hpp>
#include <azure/identity/managed_identity_credential.hpp>
#include <azure/storage/common/storage_exception.hpp>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "storage/cloud_http.h"

namespace tarn {
namespace {

namespace http = Azure::Core::Http;
using Azure::Core::Context;
using Azure::Core::Credentials::TokenCredential;

constexpr size_t kMaxAccounts = 1000;
constexpr const char* kSent = "Sent";  // the code of a request that went out unanswered
constexpr auto kDomains = std::to_array<std::string_view>(
    {".dfs.core.windows.net", ".dfs.core.usgovcloudapi.net", ".dfs.core.chinacloudapi.cn"});

class TextStream final : public Azure::Core::IO::BodyStream {
 public:
  explicit TextStream(std::string text) : text_(std::move(text)) {}
  int64_t Length() const override { return std::ssize(text_); }

 private:
  size_t OnRead(uint8_t* buffer, size_t count, const Context& /*context*/) override {
    count = text_.copy(reinterpret_cast<char*>(buffer), count, offset_);
    offset_ += count;
    return count;
  }

  std::string text_;
  size_t offset_ = 0;
};

// The SDK's own transport sends a request again, and says nothing, when its connection dies, so a
// conditional write could not know what became of it.
class Transport final : public http::HttpTransport {
 public:
  explicit Transport(const Patience& patience) : patience_(patience) {}

  std::unique_ptr<http::RawResponse> Send(http::Request& request, const Context& context) override {
    HttpReply reply;
    try {
      reply = SendToCloud(client_, Convert(request, context), patience_);
    } catch (const RequestFailure& failure) {
      http::TransportException error(failure.cause);  // on which the SDK tries again to sign in
      if (failure.in_doubt) error.ErrorCode = kSent;
      throw std::move(error);
    }
    auto response = std::make_unique<http::RawResponse>(
        1, 1, static_cast<http::HttpStatusCode>(reply.status), "");
    for (const auto& [name, value] : reply.headers) {
      // The SDK would fail to parse an empty error, and so lose its status.
      if (!reply.body.empty() || AsciiLower(name) != "content-type")
        response->SetHeader(name, value);
    }
    response->SetBodyStream(std::make_unique<TextStream>(std::move(reply.body)));
    return response;
  }

 private:
  static HttpRequest Convert(http::Request& request, const Context& context) {
    HttpRequest plain{.url = request.GetUrl().GetAbsoluteUrl(),
                      .method = request.GetMethod().ToString()};
    for (const auto& [name, value] : request.GetHeaders()) {
      plain.headers.push_back(fmt::format("{}: {}", name, value));
    }
    if (plain.method == "PUT" || plain.method == "POST") {
      std::string& body = plain.body.emplace(request.GetBodyStream()->Length(), '\0');
      request.GetBodyStream()->ReadToCount(reinterpret_cast<uint8_t*>(body.data()), body.size(),
                                           context);
    }
    return plain;
  }

  Patience patience_;
  HttpClient client_;
};

std::shared_ptr<const TokenCredential> IdentityOf(const AzureSettings& settings,
                                                  const blobs::BlobClientOptions& storage) {
  namespace identity = Azure::Identity;
  if (!settings.account_key.empty() || !settings.sas_token.empty()) return nullptr;
  if (!settings.client_secret.empty()) {
    identity::ClientSecretCredentialOptions options;
    options.Transport = storage.Transport;
    return std::make_shared<identity::ClientSecretCredential>(
        settings.tenant_id, settings.client_id, settings.client_secret, options);
  }
  if (settings.client_id.empty()) return std::make_shared<identity::DefaultAzureCredential>();
  return std::make_shared<identity::ManagedIdentityCredential>(settings.client_id);
}

bool IsName(std::string_view text, std::string_view more) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || more.find(c) != more.npos;
  });
}

std::string_view FirstLine(std::string_view text) {
  return text.substr(0, text.find_first_of("\r\n"));
}

RequestFailure FailureOf(const Azure::Storage::StorageException& error,
                         const AzureContainer& container) {
  const int status = static_cast<int>(error.StatusCode);
  const std::string& code = error.ErrorCode;
  // A reply with no code is a proxy's, which may quote a URL that holds a token.
  RequestFailure failure = RequestFailure::OfStatus(
      status, code.empty() ? "" : fmt::format("{}: {}", code, FirstLine(error.Message)));
  if (code == "ContainerNotFound") {
    failure.kind = RequestFailure::kLasting;
    failure.hint = fmt::format("the account {} has no container {}: check both names",
                               container.account, container.name);
  } else if (code == "BlobAlreadyExists") {
    failure.kind = RequestFailure::kUnmet;
  } else if (code == "DirectoryIsNotEmpty") {
    failure.kind = RequestFailure::kAbsent;  // as every folder is
  } else if (code == "ServerBusy") {
    failure.in_doubt = false;
  } else if (code.starts_with("Lease")) {
    failure.kind = RequestFailure::kLasting;
    failure.hint = "another program holds a lease on it: wait, or break the lease";
  } else if (code == "InvalidBlockList") {
    failure.hint = "another writer replaced it during the upload: try again";
  } else if (code == "AuthorizationFailure") {
    failure.hint = "check that the account's firewall admits this machine";
  } else if (code == "AuthorizationPermissionMismatch") {
    failure.hint = fmt::format(
        "give the identity the role Storage Blob Data Contributor on {}, or the token more rights",
        container.account);
  } else if (status == 401 || status == 403) {
    failure.hint = fmt::format("check that the Azure credentials are for {} and have not expired",
                               container.account);
  }
  return failure;
}

}  // namespace

AzureContainer::AzureContainer(std::string_view authority)
    : name(authority.substr(0, authority.find('@'))),
      host(authority.substr(std::min(name.size() + 1, authority.size()))),
      account(host.substr(0, host.find('.'))) {
  if (!IsName(name, "-") || !IsName(account, "") ||
      std::ranges::count(kDomains, host.substr(account.size())) == 0) {
    throw Error(ErrorCode::kInvalidArgument, "abfss://{} names no Azure container", authority)
        .WithHint("write it in lower case, like abfss://container@account.dfs.core.windows.net");
  }
}

AzureClient::AzureClient(AzureSettings settings) : settings_(std::move(settings)) {
  options_.Transport.Transport = std::make_shared<Transport>(settings_.patience);
  options_.Retry.MaxRetries = 0;
  identity_ = IdentityOf(settings_, options_);
}

std::string AzureClient::EndpointOf(const AzureContainer& container) const {
  if (!settings_.endpoint.empty()) return settings_.endpoint;
  // The Blob service reaches accounts with and without a hierarchical namespace.
  return "https://" + std::string(container.host).replace(container.account.size(), 4, ".blob");
}

blobs::BlobServiceClient AzureClient::ServiceWith(const AzureContainer& container,
                                                  std::string_view sas_token) const {
  return blobs::BlobServiceClient(fmt::format("{}?{}", EndpointOf(container), sas_token), options_);
}

blobs::BlobServiceClient AzureClient::Connect(const AzureContainer& container) const {
  if (!settings_.account_name.empty() && container.account != settings_.account_name) {
    throw RequestFailure(
        RequestFailure::kLasting,
        fmt::format("the Azure credentials are for the account {}", settings_.account_name),
        "sign in with an identity, which reaches many accounts, in place of a key or a token");
  }
  if (identity_) return blobs::BlobServiceClient(EndpointOf(container), identity_, options_);
  if (settings_.account_key.empty()) return ServiceWith(container, settings_.sas_token);
  const auto key = std::make_shared<Azure::Storage::StorageSharedKeyCredential>(
      settings_.account_name, settings_.account_key);
  return blobs::BlobServiceClient(EndpointOf(container), key, options_);
}

blobs::BlobServiceClient AzureClient::Service(const AzureContainer& container) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = by_host_.find(container.host); found != by_host_.end()) {
    return found->second;
  }
  if (by_host_.size() >= kMaxAccounts) by_host_.clear();
  return by_host_.emplace(container.host, Connect(container)).first->second;
}

void AzureClient::Attempt(const AzureContainer& container,
                          const std::function<void()>& request) const {
  try {
    request();
  } catch (const RequestFailure&) {
    throw;
  } catch (const http::TransportException& error) {
    throw RequestFailure(RequestFailure::kUnanswered, error.what(),
                         fmt::format("check that {} can be reached", EndpointOf(container)),
                         error.ErrorCode == kSent);
  } catch (const Azure::Storage::StorageException& error) {
    throw FailureOf(error, container);
  } catch (const Azure::Core::Credentials::AuthenticationException& error) {
    std::string cause = fmt::format("cannot sign in to Azure: {:.400}", error.what());
    std::ranges::replace(cause, '\n', ' ');
    throw RequestFailure(
        RequestFailure::kLasting, cause,
        settings_.client_id.empty()
            ? "run az login, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET"
            : "check the credential's tenant_id, client_id and client_secret");
  } catch (const std::exception&) {
    // The SDK lets out whatever its parsers throw.
    throw RequestFailure(RequestFailure::kLasting, "the reply is not from Azure Storage",
                         fmt::format("check that {} is a Blob service", EndpointOf(container)),
                         true);
  }
}

int64_t ToMs(const Azure::DateTime& time) {
  const auto since_1970 = std::chrono::system_clock::time_point(time).time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since_1970).count();
}

}  // namespace tarn
