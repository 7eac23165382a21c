// What only AWS does, against a fake STS on loopback. These keys name no endpoint for S3, so no
// test here may touch their store.
#include <gmock/gmock.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <random>

#include "base/json.h"
#include "base/test_failure.h"
#include "base/url.h"
#include "base/worker_pool.h"
#include "storage/keys.h"
#include "storage/s3_policy.h"
#include "storage/s3_request.h"
#include "storage/test_servers.h"

namespace tarn {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kRole = "arn:aws:iam::210987654321:role/lake";

std::string Field(const HttpRequest& request, const std::string& name) {
  const std::string form = "&" + request.body + "&";
  const size_t start = form.find("&" + name + "=");
  if (start == std::string::npos) return "";
  const size_t value = start + name.size() + 2;
  return PercentDecode(form.substr(value, form.find('&', value) - value));
}

std::string Refusal(int status, std::string_view code) {
  return HttpReply(status, fmt::format("<ErrorResponse><Error><Code>{}</Code><Message>no</Message>"
                                       "</Error></ErrorResponse>",
                                       code));
}

class S3KeysTest : public testing::Test {
 protected:
  S3KeysTest() { TestS3Settings(sts_.port()); }

  std::string Answer(const HttpRequest& request, int number) {
    if (request.Is("GET")) {
      return HttpReply(200, R"({"AccessKeyId": "MACHINE", "SecretAccessKey": "s", "Token": "t",
                                "Expiration": "2100-01-01T00:00:00Z"})");
    }
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
    if (!refusal_.empty()) return refusal_;
    if (Field(request, "Policy").size() > packed_limit_)
      return Refusal(400, "PackedPolicyTooLarge");
    return HttpReply(
        200, fmt::format("<{0}Response><{0}Result><Credentials><AccessKeyId>id</AccessKeyId>"
                         "<SecretAccessKey>secret</SecretAccessKey><SessionToken>{1}</SessionToken>"
                         "<Expiration>2033-05-18T03:33:20Z</Expiration></Credentials></{0}Result>"
                         "</{0}Response>",
                         Field(request, "Action"), number));
  }

  std::string Url() const { return fmt::format("http://127.0.0.1:{}", sts_.port()); }

  std::unique_ptr<Keys> Open(KeyOptions options, bool with_keys = true) {
    options.insert({{"sts_endpoint", Url()}, {"region", "eu-west-1"}});
    if (with_keys) options.insert({{"access_key_id", "USER"}, {"secret_access_key", "s"}});
    return OpenS3Keys(options, clock_);
  }

  // The resources of the last policy's statement that allows `action`.
  std::vector<std::string> Resources(std::string_view action) {
    const Json policy = ParseJson(Field(requests_.back(), "Policy"));
    for (const Json& statement : policy["Statement"]) {
      if (statement["Action"].dump().find(action) != std::string::npos)
        return statement["Resource"];
    }
    return {};
  }

  const SystemClock clock_;
  const Scope scope_{.write = {"s3://b/t"}, .lifetime_ms = kHourMs, .principal = "ann o'hara"};
  std::mutex mutex_;
  std::vector<HttpRequest> requests_;
  std::string refusal_;
  size_t packed_limit_ = kMaxSessionPolicyBytes;
  MockServer sts_{std::bind_front(&S3KeysTest::Answer, this)};
};

TEST_F(S3KeysTest, AssumesAnotherAccountsRoleWithItsExternalIdAndKmsKey) {
  const auto minted =
      Open({{"role_arn", kRole}, {"external_id", "ours"}, {"kms_key_arn", "arn:key"}})
          ->Mint(scope_);
  ASSERT_FALSE(requests_.empty());
  EXPECT_EQ(Field(requests_.back(), "RoleArn"), kRole);
  EXPECT_EQ(Field(requests_.back(), "ExternalId"), "ours");
  EXPECT_EQ(Field(requests_.back(), "DurationSeconds"), "3600");
  EXPECT_EQ(Field(requests_.back(), "RoleSessionName"), "tarn-ann-o-hara");
  EXPECT_THAT(Resources("s3:PutObject"), ElementsAre("arn:aws:s3:::b/t/*"));
  EXPECT_THAT(Resources("kms:GenerateDataKey"), ElementsAre("*"));
  ASSERT_EQ(minted.size(), 1);
  EXPECT_EQ(minted[0].expires_ms, 2'000'000'000'000);
  EXPECT_EQ(minted[0].config.at("s3.sse.key"), "arn:key");
  EXPECT_FALSE(minted[0].config.contains("s3.endpoint"));
}

TEST_F(S3KeysTest, AssumesARoleWithTheMachinesOwn) {
  unsetenv("AWS_ACCESS_KEY_ID");
  unsetenv("AWS_WEB_IDENTITY_TOKEN_FILE");
  unsetenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", (Url() + "/role").c_str(), 1);
  const auto minted = Open({{"role_arn", kRole}}, /*with_keys=*/false)->Mint(scope_);
  unsetenv("AWS_CONTAINER_CREDENTIALS_FULL_URI");
  ASSERT_EQ(minted.size(), 1);
  EXPECT_THAT(requests_.back().head, HasSubstr("Credential=MACHINE/"));
}

