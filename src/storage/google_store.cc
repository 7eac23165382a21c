// Objects in Google Cloud Storage, through its JSON API.
#include <google/cloud/storage/client.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/text.h"
#include "storage/cloud_store.h"
#include "storage/google_credentials.h"

namespace tarn {
namespace {

namespace cloud = google::cloud;
namespace gcs = cloud::storage;

constexpr const char* kWriteIdKey = "tarn-write-id";
constexpr int kPageSize = 1000;
constexpr int kMaxResumptions = 5;

std::shared_ptr<cloud::Credentials> CredentialsOf(const GoogleSettings& settings) {
  if (settings.service_account.empty()) return OwnCredentials(settings);
  return cloud::MakeImpersonateServiceAccountCredentials(OwnCredentials(settings),
                                                         settings.service_account);
}

cloud::Options OptionsOf(const GoogleSettings& settings, size_t kept_connections) {
  using std::chrono::milliseconds;
  const auto stall = std::chrono::seconds(settings.patience.stall_timeout_ms / 1000);
  const milliseconds backoff(settings.patience.first_backoff_ms);
  cloud::Options options;
  options.set<cloud::UnifiedCredentialsOption>(CredentialsOf(settings))
      .set<gcs::ConnectionPoolSizeOption>(kept_connections)
      .set<gcs::TransferStallTimeoutOption>(stall)
      .set<gcs::DownloadStallTimeoutOption>(stall)
      // Tarn retries, because a conditional write must know what became of each attempt.
      .set<gcs::RetryPolicyOption>(gcs::LimitedErrorCountRetryPolicy(0).clone())
      .set<gcs::BackoffPolicyOption>(
          gcs::ExponentialBackoffPolicy(backoff, 32 * backoff, 2).clone());
  if (!settings.endpoint.empty()) options.set<gcs::RestEndpointOption>(settings.endpoint);
  return options;
}

std::string DetailOf(const cloud::Status& status, const char* key, const std::string& otherwise) {
  const auto& details = status.error_info().metadata();
  const auto found = details.find(key);
  return found == details.end() ? otherwise : found->second;
}

// Returns 0 if the SDK has not kept it, which it does only for some replies.
int HttpStatusOf(const cloud::Status& status) {
  if (const auto kept = ParseInteger<int>(DetailOf(status, "http_status_code", ""))) return *kept;
  switch (status.code()) {
    case cloud::StatusCode::kInvalidArgument:
      return 400;
    case cloud::StatusCode::kUnauthenticated:
      return 401;
    case cloud::StatusCode::kPermissionDenied:
      return 403;
    case cloud::StatusCode::kNotFound:
      return 404;
    case cloud::StatusCode::kFailedPrecondition:
      return 412;
    case cloud::StatusCode::kOutOfRange:
      return 416;
    default:
      return 0;
  }
}

class Failures {
 public:
  explicit Failures(const GoogleSettings& settings)
      : server_(settings.endpoint.empty() ? "storage.googleapis.com" : settings.endpoint) {}

  void Check(const cloud::Status& status, const Address& object) const {
    if (!status.ok()) throw Of(status, object.bucket);
  }

  // For a request that needs no object to be there.
  void CheckInBucket(const cloud::Status& status, const Address& object) const {
    if (status.code() == cloud::StatusCode::kNotFound) throw NoBucket(object.bucket);
    Check(status, object);
  }

  RequestFailure Of(const cloud::Status& status, std::string_view bucket) const {
    const std::string message =
        DetailOf(status, "gcloud-cpp.retry.original-message", status.message());
    // Nothing but its words tells a missing bucket from a missing object, or throttling from a
    // fault.
    const auto says = [&](std::string_view words) { return message.find(words) != message.npos; };
    const int http = says("exceeded the rate limit") ? 429 : HttpStatusOf(status);
    if (says("CURL error")) {
      return {RequestFailure::kUnanswered, message,
              fmt::format("check that {} can be reached", server_), true};
    }
    if (http == 0) return {RequestFailure::kPassing, message, "", true};
    if (http == 404 && says("bucket does not exist")) return NoBucket(bucket);
    RequestFailure failure = RequestFailure::OfStatus(http, message);
    if (http == 401) failure.hint = kGoogleSignInHint;
    if (http == 403) {
      failure.hint = fmt::format("give the identity roles/storage.objectUser on {}", bucket);
    }
    return failure;
  }

 private:
  RequestFailure NoBucket(std::string_view bucket) const {
    return {RequestFailure::kLasting, "its bucket does not exist",
            fmt::format("{} has no bucket {}: check its name", server_, bucket)};
  }

