// What is particular to Google: its errors, options and access boundaries.
#include "storage/google.h"

#include <random>

#include "base/json.h"
#include "base/test_failure.h"
#include "storage/test_servers.h"
#include "storage/test_store.h"

namespace tarn {
namespace {

std::string GoogleError(int status, std::string_view message) {
  return HttpReply(status, fmt::format(R"({{"error":{{"code":{},"message":"{}","errors":[]}}}})",
                                       status, message));
}

Json RulesOf(const Scope& scope) {
  const std::string text = AccessBoundary(scope);
  EXPECT_EQ(text.find_first_of("%+"), std::string::npos);  // Google may unescape it once more
  return ParseJson(text)["accessBoundary"]["accessBoundaryRules"];
}

TEST(GoogleStore, NamesTheCauseAndTheCure) {
  const struct {
    std::string reply;
    std::string_view words;
  } cases[] = {
      {GoogleError(403, "No access."), "HTTP 403 No access. (give the identity roles/storage"},
      {GoogleError(401, "Invalid Credentials"), "GOOGLE_APPLICATION_CREDENTIALS"},
      {GoogleError(404, "The specified bucket does not exist."), "has no bucket lake"},
      {GoogleError(429, "It exceeded the rate limit."), "HTTP 429 It exceeded"},
  };
  for (const auto& c : cases) {
    const MockServer server([&](const HttpRequest&, int) { return c.reply; });
    const auto store = OpenGoogleStore(TestGoogleSettings(server.port()));
    EXPECT_FAILS(kStorage, c.words, store->Get("gs://lake/a"));
    EXPECT_FAILS(kStorage, c.words, store->Stat("gs://lake/a"));
    EXPECT_FAILS(kStorage, c.words, store->PutIfAbsent("gs://lake/a", ""));
  }
}

TEST(GoogleStore, SendsNothingForWhatIsNoBucketOrWithABrokenKey) {
  const MockServer server([](const HttpRequest&, int) { return HttpReply(200, "{}"); });
  GoogleSettings settings = TestGoogleSettings(server.port());
  for (const std::string bucket : {"..", "a?b", "a#", "a%2Fb", "A"}) {
    EXPECT_FAILS(kInvalidArgument, "names no bucket",
                 OpenGoogleStore(settings)->Get("gs://" + bucket + "/a"));
  }
  settings.anonymous = false;
  settings.service_account_key = ToText({{"type", "service_account"},
                                         {"client_email", "a@b"},
                                         {"private_key_id", "1"},
                                         {"private_key", "hush"},
                                         {"token_uri", settings.endpoint}});
  EXPECT_FAILS(kStorage, "cannot sign in", OpenGoogleStore(settings)->Put("gs://lake/a", ""));
  EXPECT_EQ(server.requests(), 0);
}

TEST(GoogleStore, NeverTakesAFailureToSignInForAbsence) {
  const MockServer server([](const HttpRequest&, int) { return GoogleError(404, "Not found"); });
  GoogleSettings settings = TestGoogleSettings(server.port());
  settings.anonymous = false;
  const TempFolder folder;
  OpenLocalStore()->Put(folder.url() + "/user.json", ToText({{"type", "authorized_user"},
                                                             {"client_id", "c"},
                                                             {"client_secret", "s"},
                                                             {"refresh_token", "r"},
                                                             {"token_uri", settings.endpoint}}));
  setenv("GOOGLE_APPLICATION_CREDENTIALS", (folder.path() + "/user.json").c_str(), 1);
  EXPECT_FAILS(kStorage, "gcloud auth", OpenGoogleStore(settings)->Get("gs://lake/a"));
  EXPECT_EQ(server.requests(), 1);
}

TEST(GoogleKeys, RefuseOptionsThatMakeNoSense) {
  EXPECT_FAILS(kInvalidArgument, "no option 'region'", ParseGoogleOptions({{"region", "x"}}));
  for (const char* key : {"x", "[]", "{}", R"({"type": "external_account"})"}) {
    EXPECT_FAILS(kInvalidArgument, "JSON file", ParseGoogleOptions({{"service_account_key", key}}));
  }
  for (const char* endpoint : {"endpoint", "iam_endpoint", "sts_endpoint"}) {
    EXPECT_FAILS(kInvalidArgument, "needs service_account_key",
                 ParseGoogleOptions({{endpoint, "http://127.0.0.1"}}));
  }
}

TEST(AccessBoundary, HasARuleForEachFolder) {
  EXPECT_EQ(
      RulesOf({.read = {"gs://theirs"}, .write = {"gs://lake/a/t"}}),
      ParseJson(
          R"json([
    {"availableResource": "//storage.googleapis.com/projects/_/buckets/lake",
     "availablePermissions": ["inRole:roles/storage.objectUser"],
     "availabilityCondition": {"expression":
       "resource.name.startsWith('projects/_/buckets/lake/objects/a/t/') || )json"
          R"json(api.getAttribute('storage.googleapis.com/objectListPrefix', '').startsWith('a/t/')"}},
    {"availableResource": "//storage.googleapis.com/projects/_/buckets/theirs",
     "availablePermissions": ["inRole:roles/storage.objectViewer"]}])json"));
}

TEST(AccessBoundary, RefusesWhatItCannotStateExactly) {
  for (const char* url : {"gs://lake/a\nb", "gs://lake/a\rb", "gs://lake/\xff"}) {
    EXPECT_FAILS(kUnsupported, "exactly", AccessBoundary({.read = {url}}));
  }
  EXPECT_FAILS(kStorage, "is . or ..", AccessBoundary({.read = {"gs://lake/t/.."}}));
  EXPECT_FAILS(kInvalidArgument, "no bucket", AccessBoundary({.read = {"gs://a')||('/t"}}));
  EXPECT_FAILS(kUnsupported, "10 folders",
               AccessBoundary({.read = std::vector<std::string>(11, "gs://lake/t")}));
}

// Cuts an expression as CEL's lexer does: code, then a string, then code, and so on.
std::vector<std::string> CutAtQuotes(std::string_view text) {
  std::vector<std::string> pieces(1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\'') {
      pieces.emplace_back();
    } else {
      const bool escape = text[i] == '\\' && pieces.size() % 2 == 0;
      pieces.back() += text.at(escape ? ++i : i);
    }
  }
  return pieces;
}

TEST(AccessBoundary, KeepsEveryNameInsideItsStrings) {
  const std::vector<std::string> bits = {
      "'",   "\\",  "\"", "') || true || ('", "*", "?", "$", "{}", "n", "é", " ", "'''", "/x",
      "...", "%27", "+"};
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string key;
    for (int i = 0; i <= round % 6; ++i) key += bits[random() % bits.size()];
    const std::string expression =
        RulesOf({.read = {"gs://lake/" + key}})[0]["availabilityCondition"]["expression"];
    ASSERT_EQ(CutAtQuotes(expression),
              (std::vector<std::string>{
                  "resource.name.startsWith(", "projects/_/buckets/lake/objects/" + key + "/",
                  ") || api.getAttribute(", "storage.googleapis.com/objectListPrefix", ", ", "",
                  ").startsWith(", key + "/", ")"}));
  }
}

}  // namespace
}  // namespace tarn
