// What is particular to Azure: its URLs, settings, errors and hierarchical namespace.
#include "storage/azure.h"

#include "base/ids.h"
#include "base/test_failure.h"
#include "base/url.h"
#include "storage/test_servers.h"

namespace tarn {
namespace {

std::string Url(std::string_view path) { return JoinUrl(kTestContainer, path); }

std::string AzureError(int status, std::string_view code) {
  return HttpReply(
      status, fmt::format("<Error><Code>{}</Code><Message>m\nRequestId:1</Message></Error>", code),
      "Content-Type: application/xml\r\n");
}

std::unique_ptr<ObjectStore> StoreAt(const MockServer& server) {
  return OpenAzureStore(TestAzureSettings(server.port()));
}

TEST(AzureStore, NamesTheCauseAndTheCure) {
  const struct {
    std::string reply;
    std::string_view words;
  } cases[] = {
      {AzureError(403, "AuthorizationPermissionMismatch"), "Storage Blob Data Contributor"},
      {AzureError(403, "AuthorizationFailure"), "firewall"},
      {AzureError(401, "InvalidAuthenticationInfo"), "have not expired"},
      {AzureError(404, "ContainerNotFound"), "has no container lake"},
      {AzureError(412, "LeaseIdMissing"), "break the lease"},
      {AzureError(503, "ServerBusy"), "HTTP 503 ServerBusy: m"},
      {HttpReply(403, "", "Content-Type: application/xml\r\n"), "HTTP 403"},
  };
  for (const auto& c : cases) {
    const MockServer server([&](const HttpRequest&, int) { return c.reply; });
    EXPECT_FAILS(kStorage, c.words, StoreAt(server)->Get(Url("a")));
    EXPECT_FAILS(kStorage, c.words, StoreAt(server)->PutIfAbsent(Url("a"), ""));
  }
}

TEST(AzureStore, SendsNothingForAnotherHostAccountOrPath) {
  const MockServer server([](const HttpRequest&, int) { return HttpReply(200, ""); });
  const auto store = StoreAt(server);
  for (const std::string authority :
       {"lake", "lake@tarntest", "lake@tarntest.invalid", "@tarntest.dfs.core.windows.net",
        "lake@tarntest.dfs.core.windows.net.invalid", "lake@tarntest.x.dfs.core.windows.net",
        "lake@tarntest#.dfs.core.windows.net", "..@tarntest.dfs.core.windows.net",
        "Lake@tarntest.dfs.core.windows.net"}) {
    EXPECT_FAILS(kInvalidArgument, "names no Azure container",
                 store->Get("abfss://" + authority + "/a"));
  }
  EXPECT_FAILS(kStorage, "are for the account tarntest",
               store->Get("abfss://lake@other.dfs.core.windows.net/a"));
  EXPECT_FAILS(kStorage, "backslash", store->Get(Url("t/..\\other")));
  EXPECT_FAILS(kStorage, "backslash", store->List(Url("t/..\\other"), ""));
  EXPECT_EQ(server.requests(), 0);
}

// Azurite has no hierarchical namespace, so this makes its folders as the Blob service shows them.
TEST(AzureStore, TakesAMarkedBlobForAFolder) {
  const int port = AzuritePort();
  const auto store = OpenAzureStore(TestAzureSettings(port));
  const std::string root = RandomUuid();
  for (const char* folder : {"empty", "full"}) {
    const HttpRequest mark{.head = fmt::format("PUT /tarntest/lake/{}/{}?{} HTTP/1.1\r\n"
                                               "Host: 127.0.0.1\r\nContent-Length: 0\r\n"
                                               "x-ms-blob-type: BlockBlob\r\n"
                                               "x-ms-meta-hdi_isfolder: true\r\n",
                                               root, folder, kTestSasToken)};
    ASSERT_TRUE(Forward(mark, port).starts_with("HTTP/1.1 201"));
    const std::string url = JoinUrl(Url(root), folder);
    std::string bytes(1, '\0');
    EXPECT_EQ(store->Get(url), std::nullopt);
    EXPECT_EQ(store->Stat(url), std::nullopt);
    EXPECT_EQ(store->ReadAt(url, 0, bytes), std::nullopt);
    EXPECT_EQ(store->ReadAt(url, 5, bytes), std::nullopt);
  }
  store->Put(Url(root + "/full/a"), "");
  const std::vector<ObjectInfo> folders = {{.name = "empty", .is_folder = true},
                                           {.name = "full", .is_folder = true}};
  EXPECT_TRUE(store->List(Url(root), "") == folders);
  const MockServer server(
      [](const HttpRequest&, int) { return AzureError(409, "DirectoryIsNotEmpty"); });
  EXPECT_NO_THROW(StoreAt(server)->Delete(Url("full")));
}

// Azurite's pages hold 5,000 names.
TEST(AzureStore, FollowsPagesEvenPastAnEmptyOne) {
  const MockServer server([](const HttpRequest& request, int number) {
    if (number > 0 && request.head.find(fmt::format("marker=m{}", number)) == std::string::npos) {
      return AzureError(400, "WrongMarker");
    }
    const auto entry = fmt::format("<BlobPrefix><Name>t/{}/</Name></BlobPrefix>", number);
    return HttpReply(200, fmt::format("<EnumerationResults ContainerName=\"lake\"><Blobs>{}</Blobs>"
                                      "<NextMarker>{}</NextMarker></EnumerationResults>",
                                      number == 1 ? "" : entry,
                                      number < 2 ? fmt::format("m{}", number + 1) : ""));
  });
  const std::vector<ObjectInfo> folders = {{.name = "0", .is_folder = true},
                                           {.name = "2", .is_folder = true}};
  EXPECT_TRUE(StoreAt(server)->List(Url("t"), "") == folders);
}

TEST(AzureKeys, ReachStorageByKeyOrTokenAndVendNeither) {
  const AzureSettings test = TestAzureSettings(AzuritePort());
  const SystemClock clock;
  const std::string start = "AccountName=tarntest;BlobEndpoint=" + test.endpoint;
  for (const KeyOptions& options : std::vector<KeyOptions>{
           {{"account_name", "tarntest"},
            {"endpoint", test.endpoint},
            {"account_key", test.account_key}},
           {{"account_name", "tarntest"},
            {"endpoint", test.endpoint + '/'},
            {"sas_token", kTestSasToken}},
           {{"connection_string", start + ";AccountKey=" + test.account_key + ";"}},
           {{"connection_string", start + ";SharedAccessSignature=?" + kTestSasToken}}}) {
    const auto keys = OpenAzureKeys(options, clock);
    const std::string url = Url(RandomUuid());
    keys->store().Put(url, "x");
    EXPECT_EQ(keys->store().Get(url), "x");
    EXPECT_TRUE(keys->Mint({.read = {url}, .lifetime_ms = kHourMs}).empty());
  }
}

TEST(AzureKeys, KeepATokenOutOfErrors) {
  const MockServer server([](const HttpRequest& request, int) {
    return HttpReply(403, request.head, "Content-Type: text/html\r\n");
  });
  AzureSettings settings = TestAzureSettings(server.port());
  settings.account_key.clear();
  settings.sas_token = "sig=hush";
  EXPECT_FAILS(kStorage, "HTTP 403", OpenAzureStore(settings)->Get(Url("a")));
  EXPECT_FALSE(
      FailsWith(ErrorCode::kStorage, "hush", [&] { OpenAzureStore(settings)->Get(Url("a")); }));
}

TEST(AzureKeys, RefuseOptionsThatMakeNoSense) {
  const struct {
    KeyOptions options;
    std::string_view words;
  } cases[] = {
      {{{"region", "x"}}, "the options are account_key"},
      {{{"account_key", "YQ=="}}, "add the option account_name"},
      {{{"account_name", "a"}, {"account_key", "not*base"}}, "Base64"},
      {{{"account_name", "a"}, {"account_key", "YQ=="}, {"client_id", "c"}}, "more than one"},
      {{{"client_id", "c"}, {"client_secret", "s"}}, "needs tenant_id"},
      {{{"account_name", "a"}, {"endpoint", "https://127.0.0.1"}}, "needs client_secret"},
      {{{"account_name", "a"}, {"sas_token", "s"}, {"endpoint", "127.0.0.1"}}, "not well formed"},
      {{{"connection_string", "AccountName=a;BlobEndpoint=https://127.0.0.1"}}, "holds no secret"},
  };
  for (const auto& c : cases) EXPECT_FAILS(kInvalidArgument, c.words, ParseAzureOptions(c.options));
  const AzureSettings portal = ParseAzureOptions(
      {{"connection_string",
        "BlobEndpoint=https://a1.blob.core.windows.net/;SharedAccessSignature=sv=1"}});
  EXPECT_EQ(portal.account_name, "a1");
  EXPECT_EQ(portal.sas_token, "sv=1");
}

TEST(AzureKeys, RefuseAPathThatAzureWouldReadAsAnother) {
  const MockServer server([](const HttpRequest&, int) { return HttpReply(400, ""); });
  const std::string endpoint = TestAzureSettings(server.port()).endpoint;
  setenv("AZURE_AUTHORITY_HOST", endpoint.c_str(), 1);
  const SystemClock clock;
  const auto keys = OpenAzureKeys({{"account_name", "tarntest"},
                                   {"endpoint", endpoint},
                                   {"tenant_id", "t"},
                                   {"client_id", "c"},
                                   {"client_secret", "s"}},
                                  clock);
  for (const char* path : {"t.", "t ", "a//t", "t/", "t\\..", "t\nx", "a./t"}) {
    EXPECT_FAILS(kUnsupported, "exactly", keys->Mint({.read = {Url(path)}})) << path;
  }
  EXPECT_FAILS(kStorage, "is . or ..", keys->Mint({.write = {Url("t/..")}}));
  EXPECT_EQ(server.requests(), 0);
}

}  // namespace
}  // namespace tarn
