// Google's downscoped tokens: an access token, exchanged for one within an access boundary.
#include <algorithm>
#include <mutex>

#include "base/environment.h"
#include "base/json.h"
#include "base/json_writer.h"
#include "storage/cloud_http.h"
#include "storage/cloud_store.h"
#include "storage/google_credentials.h"
#include "storage/key_options.h"
#include "storage/read_only_folders.h"

namespace tarn {
namespace {

constexpr size_t kMaxRules = 10;
constexpr int64_t kMaxLifetimeMs = kHourMs;  // more needs an organisation policy
constexpr const char* kTokenType = "urn:ietf:params:oauth:token-type:access_token";

struct Token {
  std::string text;
  int64_t expires_ms = 0;
};

// A CEL string, in which nothing but a backslash, its quote and a line's end has a meaning.
std::string CelString(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) {
    if (c == '\\' || c == '\'') quoted += '\\';
    quoted += c;
  }
  return quoted + '\'';
}

// Empty for a whole bucket.
std::string ConditionFor(std::string_view url, const Address& folder) {
  if (folder.key.empty()) return "";
  // JSON would turn bytes that are not UTF-8 into another name.
  const bool is_text = ParseJson(JsonWriter().Value(folder.key).Take()) == folder.key;
  if (!is_text || std::ranges::any_of(folder.key, [](uint8_t c) { return c < ' '; })) {
    throw Error(ErrorCode::kUnsupported, "Google cannot limit a token to exactly {}", url)
        .WithHint("use a path in UTF-8 with no control character");
  }
  return fmt::format(
      "resource.name.startsWith({}) || "
      "api.getAttribute('storage.googleapis.com/objectListPrefix', '').startsWith({})",
      CelString(fmt::format("projects/_/buckets/{}/objects/{}/", folder.bucket, folder.key)),
      CelString(folder.key + '/'));
}

void WriteRule(JsonWriter& json, std::string_view url, std::string_view role,
               const std::vector<std::string>& exceptions = {}) {
  const Address folder = AddressOf(url);
  CheckGoogleBucket(folder.bucket);
  json.BeginObject()
      .Member("availableResource", "//storage.googleapis.com/projects/_/buckets/" + folder.bucket)
      .Key("availablePermissions")
      .BeginArray()
      .Value(fmt::format("inRole:roles/storage.{}", role))
      .EndArray();
  std::string condition = ConditionFor(url, folder);
  for (const std::string& exception : exceptions) {
    condition = fmt::format("({}) && !({})", condition.empty() ? "true" : condition,
                            ConditionFor(exception, AddressOf(exception)));
  }
  if (!condition.empty()) {
    json.Key("availabilityCondition").BeginObject().Member("expression", condition).EndObject();
  }
  json.EndObject();
}

// Google's two forms of error: OAuth's, and its own.
std::string DetailOf(std::string_view body) {
  const Json reply = Json::parse(body, nullptr, false);
  for (const char* path : {"/error_description", "/error/message"}) {
    const Json::json_pointer pointer(path);
    if (reply.contains(pointer) && reply[pointer].is_string()) return reply[pointer];
  }
  return "";
}

class GoogleKeys final : public Keys {
 public:
  GoogleKeys(GoogleSettings settings, const Clock& clock)
      : settings_(std::move(settings)), clock_(clock), store_(OpenGoogleStore(settings_)) {}

  ObjectStore& store() override { return *store_; }

  std::vector<ClientCredential> Mint(const Scope& scope) override {
    if (settings_.anonymous || (scope.read.empty() && scope.write.empty())) return {};
    const std::string boundary = AccessBoundary(scope);
    const Token token = Downscope(WideToken(scope.lifetime_ms), boundary);
    std::map<std::string, std::string> config = {
        {"gcs.oauth2.token", token.text},
        {"gcs.oauth2.token-expires-at", std::to_string(token.expires_ms)}};
    if (!settings_.endpoint.empty()) config["gcs.service.host"] = settings_.endpoint;
    std::vector<ClientCredential> credentials;
    for (const auto* urls : {&scope.write, &scope.read}) {
      for (const std::string& url : *urls) credentials.push_back({url, config, token.expires_ms});
    }
    return credentials;
  }

  std::string Presign(std::string_view url, int64_t lifetime_ms) override {
    if (settings_.anonymous) return "";
    std::call_once(presigner_opened_, [this] { presigner_ = GooglePresigner(settings_); });
    return presigner_(url, lifetime_ms);
  }

 private:
  // A downscoped token ends when this one does, and only one from IAM has a lifetime of our choice.
  Token WideToken(int64_t lifetime_ms) {
    const GoogleSignIn own(*OwnCredentials(settings_));
    google::cloud::AccessToken signed_in;
    if (const auto failure = Retry(settings_.patience, [&] { signed_in = own.Token(); })) {
      throw failure->OfRead("get", "a token");
    }
    // IAM lets an account act as itself only if it has signed in with its key.
    const std::string account =
        settings_.service_account.empty() ? own.KeyOwner() : settings_.service_account;
    if (!account.empty()) return ActAs(account, signed_in.token, lifetime_ms);
    const auto since_1970 = signed_in.expiration.time_since_epoch();
    return {signed_in.token,
            std::chrono::duration_cast<std::chrono::milliseconds>(since_1970).count()};
  }