  std::string server_;
};

ObjectInfo InfoOf(const gcs::ObjectMetadata& object) {
  const auto since_1970 = object.updated().time_since_epoch();
  return {.name = object.name(),
          .size = static_cast<int64_t>(object.size()),
          .modified_ms = std::chrono::duration_cast<std::chrono::milliseconds>(since_1970).count(),
          .tag = std::to_string(object.generation())};
}

// Lends each request a client of its own, with one kept connection. A client that threads share
// mixes curl's handles between them, and since 8.21 those share a count that is not atomic.
class Clients {
 public:
  explicit Clients(cloud::Options options) : options_(std::move(options)) {}

  // With a token, it uses that in place of the options' credentials.
  std::shared_ptr<gcs::Client> Borrow(const cloud::AccessToken& token = {}) {
    const auto give_back = [this, key = token.token](gcs::Client* client) {
      std::unique_ptr<gcs::Client> owned(client);
      const std::scoped_lock lock(mutex_);
      if (key == token_) idle_.push_back(std::move(owned));
    };
    std::unique_ptr<gcs::Client> client = TakeIdle(token.token);
    if (!client) {
      cloud::Options options = options_;
      if (!token.token.empty()) {
        options.set<cloud::UnifiedCredentialsOption>(
            cloud::MakeAccessTokenCredentials(token.token, token.expiration));
      }
      client = std::make_unique<gcs::Client>(std::move(options));
    }
    return {client.release(), give_back};
  }

 private:
  std::unique_ptr<gcs::Client> TakeIdle(const std::string& token) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(token_, token) != token) idle_.clear();
    if (idle_.empty()) return nullptr;
    std::unique_ptr<gcs::Client> client = std::move(idle_.back());
    idle_.pop_back();
    return client;
  }

  const cloud::Options options_;
  std::mutex mutex_;
  std::string token_;  // that of the idle ones
  std::vector<std::unique_ptr<gcs::Client>> idle_;
};

// A resumable upload. Only the SDK knows where to resume, so here it does the retrying.
class Session final : public CloudRequests::Parts {
 public:
  Session(gcs::Client client, const Failures& failures, Address object)
      : client_(std::move(client)),
        failures_(failures),
        object_(std::move(object)),
        stream_(
            client_.WriteObject(object_.bucket, object_.key, gcs::AutoFinalizeDisabled(),
                                cloud::Options().set<gcs::RetryPolicyOption>(
                                    gcs::LimitedErrorCountRetryPolicy(kMaxResumptions).clone()))) {
    failures_.CheckInBucket(stream_.last_status(), object_);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ~Session() override {
    // If this fails, the parts stay invisible until Google drops them after a week.
    if (!finished_) (void)client_.DeleteResumableUpload(stream_.resumable_session_id());
  }

  void Send(std::string_view part) override {
    stream_.write(part.data(), std::ssize(part));
    Check(stream_.last_status());
  }

  void Finish() override {
    stream_.Close();
    Check(stream_.metadata().status());
    finished_ = true;
  }

 private:
  void Check(const cloud::Status& status) const {
    if (status.ok() && !stream_.bad()) return;
    const RequestFailure failure = failures_.Of(status, object_.bucket);
    throw RequestFailure(RequestFailure::kLasting, failure.cause, failure.hint, true);
  }

  gcs::Client client_;
  const Failures& failures_;
  Address object_;
  gcs::ObjectWriteStream stream_;
  bool finished_ = false;
};

class GoogleRequests final : public CloudRequests {
 public:
  explicit GoogleRequests(const GoogleSettings& settings)
      : failures_(settings),
        sign_in_(*CredentialsOf(settings)),
        clients_(OptionsOf(settings, 1)),
        unpooled_(OptionsOf(settings, 0)) {}

  Contents Get(const Address& object) override {
    constexpr size_t kFirstRead = size_t{16} << 10;
    const auto client = Pooled(object);
    gcs::ObjectReadStream stream = client->ReadObject(object.bucket, object.key);
    std::string bytes;
    while (stream.good()) {
      const size_t size = bytes.size();
      bytes.resize(size + std::max(size, kFirstRead));
      bytes.resize(size + stream.read(&bytes[size], std::ssize(bytes) - size).gcount());
    }
    failures_.Check(stream.status(), object);
    return {.bytes = std::move(bytes), .tag = std::to_string(stream.generation().value_or(-1))};
  }

  size_t ReadAt(const Address& object, int64_t offset, std::span<char> into) override {
    const auto client = Pooled(object);
    gcs::ObjectReadStream stream = client->ReadObject(
        object.bucket, object.key, gcs::ReadRange(offset, offset + std::ssize(into)));
    if (!stream.headers().contains("content-range")) stream.ignore(offset);  // HTTP may send it all
    const size_t count = stream.read(into.data(), std::ssize(into)).gcount();
    failures_.Check(stream.status(), object);
    return count;
  }

  Description Describe(const Address& object) override {
    const auto found = Pooled(object)->GetObjectMetadata(object.bucket, object.key);
    failures_.Check(found.status(), object);
    return {.info = InfoOf(*found),
            .write_id = found->has_metadata(kWriteIdKey) ? found->metadata(kWriteIdKey) : ""};
  }

