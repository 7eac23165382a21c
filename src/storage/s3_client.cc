#include "storage/s3_client.h"

#include <aws/core/auth/AWSCredentialsProviderChain.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/EndpointResolver.h>
#include <aws/identity-management/auth/STSAssumeRoleCredentialsProvider.h>
#include <aws/sts/STSClient.h>

#include <map>
#include <mutex>

#include "base/parallel.h"
#include "storage/s3_signature.h"

namespace tarn {
namespace {

using Aws::Http::HttpResponseCode;

constexpr int kConnectTimeoutMs = 5'000;
constexpr int kRoleSessionSeconds = 3600;

// The SDK runs a rules engine for every request, though its answer does not depend on the key.
class CachedEndpoints final : public Aws::S3::Endpoint::S3EndpointProvider {
 public:
  Aws::Endpoint::ResolveEndpointOutcome ResolveEndpoint(
      const Aws::Endpoint::EndpointParameters& parameters) const override {
    std::string key;
    for (const auto& parameter : parameters) {
      if (parameter.GetName() == "Key" || parameter.GetName() == "Prefix") continue;
      key += parameter.GetName() + '=' + parameter.GetStrValueNoCheck() + '/';
    }
    const std::scoped_lock lock(mutex_);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    if (known_.size() >= kMaxBuckets) known_.clear();
    return known_[key] = S3EndpointProvider::ResolveEndpoint(parameters);
  }

 private:
  static constexpr size_t kMaxBuckets = 10'000;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Aws::Endpoint::ResolveEndpointOutcome> known_;
};

// Signs its own requests, for the reason that s3_signature.h gives.
class StsClient final : public Aws::STS::STSClient {
 public:
  StsClient(std::shared_ptr<Aws::Auth::AWSCredentialsProvider> keys,
            const Aws::STS::STSClientConfiguration& config)
      : STSClient(std::make_shared<Aws::Auth::AnonymousAWSCredentialsProvider>(), nullptr, config),
        keys_(std::move(keys)),
        region_(config.region) {}

 protected:
  void BuildHttpRequest(const Aws::AmazonWebServiceRequest& request,
                        const std::shared_ptr<Aws::Http::HttpRequest>& http) const override {
    STSClient::BuildHttpRequest(request, http);
    const auto body = request.GetBody();
    const AwsRequest plain{.service = "sts",
                           .region = region_,
                           .method = "POST",
                           .path = "/",
                           .headers = {{"host", http->GetHeaderValue("host")}},
                           .body = std::string(std::istreambuf_iterator<char>(*body), {})};
    for (const auto& [name, value] : SignAwsRequest(plain, keys_->GetAWSCredentials())) {
      http->SetHeaderValue(name, value);
    }
  }

