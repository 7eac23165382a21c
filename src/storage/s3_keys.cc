// Keys to S3: narrowed for clients by an STS session policy, or kept here to sign their requests.
#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/utils/StringUtils.h>
#include <aws/sts/STSClient.h>
#include <aws/sts/model/AssumeRoleRequest.h>
#include <aws/sts/model/GetFederationTokenRequest.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <mutex>

#include "base/log.h"
#include "base/url.h"
#include "base/worker_pool.h"
#include "storage/key_options.h"
#include "storage/keys.h"
#include "storage/read_only_folders.h"
#include "storage/s3_client.h"
#include "storage/s3_policy.h"
#include "storage/s3_request.h"
#include "storage/s3_signature.h"

namespace tarn {
namespace {

using Config = std::map<std::string, std::string>;
using Session = Aws::Utils::Outcome<Aws::STS::Model::Credentials, Aws::STS::STSError>;

constexpr const char* kKeyId = "s3.access-key-id";
constexpr const char* kSecret = "s3.secret-access-key";
constexpr const char* kToken = "s3.session-token";

S3Settings ParseOptions(const KeyOptions& options) {
  S3Settings settings;
  ReadOptions("S3", options,
              {{"endpoint", &settings.endpoint},
               {"region", &settings.region},
               {"access_key_id", &settings.access_key_id},
               {"secret_access_key", &settings.secret_access_key},
               {"session_token", &settings.session_token},
               {"role_arn", &settings.role_arn},
               {"external_id", &settings.external_id},
               {"sts_endpoint", &settings.sts_endpoint},
               {"kms_key_arn", &settings.kms_key_arn}});
  if (!settings.role_arn.empty() && !settings.role_arn.starts_with("arn:")) {
    throw Error(ErrorCode::kInvalidArgument, "the option role_arn is not well formed")
        .WithHint("write a role as its ARN");
  }
  RequireOption(options, "access_key_id", "secret_access_key");
  RequireOption(options, "secret_access_key", "access_key_id");
  RequireOption(options, "session_token", "access_key_id");
  RequireOption(options, "external_id", "role_arn");
  return settings;
}

std::string PartitionOf(std::string_view region) {
  if (region.starts_with("cn-")) return "aws-cn";
  return region.starts_with("us-gov-") ? "aws-us-gov" : "aws";
}

// Names the principal in CloudTrail, in the 32 plain characters that both of STS's calls take.
std::string SessionName(std::string_view principal) {
  std::string name = fmt::format("tarn-{}", principal).substr(0, 32);
  const auto is_odd = [](uint8_t c) { return !std::isalnum(c) && c != '@' && c != '.'; };
  std::ranges::replace_if(name, is_odd, '-');
  return name;
}

// Two scopes that share the prefixes between them, in their order.
std::array<Scope, 2> Halve(const Scope& scope) {
  const Scope empty{.lifetime_ms = scope.lifetime_ms, .principal = scope.principal};
  std::array halves = {empty, empty};
  const size_t count = scope.write.size() + scope.read.size();
  size_t i = 0;
  for (const auto& prefix : scope.write) halves[2 * i++ / count].write.push_back(prefix);
  for (const auto& prefix : scope.read) halves[2 * i++ / count].read.push_back(prefix);
  return halves;
}

class S3Keys final : public Keys, Signer {
 public:
  explicit S3Keys(S3Settings settings) : settings_(std::move(settings)) {}

  ObjectStore& store() override {
    std::call_once(store_opened_, [this] { store_ = OpenS3Store(settings_); });
    return *store_;
  }

  std::vector<ClientCredential> Mint(const Scope& scope) override {
    const S3Client& s3 = client();
    const std::string policy =
        SessionPolicy(scope, {.is_aws = s3.IsAws(), .partition = PartitionOf(s3.region())});
    if (policy.size() > kMaxSessionPolicyBytes) return MintInHalves(scope);
    const Session session = StartSession(scope, policy);
    if (session.IsSuccess()) return CredentialsOf(session.GetResult(), scope);
    // AWS also limits a compressed form of the policy, whose size only it can tell.
    const Aws::STS::STSError& error = session.GetError();
    if (error.GetExceptionName() == "PackedPolicyTooLarge") return MintInHalves(scope);
    const int status = static_cast<int>(error.GetResponseCode());
    const bool lasting = (!error.ShouldRetry() && status > 0 && status < 500) || status == 501;
    const std::string cause = fmt::format("{} {}", error.GetExceptionName(), error.GetMessage());
    if (lasting && settings_.role_arn.empty()) {
      Log(LogLevel::kWarning, "the store mints no credentials from these keys")
          .With("error", cause);
      return {};
    }
    throw Error(lasting ? ErrorCode::kStorage : ErrorCode::kUnavailable,
                "STS minted no credentials: {}", cause)
        .WithHint(lasting ? "check the role's trust policy and its maximum session duration, and "
                            "the storage credential's external_id"
                          : "try again shortly");
  }

  std::string Presign(std::string_view url, int64_t lifetime_ms) override;

  Signer* signer() override { return this; }

