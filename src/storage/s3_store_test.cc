// How the S3 store meets S3's own errors. cloud_store_test.cc has what all clouds share.
#include "base/test_failure.h"
#include "storage/test_servers.h"

namespace tarn {
namespace {

constexpr std::string_view kUrl = "s3://lake/a";
const char* const kHangUp = "";

std::string S3Error(int status, std::string_view code, std::string_view headers = "") {
  return HttpReply(status, fmt::format("<Error><Code>{}</Code><Message>m</Message></Error>", code),
                   headers);
}

std::unique_ptr<ObjectStore> StoreAt(const MockServer& server) {
  return OpenS3Store(TestS3Settings(server.port()));
}

MockServer::Answer Always(std::string reply) {
  return [reply](const HttpRequest&, int) { return reply; };
}

TEST(S3Store, RetriesWhatMayPass) {
  const std::string cut_short =
      "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 10\r\n\r\n012";
  for (const std::string& failure :
       {S3Error(503, "SlowDown"), S3Error(500, "InternalError"), HttpReply(502, "<html>"),
        HttpReply(429, ""), S3Error(400, "RequestTimeout"), cut_short, std::string(kHangUp)}) {
    const MockServer server([&](const HttpRequest&, int number) {
      return number % 3 < 2 ? failure : HttpReply(200, "0123456789");
    });
    const auto store = StoreAt(server);
    EXPECT_EQ(store->Get(kUrl), "0123456789") << failure;
    std::string bytes(10, '\0');
    EXPECT_EQ(store->ReadAt(kUrl, 0, bytes), 10) << failure;
    EXPECT_EQ(bytes, "0123456789");
  }
}

TEST(S3Store, NamesTheCauseAndTheCureOfWhatLasts) {
  const struct {
    std::string reply;
    std::string_view words;
    int requests;
  } cases[] = {
      {S3Error(403, "AccessDenied"), "s3:ListBucket on lake", 1},
      {S3Error(404, "NoSuchBucket"), "has no bucket lake", 1},
      {S3Error(400, "ExpiredToken"), "renew", 1},
      {S3Error(301, "PermanentRedirect", "x-amz-bucket-region: eu-west-3\r\n"),
       "AWS_REGION=eu-west-3", 1},
      {S3Error(503, "SlowDown"), "cannot read s3://lake/a: HTTP 503 SlowDown", 6},
      {kHangUp, "can be reached", 4},
  };
  for (const auto& c : cases) {
    const MockServer server(Always(c.reply));
    EXPECT_FAILS(kStorage, c.words, StoreAt(server)->Get(kUrl));
    EXPECT_EQ(server.requests(), c.requests) << c.words;
  }
}

TEST(S3Store, RefusesAListingThatIsNoneOrNeverEnds) {
  const auto page = [](std::string_view more) {
    return fmt::format(
        "<ListBucketResult><Name>lake</Name><IsTruncated>true</IsTruncated>{}"
        "</ListBucketResult>",
        more);
  };
  for (const std::string& body : {std::string(), std::string("<html>Welcome</html>"), page(""),
                                  page("<NextContinuationToken>t</NextContinuationToken>")}) {
    const MockServer server([&](const HttpRequest&, int number) {
      return number < 5 ? HttpReply(200, body) : S3Error(400, "TooManyForThisTest");
    });
    EXPECT_FAILS(kStorage, "listing", StoreAt(server)->List(kUrl, "")) << body;
  }
}

TEST(S3Store, FindsARangeInAWholeObject) {
  const MockServer server(Always(HttpReply(200, "0123456789")));
  std::string bytes(3, '\0');
  EXPECT_EQ(StoreAt(server)->ReadAt(kUrl, 4, bytes), 3);
  EXPECT_EQ(bytes, "456");
}

TEST(S3Store, NeverAsksForAnotherKey) {
  const MockServer server([](const HttpRequest& request, int) {
    return HttpReply(200, request.head.substr(0, request.head.find(" HTTP")));
  });
  const auto store = StoreAt(server);
  for (const std::string key : {"a//b", "/a", "a/.../b"}) {
    EXPECT_EQ(store->Get("s3://lake/" + key), "GET /lake/" + key);
  }
}

}  // namespace
}  // namespace tarn