  Token ActAs(const std::string& account, const std::string& own_token, int64_t lifetime_ms) {
    const int64_t seconds = std::clamp(lifetime_ms, kSecondMs, kMaxLifetimeMs) / kSecondMs;
    const int64_t expires_ms = clock_.NowMs() + seconds * kSecondMs;
    const Json reply = Post(
        fmt::format("{}/v1/projects/-/serviceAccounts/{}:generateAccessToken",
                    settings_.iam_endpoint, PercentEncode(account)),
        {"Authorization: Bearer " + own_token, "Content-Type: application/json"},
        fmt::format(
            R"({{"scope":["https://www.googleapis.com/auth/cloud-platform"],"lifetime":"{}s"}})",
            seconds),
        "accessToken",
        fmt::format("enable the IAM Service Account Credentials API, and give the server's "
                    "identity roles/iam.serviceAccountTokenCreator on {}",
                    account));
    return {GetString(reply, "accessToken"), expires_ms};
  }

  Token Downscope(const Token& wide, const std::string& boundary) {
    const int64_t now_ms = clock_.NowMs();
    const Json reply = Post(
        settings_.sts_endpoint + "/v1/token", {"Content-Type: application/x-www-form-urlencoded"},
        fmt::format("grant_type={0}&subject_token_type={1}&requested_token_type={1}"
                    "&subject_token={2}&options={3}",
                    PercentEncode("urn:ietf:params:oauth:grant-type:token-exchange"),
                    PercentEncode(kTokenType), PercentEncode(wide.text), PercentEncode(boundary)),
        "access_token", "check that the identity is a service account or a user");
    const auto seconds = FindInt32(reply, "expires_in");  // absent for a user's token
    return {GetString(reply, "access_token"),
            seconds ? std::min(wide.expires_ms, now_ms + *seconds * kSecondMs) : wide.expires_ms};
  }

  // Returns an object that has a string under `token_key`.
  Json Post(const std::string& url, const std::vector<std::string>& headers,
            const std::string& body, const char* token_key, const std::string& cure) {
    Json json;
    auto failure = Retry(settings_.patience, [&] {
      const HttpReply reply = SendToCloud(http_, {url, headers, body}, settings_.patience);
      if (reply.status != 200) throw RequestFailure::OfStatus(reply.status, DetailOf(reply.body));
      json = Json::parse(reply.body, nullptr, false);
      if (!json.contains(token_key) || !json[token_key].is_string()) {
        throw RequestFailure(RequestFailure::kLasting, "the reply holds no token");
      }
    });
    if (!failure) return json;
    const bool answered = failure->kind != RequestFailure::kUnanswered;
    failure->hint = answered ? cure : "check that it can be reached";
    throw failure->OfRead("get a token from", url);
  }

  GoogleSettings settings_;
  const Clock& clock_;
  std::unique_ptr<ObjectStore> store_;
  HttpClient http_;
  std::once_flag presigner_opened_;
  std::function<std::string(std::string_view, int64_t)> presigner_;
};

void CheckServiceAccountKey(std::string_view text) {
  const Json key = Json::parse(text, nullptr, false);
  const auto has = [&](const char* name) { return key.contains(name) && key[name].is_string(); };
  if (has("client_email") && has("private_key") && has("private_key_id")) return;
  throw Error(ErrorCode::kInvalidArgument, "service_account_key is not a service account's key")
      .WithHint("give the whole text of the JSON file that Google made for it");
}

}  // namespace

std::string AccessBoundary(const Scope& scope) {
  if (scope.read.size() + scope.write.size() > kMaxRules) {
    throw Error(ErrorCode::kUnsupported, "Google limits a token to {} folders at most", kMaxRules)
        .WithHint("keep the table's files in fewer folders");
  }
  JsonWriter json;
  json.BeginObject().Key("accessBoundary").BeginObject().Key("accessBoundaryRules").BeginArray();
  // Unlike objectAdmin, objectUser cannot open an object to others.
  for (const std::string& url : scope.write)
    WriteRule(json, url, "objectUser", ReadOnlyFolders(scope));
  for (const std::string& url : scope.read) WriteRule(json, url, "objectViewer");
  // Some of Google's SDKs escape the boundary twice, so the service must unescape it twice, which
  // would turn a name's %27 into a quote. JSON's own escapes leave it nothing to unescape.
  std::string boundary;
  for (const char c : json.EndArray().EndObject().EndObject().Take()) {
    boundary += c == '%' || c == '+' ? fmt::format("\\u{:04x}", int{c}) : std::string(1, c);
  }
  return boundary;
}

GoogleSettings ParseGoogleOptions(const KeyOptions& options) {
  GoogleSettings settings;
  if (options.empty()) {
    if (const auto host =
            FindVariable({"CLOUD_STORAGE_EMULATOR_ENDPOINT", "STORAGE_EMULATOR_HOST"})) {
      settings.endpoint = host->starts_with("http") ? *host : "http://" + *host;
      settings.anonymous = true;
    }
    return settings;
  }
  ReadOptions("GCS", options,
              {{"service_account_key", &settings.service_account_key},
               {"service_account", &settings.service_account},
               {"endpoint", &settings.endpoint},
               {"iam_endpoint", &settings.iam_endpoint},
               {"sts_endpoint", &settings.sts_endpoint}},
              "service_account_key");
  // Else the server's own identity would be shown to whoever answers there.
  for (const char* endpoint : {"endpoint", "iam_endpoint", "sts_endpoint"}) {
    RequireOption(options, endpoint, "service_account_key");
  }
  if (!settings.service_account_key.empty()) CheckServiceAccountKey(settings.service_account_key);
  return settings;
}

std::unique_ptr<Keys> OpenGoogleKeys(const KeyOptions& options, const Clock& clock) {
  return std::make_unique<GoogleKeys>(ParseGoogleOptions(options), clock);
}

}  // namespace tarn