  Config ClientSettings() override {
    const S3Client& s3 = client();
    Config config = {{"client.region", s3.region()}, {"s3.region", s3.region()}};
    if (!s3.endpoint().empty()) {
      config["s3.endpoint"] = s3.endpoint();
      config["s3.path-style-access"] = "true";
    }
    if (!settings_.kms_key_arn.empty()) {
      config["s3.sse.type"] = "kms";
      config["s3.sse.key"] = settings_.kms_key_arn;
    }
    return config;
  }

  StorageRequest Sign(const StorageRequest& request, const Scope& scope,
                      const ClientCredential* narrowed) override;

 private:
  // The SDK may ask the instance for its region, so it starts only when it is needed.
  const S3Client& client() {
    std::call_once(client_opened_, [this] { sts_ = client_.emplace(settings_).OpenSts(); });
    return *client_;  // NOLINT(bugprone-unchecked-optional-access)
  }

  Session StartSession(const Scope& scope, const std::string& policy) {
    const auto seconds = static_cast<int>(scope.lifetime_ms / kSecondMs);
    const auto session = [](const auto& outcome) {
      return outcome.IsSuccess() ? Session(outcome.GetResult().GetCredentials())
                                 : Session(outcome.GetError());
    };
    // On AWS, that is how a user's keys are narrowed. Other stores take AssumeRole with no role.
    if (settings_.role_arn.empty() && client().IsAws()) {
      Aws::STS::Model::GetFederationTokenRequest request;
      request.WithName(SessionName(scope.principal)).WithPolicy(policy).SetDurationSeconds(seconds);
      return session(sts_->GetFederationToken(request));
    }
    Aws::STS::Model::AssumeRoleRequest request;
    request.SetRoleSessionName(SessionName(scope.principal));
    if (!policy.empty()) request.SetPolicy(policy);
    request.SetDurationSeconds(seconds);
    if (!settings_.role_arn.empty()) request.SetRoleArn(settings_.role_arn);
    if (!settings_.external_id.empty()) request.SetExternalId(settings_.external_id);
    return session(sts_->AssumeRole(request));
  }

  // A signed URL ends with the session that signed it, and the store's own may be about to. So a
  // role signs with another, which is never more than a few minutes old.
  Aws::Auth::AWSCredentials PresigningKeys() {
    const S3Client& s3 = client();
    if (settings_.role_arn.empty()) return s3.credentials()->GetAWSCredentials();
    const std::scoped_lock lock(presigning_mutex_);
    if (SteadyMs() < presigning_until_ms_) return presigning_;
    const Session session = StartSession({.lifetime_ms = kHourMs, .principal = "sql"}, "");
    if (!session.IsSuccess()) return s3.credentials()->GetAWSCredentials();
    const auto& minted = session.GetResult();
    presigning_until_ms_ = SteadyMs() + (5 * kMinuteMs);
    return presigning_ = {minted.GetAccessKeyId(), minted.GetSecretAccessKey(),
                          minted.GetSessionToken()};
  }

  std::vector<ClientCredential> CredentialsOf(const Aws::STS::Model::Credentials& minted,
                                              const Scope& scope) {
    // A store without STS may answer any POST with a 200.
    if (minted.GetSessionToken().empty()) return {};
    ClientCredential credential{.config = ClientSettings(),
                                .expires_ms = minted.GetExpiration().Millis()};
    credential.config.insert(
        {{kKeyId, minted.GetAccessKeyId()},
         {kSecret, minted.GetSecretAccessKey()},
         {kToken, minted.GetSessionToken()},
         {"s3.session-token-expires-at-ms", std::to_string(credential.expires_ms)}});
    std::vector<ClientCredential> credentials;
    for (const auto* prefixes : {&scope.write, &scope.read}) {
      for (const std::string& prefix : *prefixes)
        credentials.emplace_back(credential).prefix = prefix;
    }
    return credentials;
  }

  std::vector<ClientCredential> MintInHalves(const Scope& scope) {
    // A half would lack the other's exceptions.
    if (scope.write.size() + scope.read.size() == 1 || !ReadOnlyFolders(scope).empty()) {
      throw Error(ErrorCode::kUnsupported,
                  "cannot mint credentials for {}: STS takes no policy so long",
                  (scope.write.empty() ? scope.read : scope.write).front())
          .WithHint("use a shorter location, or have the client ask for remote-signing");
    }
    std::vector<ClientCredential> all;
    for (const Scope& half : Halve(scope)) {
      const std::vector<ClientCredential> minted = Mint(half);
      if (minted.empty()) return {};
      all.insert(all.end(), minted.begin(), minted.end());
    }
    return all;
  }