  // The SDK turns the pages.
  Page List(const Address& folder, const std::string& after,
            const std::string& /*token*/) override {
    Page page;
    const auto client = Pooled(folder);
    for (const auto& entry : client->ListObjectsAndPrefixes(
             folder.bucket, gcs::Prefix(folder.key), gcs::Delimiter("/"),
             gcs::MaxResults(kPageSize),
             after.empty() ? gcs::StartOffset() : gcs::StartOffset(after),
             gcs::Fields("items(name,size,updated,generation),prefixes,nextPageToken"))) {
      failures_.CheckInBucket(entry.status(), folder);
      const auto* prefix = std::get_if<std::string>(&*entry);
      page.objects.push_back(prefix != nullptr ? ObjectInfo{.name = *prefix, .is_folder = true}
                                               : InfoOf(std::get<gcs::ObjectMetadata>(*entry)));
    }
    return page;
  }

  void Put(const Address& object, std::string_view bytes, const Condition* condition) override {
    gcs::IfGenerationMatch generation;
    gcs::ObjectMetadata metadata;
    if (condition != nullptr) {
      generation = gcs::IfGenerationMatch(ParseInteger(condition->tag.value_or("0")).value_or(-1));
      metadata.upsert_metadata(kWriteIdKey, condition->write_id);
    }
    const auto insert = [&](gcs::Client& client) {
      const auto written = client.InsertObject(object.bucket, object.key, bytes, generation,
                                               gcs::WithObjectMetadata(metadata));
      failures_.CheckInBucket(written.status(), object);
    };
    condition != nullptr ? insert(Unpooled(object)) : insert(*Pooled(object));
  }

  std::unique_ptr<Parts> StartParts(const Address& object) override {
    // It may outlast a token, and this client renews its own.
    return std::make_unique<Session>(Unpooled(object), failures_, object);
  }

  void Delete(const Address& object) override {
    failures_.Check(Pooled(object)->DeleteObject(object.bucket, object.key), object);
  }

 private:
  // Comes before each request. The SDK would give a failure to sign in as the request's own, and a
  // token service's 404 would pass for an absent object.
  cloud::AccessToken SignIn(const Address& object) const {
    CheckGoogleBucket(object.bucket);
    return sign_in_.Token();
  }

  std::shared_ptr<gcs::Client> Pooled(const Address& object) {
    return clients_.Borrow(SignIn(object));
  }

  gcs::Client& Unpooled(const Address& object) {
    SignIn(object);
    return unpooled_;
  }

  Failures failures_;
  GoogleSignIn sign_in_;
  Clients clients_;
  // When a kept connection dies unanswered, curl sends the request again and says nothing.
  gcs::Client unpooled_;
};

}  // namespace

void CheckGoogleBucket(std::string_view name) {
  const auto is_plain = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); };
  const auto fits = [&](char c) { return is_plain(c) || c == '-' || c == '_' || c == '.'; };
  if (!name.empty() && is_plain(name.front()) && std::ranges::all_of(name, fits)) return;
  throw Error(ErrorCode::kInvalidArgument, "gs://{} names no bucket", name)
      .WithHint("a bucket's name has lower-case letters, digits, dots, hyphens and underscores");
}

std::function<std::string(std::string_view, int64_t)> GooglePresigner(
    const GoogleSettings& settings) {
  cloud::Options options = OptionsOf(settings, 1);
  options.set<cloud::UnifiedCredentialsOption>(OwnCredentials(settings))
      .set<gcs::IamEndpointOption>(settings.iam_endpoint + "/v1");
  const auto account = settings.service_account.empty()
                           ? gcs::SigningAccount()
                           : gcs::SigningAccount(settings.service_account);
  const gcs::Scheme scheme(settings.endpoint.starts_with("http:") ? "http" : "https");
  return [clients = std::make_shared<Clients>(options), account, scheme](std::string_view url,
                                                                         int64_t lifetime_ms) {
    const Address object = AddressOf(url);
    CheckGoogleBucket(object.bucket);
    // An HTTP client would resolve these.
    if (url.find("/../") != url.npos || url.find("/./") != url.npos) return std::string();
    auto signed_url = clients->Borrow()->CreateV4SignedUrl(
        "GET", std::string(object.bucket), std::string(object.key),
        gcs::SignedUrlDuration(std::chrono::seconds(lifetime_ms / kSecondMs)), account, scheme);
    return signed_url ? *std::move(signed_url) : "";
  };
}

std::unique_ptr<ObjectStore> OpenGoogleStore(const GoogleSettings& settings) {
  return OpenCloudStore(std::make_unique<GoogleRequests>(settings), settings.patience);
}

}  // namespace tarn