TEST_F(S3KeysTest, FederatesAUsersKeysAndEscapesWildcards) {
  Open({{"region", "cn-north-1"}})->Mint({.read = {"s3://b/*?${x}\"é"}, .lifetime_ms = kHourMs});
  EXPECT_EQ(Field(requests_.at(0), "Action"), "GetFederationToken");
  EXPECT_THAT(Resources("s3:GetObject"), ElementsAre("arn:aws-cn:s3:::b/${*}${?}${$}{x}\"é/*"));
  EXPECT_THAT(Resources("s3:PutObject"), ElementsAre());
  EXPECT_THAT(Resources("kms:GenerateDataKey"), ElementsAre());
  EXPECT_FAILS(kUnsupported, "no bucket", Open({})->Mint({.read = {"s3://*/t"}}));
  EXPECT_FAILS(kUnsupported, "stores differ", Open({})->Mint({.read = {"s3://b/t/.."}}));
}

TEST_F(S3KeysTest, SplitsAScopeThatOnePolicyCannotHold) {
  packed_limit_ = 1200;
  Scope scope = scope_;
  for (char c = 'a'; c < 'm'; ++c) scope.read.push_back("s3://b/" + std::string(100, c));
  const auto minted = Open({{"role_arn", kRole}})->Mint(scope);
  ASSERT_EQ(minted.size(), 13);
  EXPECT_EQ(minted[0].prefix, "s3://b/t");
  for (const ClientCredential& credential : minted) {
    const auto& request = requests_.at(std::stoi(credential.config.at("s3.session-token")));
    EXPECT_THAT(Field(request, "Policy"), HasSubstr(credential.prefix.substr(5) + "/*"));
  }
  for (const auto& request : requests_) {
    EXPECT_LE(Field(request, "Policy").size(), kMaxSessionPolicyBytes);
  }
  EXPECT_FAILS(kUnsupported, "so long",
               Open({})->Mint({.read = {"s3://b/" + std::string(800, 'a')}}));
}

TEST_F(S3KeysTest, ARefusalIsAnErrorOnlyIfARoleWasNamed) {
  refusal_ = Refusal(403, "AccessDenied");
  EXPECT_FAILS(kStorage, "trust policy", Open({{"role_arn", kRole}})->Mint(scope_));
  EXPECT_TRUE(Open({})->Mint(scope_).empty());
}

TEST_F(S3KeysTest, SignsForTheHostsOfTheTablesBucketOnly) {
  const auto keys = Open({});
  const auto sign = [&](const std::string& uri) {
    return keys->signer()->Sign({.method = "GET", .uri = uri}, scope_, nullptr);
  };
  for (const char* uri : {"https://b.s3.eu-west-1.amazonaws.com/t/a%20b",
                          "https://s3.eu-west-1.amazonaws.com/b/t/a"}) {
    EXPECT_EQ(sign(uri).uri, uri);
    EXPECT_THAT(sign(uri).headers.at("authorization"), HasSubstr("/eu-west-1/s3/aws4_request"));
  }
  for (const char* uri :
       {"https://c.s3.eu-west-1.amazonaws.com/b/t/a", "https://b.s3.amazonaws.com.example/t/a",
        "https://b.s3.eu-west-1.amazonaws.com/b/t/a", "https://sts.amazonaws.com/b/t/a"}) {
    EXPECT_FAILS(kForbidden, "cannot sign", sign(uri));
  }
}

TEST_F(S3KeysTest, TheServersOwnWritesUseTheRoleAndTheKmsKey) {
  std::string head;
  const MockServer s3([&](const HttpRequest& request, int) {
    head = request.head;
    return HttpReply(200, "");
  });
  const std::string endpoint = fmt::format("http://127.0.0.1:{}", s3.port());
  Open({{"endpoint", endpoint}, {"role_arn", kRole}, {"kms_key_arn", "arn:key"}})
      ->store()
      .Put("s3://b/a", "x");
  EXPECT_THAT(head, HasSubstr("Credential=id/"));
  EXPECT_THAT(head, HasSubstr("x-amz-server-side-encryption-aws-kms-key-id: arn:key"));
}

TEST(CheckS3Request, AcceptsOnlyWhatStaysInTheTableHoweverAStoreTidiesIt) {
  const auto pieces =
      std::to_array({"/", "/", "t", "t2", "b", ".", "..", "%2F", "%2E", "%25", "*"});
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): so that a failure repeats
  int accepted = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string uri = "http://store/b/t";
    for (size_t n = random() % 7; n > 0; --n) uri += pieces.at(random() % pieces.size());
    CheckedS3Request checked;
    const StorageRequest request{.method = "PUT", .uri = uri};
    const Scope scope{.read = {"s3://b/t2"}, .write = {"s3://b/t"}};
    if (Attempt([&] { checked = CheckS3Request(request, scope, "http://store", "r"); })) continue;
    ++accepted;
    EXPECT_EQ(std::filesystem::path(checked.path).lexically_normal().string(), checked.path);
    EXPECT_TRUE(checked.path.starts_with("/b/t/")) << uri;
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace tarn