  const S3Settings settings_;
  std::once_flag store_opened_;
  std::unique_ptr<ObjectStore> store_;
  std::once_flag client_opened_;
  std::optional<S3Client> client_;
  std::shared_ptr<Aws::STS::STSClient> sts_;
  std::mutex presigning_mutex_;
  Aws::Auth::AWSCredentials presigning_;
  int64_t presigning_until_ms_ = 0;
};

std::string Encoded(const std::string& text) {
  return Aws::Utils::StringUtils::URLEncode(text.c_str());
}

std::string EncodedPath(std::string_view text) {
  std::string path;
  for (const char c : text) path += c == '/' ? "/" : Encoded({c});
  return path;
}

std::string S3Keys::Presign(std::string_view url, int64_t lifetime_ms) {
  const UrlParts object = SplitUrl(url);
  // The first would become part of a host's name, and an HTTP client would resolve the second.
  if (Encoded(std::string(object.authority)) != object.authority ||
      object.path.find("/../") != std::string_view::npos ||
      object.path.find("/./") != std::string_view::npos) {
    return "";
  }
  const S3Client& s3 = client();
  std::string origin = s3.endpoint().substr(0, s3.endpoint().find_last_not_of('/') + 1);
  std::string path = fmt::format("/{}{}", object.authority, EncodedPath(object.path));
  if (origin.empty()) {
    // AWS's certificate does not cover a bucket with a dot in its name.
    const bool in_host = object.authority.find('.') == std::string_view::npos;
    origin = fmt::format("https://{}s3.{}.amazonaws.com{}",
                         in_host ? fmt::format("{}.", object.authority) : "", s3.region(),
                         s3.region().starts_with("cn-") ? ".cn" : "");
    if (in_host) path = EncodedPath(object.path);
  }
  if (!HasScheme(origin)) origin.insert(0, "https://");
  const UrlParts server = SplitUrl(origin);
  path.insert(0, server.path);
  const std::string address = fmt::format("{}://{}{}", server.scheme, server.authority, path);
  const Aws::Auth::AWSCredentials keys = PresigningKeys();
  if (keys.IsEmpty()) return address;  // the bucket may be public
  const AwsRequest request{.service = "s3",
                           .region = s3.region(),
                           .method = "GET",
                           .path = path,
                           .headers = {{"host", std::string(server.authority)}}};
  return address + "?" + PresignAwsRequest(request, keys, lifetime_ms / kSecondMs);
}

// Or a client could choose a folder's name so as to have its writes signed with the widest keys.
void CheckStatable(const std::string& folder) {
  size_t bytes = 0;
  const auto error =
      Attempt([&] { bytes = SessionPolicy({.write = {folder}}, {.is_aws = false}).size(); });
  if (!error && bytes <= kMaxSessionPolicyBytes) return;
  throw Error(ErrorCode::kForbidden, "cannot sign a write, since no policy can state {}", folder)
      .WithHint("use a folder with a shorter and plainer name");
}

StorageRequest S3Keys::Sign(const StorageRequest& request, const Scope& scope,
                            const ClientCredential* narrowed) {
  const S3Client& s3 = client();
  CheckedS3Request checked = CheckS3Request(request, scope, s3.endpoint(), s3.region());
  const std::string path = EncodedPath(checked.path);
  std::string query;
  for (const auto& [name, value] : checked.query) {
    query += fmt::format("{}{}={}", query.empty() ? "" : "&", name, Encoded(value));
  }
  checked.headers["host"] = checked.origin.substr(checked.origin.find("://") + 3);
  if (narrowed == nullptr && !s3.IsAws() && request.method != "GET" && request.method != "HEAD") {
    std::ranges::for_each(scope.write, CheckStatable);
  }
  // MinIO does not check a bulk deletion's body against its signature, so only a policy binds it.
  if (checked.signs_body && narrowed == nullptr && !s3.IsAws()) {
    throw Error(ErrorCode::kForbidden,
                "cannot sign a bulk deletion, since this store may take it with other keys")
        .WithHint("delete the files one by one, or use keys that the store's STS takes");
  }
  // It also obeys a copy header that was not signed, so a write has a condition that no copy meets.
  Config guards;
  if (request.method == "PUT" && !s3.IsAws()) guards["x-amz-copy-source-if-match"] = "\"never\"";
  // And a header that unpacks an archive anywhere in the bucket, which only a policy would stop.
  if (request.method == "PUT" && !s3.IsAws() && narrowed == nullptr) {
    guards["x-amz-meta-snowball-auto-extract"] = "false";
  }
  checked.headers.insert(guards.begin(), guards.end());
  const Aws::Auth::AWSCredentials keys =
      narrowed == nullptr
          ? s3.credentials()->GetAWSCredentials()
          : Aws::Auth::AWSCredentials(narrowed->config.at(kKeyId), narrowed->config.at(kSecret),
                                      narrowed->config.at(kToken));
  if (keys.IsEmpty()) {
    throw Error(ErrorCode::kStorage, "cannot sign the request: the server has no keys to S3")
        .WithHint("give it AWS credentials, or put the table in an external location");
  }
  Config added = SignAwsRequest({"s3", s3.region(), request.method, path, query, checked.headers,
                                 checked.signs_body ? std::optional(request.body) : std::nullopt},
                                keys);
  added.merge(guards);
  return {.uri = checked.origin + path + (query.empty() ? "" : "?") + query, .headers = added};
}

}  // namespace

std::unique_ptr<Keys> OpenS3Keys(const KeyOptions& options, const Clock& /*clock*/) {
  return std::make_unique<S3Keys>(ParseOptions(options));
}

}  // namespace tarn