 private:
  std::shared_ptr<Aws::Auth::AWSCredentialsProvider> keys_;
  std::string region_;
};

Aws::S3::S3ClientConfiguration Configure(const S3Settings& settings, const std::string& endpoint) {
  // The instance metadata service knows nothing of another store's region, and is slow to miss.
  Aws::S3::S3ClientConfiguration config(
      {.shouldDisableIMDS = !endpoint.empty() || !settings.region.empty()});
  if (!settings.region.empty()) config.region = settings.region;
  config.endpointOverride = endpoint;
  config.useVirtualAddressing = endpoint.empty();
  config.maxConnections = 2 * kCloudRequestsPerCore * CoreCount();
  config.connectTimeoutMs = kConnectTimeoutMs;
  config.requestTimeoutMs = settings.patience.stall_timeout_ms;
  config.allowSystemProxy = true;
  config.disableExpectHeader = true;
  // Tarn retries, because a conditional write must know what became of each attempt.
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
  // Writes carry Content-MD5, which every S3-compatible store accepts.
  config.checksumConfig.requestChecksumCalculation =
      Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  config.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  return config;
}

bool IsUnanswered(const Aws::S3::S3Error& error) {
  return error.GetErrorType() == Aws::S3::S3Errors::NETWORK_CONNECTION;
}

}  // namespace

S3Client::S3Client(const S3Settings& settings) : settings_(settings), endpoint_(settings.endpoint) {
  options_.httpOptions.installSigPipeHandler = true;
  options_.httpOptions.compliantRfc3986Encoding = true;
  options_.httpOptions.preservePathSeparators = true;
  options_.cryptoOptions.initAndCleanupOpenSSL = false;
  Aws::InitAPI(options_);  // counts its callers, as ShutdownAPI does
  if (endpoint_.empty()) {
    endpoint_ =
        Aws::Config::EndpointResolver::EndpointSource("s3", Aws::Auth::GetConfigProfileName());
  }
  if (settings.access_key_id.empty()) {
    own_credentials_ = std::make_shared<Aws::Auth::DefaultAWSCredentialsProviderChain>();
  } else {
    own_credentials_ = std::make_shared<Aws::Auth::SimpleAWSCredentialsProvider>(
        settings.access_key_id, settings.secret_access_key, settings.session_token);
  }
  const Aws::S3::S3ClientConfiguration config = Configure(settings, endpoint_);
  region_ = config.region;
  credentials_ = own_credentials_;
  if (!settings.role_arn.empty()) {
    credentials_ = std::make_shared<Aws::Auth::STSAssumeRoleCredentialsProvider>(
        settings.role_arn, "tarn", settings.external_id, kRoleSessionSeconds, OpenSts());
  }
  client_ = std::make_unique<Aws::S3::S3Client>(credentials_, std::make_shared<CachedEndpoints>(),
                                                config);
}

// The client keeps the SDK, and so its hashes, alive.
AwsSigner OpenAwsSigner(const std::string& region, const std::string& access_key_id,
                        const std::string& secret_access_key, const std::string& session_token) {
  const auto client = std::make_shared<S3Client>(S3Settings{.access_key_id = access_key_id,
                                                            .secret_access_key = secret_access_key,
                                                            .session_token = session_token,
                                                            .region = region});
  return [client](AwsRequest request) {
    return SignAwsRequest(std::move(request), client->credentials()->GetAWSCredentials());
  };
}

S3Client::~S3Client() {
  client_.reset();
  credentials_.reset();
  own_credentials_.reset();
  Aws::ShutdownAPI(options_);
}

bool S3Client::IsAws() const {
  const std::string host = Aws::Http::URI(endpoint_).GetAuthority();
  return endpoint_.empty() || host.ends_with(".amazonaws.com") ||
         host.ends_with(".amazonaws.com.cn");
}

std::shared_ptr<Aws::STS::STSClient> S3Client::OpenSts() const {
  Aws::STS::STSClientConfiguration config({.shouldDisableIMDS = true});
  config.region = region_;
  config.endpointOverride = settings_.sts_endpoint;
  // An endpoint in the settings is another store than the one that the environment describes.
  if (config.endpointOverride.empty() && settings_.endpoint.empty()) {
    config.endpointOverride =
        Aws::Config::EndpointResolver::EndpointSource("sts", Aws::Auth::GetConfigProfileName());
  }
  if (config.endpointOverride.empty() && !IsAws()) config.endpointOverride = endpoint_;
  config.connectTimeoutMs = kConnectTimeoutMs;
  config.requestTimeoutMs = settings_.patience.stall_timeout_ms;
  config.allowSystemProxy = true;
  config.disableExpectHeader = true;
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(2);
  return std::make_shared<StsClient>(own_credentials_, config);
}

std::string S3Client::HintFor(const Aws::S3::S3Error& error, std::string_view bucket) const {
  const std::string_view server = endpoint_.empty() ? std::string_view("AWS") : endpoint_;
  if (IsUnanswered(error)) {
    return fmt::format("check that {} can be reached; AWS_ENDPOINT_URL names another server",
                       server);
  }
  if (error.GetErrorType() == Aws::S3::S3Errors::NO_SUCH_BUCKET) {
    return fmt::format("{} has no bucket {}: check its name, and AWS_ENDPOINT_URL", server, bucket);
  }
  const Aws::Http::HeaderValueCollection& headers = error.GetResponseHeaders();
  const auto region = headers.find("x-amz-bucket-region");
  if (region != headers.end() && !region->second.empty() && region->second != region_ &&
      error.GetResponseCode() <= HttpResponseCode::BAD_REQUEST) {
    return fmt::format("the bucket is in another region: set AWS_REGION={}", region->second);
  }
  if (error.GetExceptionName().starts_with("ExpiredToken")) return "renew the AWS credentials";
  if (error.GetResponseCode() != HttpResponseCode::FORBIDDEN) return "";
  if (!settings_.role_arn.empty() && credentials_->GetAWSCredentials().IsEmpty()) {
    return fmt::format("{} could not be assumed: check its trust policy, and the external_id",
                       settings_.role_arn);
  }
  if (credentials_->GetAWSCredentials().IsEmpty()) {
    return "no AWS credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
           "AWS_PROFILE";
  }
  return fmt::format(
      "check that the AWS credentials are valid, and allow this and s3:ListBucket on {}", bucket);
}

RequestFailure S3Client::FailureOf(const Aws::S3::S3Error& error, std::string_view bucket) const {
  const std::string hint = HintFor(error, bucket);
  if (IsUnanswered(error)) return {RequestFailure::kUnanswered, error.GetMessage(), hint, true};
  const std::string& code = error.GetExceptionName();
  RequestFailure failure =
      error.GetResponseCode() == HttpResponseCode::REQUEST_NOT_MADE
          ? RequestFailure(RequestFailure::kLasting, error.GetMessage())
          : RequestFailure::OfStatus(
                static_cast<int>(error.GetResponseCode()),
                code.empty() ? error.GetMessage() : code + ": " + error.GetMessage());
  failure.hint = hint;
  if (code == "SlowDown") failure.in_doubt = false;
  if (error.GetErrorType() == Aws::S3::S3Errors::NO_SUCH_BUCKET) {
    failure.kind = RequestFailure::kLasting;
  } else if (error.ShouldRetry() || code == "ConditionalRequestConflict") {
    failure.kind = RequestFailure::kPassing;
  }
  return failure;
}

}  // namespace tarn
