// How the S3 store meets errors, silence and lost replies.
#include <array>

#include "base/ids.h"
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

TEST(S3Store, NeverTakesAFailureForAbsence) {
  const MockServer server(Always(S3Error(403, "AccessDenied")));
  const auto store = StoreAt(server);
  std::string bytes(1, '\0');
  EXPECT_FAILS(kStorage, "403", store->Stat(kUrl));
  EXPECT_FAILS(kStorage, "403", store->ReadAt(kUrl, 0, bytes));
  EXPECT_FAILS(kStorage, "403", store->List(kUrl, ""));
  EXPECT_FAILS(kStorage, "403", store->Delete(kUrl));
  EXPECT_FAILS(kStorage, "403", store->PutIfAbsent(kUrl, ""));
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
    EXPECT_FAILS(kStorage, "not an S3 listing", StoreAt(server)->List(kUrl, "")) << body;
  }
}

TEST(S3Store, GivesUpOnSilenceAndTriesAgain) {
  const MockServer server([](const HttpRequest&, int number) {
    return number == 0 ? MockServer::kStall : HttpReply(200, "late");
  });
  S3Settings settings = TestS3Settings(server.port());
  settings.stall_timeout_ms = 1000;
  EXPECT_EQ(OpenS3Store(settings)->Get(kUrl), "late");
}

TEST(S3Store, NamesAServerThatIsNotThere) {
  const S3Settings settings = TestS3Settings(FreePort());
  EXPECT_FAILS(kStorage, settings.endpoint, OpenS3Store(settings)->Get(kUrl));
}

TEST(S3Store, FindsARangeInAWholeObject) {
  const MockServer server(Always(HttpReply(200, "0123456789")));
  std::string bytes(3, '\0');
  EXPECT_EQ(StoreAt(server)->ReadAt(kUrl, 4, bytes), 3);
  EXPECT_EQ(bytes, "456");
}

TEST(S3Store, TellsARefusedWriteFromOneInDoubt) {
  const struct {
    std::string first, later;
    ErrorCode code;
  } cases[] = {
      {S3Error(403, "AccessDenied"), "", ErrorCode::kStorage},
      {S3Error(503, "SlowDown"), S3Error(503, "SlowDown"), ErrorCode::kStorage},
      {S3Error(500, "InternalError"), S3Error(503, "SlowDown"), ErrorCode::kOutcomeUnknown},
      {kHangUp, S3Error(403, "AccessDenied"), ErrorCode::kOutcomeUnknown},
      {kHangUp, kHangUp, ErrorCode::kOutcomeUnknown},
  };
  const std::array<void (*)(ObjectStore&), 3> writes = {
      [](ObjectStore& store) { store.Put(kUrl, "x"); },
      [](ObjectStore& store) { (void)store.PutIfAbsent(kUrl, "x"); },
      [](ObjectStore& store) { store.Delete(kUrl); }};
  for (const auto& c : cases) {
    for (const auto write : writes) {
      const MockServer server(
          [&](const HttpRequest&, int number) { return number == 0 ? c.first : c.later; });
      EXPECT_TRUE(FailsWith(c.code, kUrl, [&] { write(*StoreAt(server)); })) << c.first << c.later;
    }
  }
}

// A request for an empty key is one about the bucket, which could create or delete it.
TEST(S3Store, TakesABucketForAFolder) {
  const MockServer server(Always(HttpReply(200, "<ListBucketResult/>")));
  const auto store = StoreAt(server);
  std::string bytes(1, '\0');
  EXPECT_EQ(store->Get("s3://lake"), std::nullopt);
  EXPECT_EQ(store->ReadAt("s3://lake", 0, bytes), std::nullopt);
  EXPECT_EQ(store->Stat("s3://lake"), std::nullopt);
  store->Delete("s3://lake");
  EXPECT_FAILS(kStorage, "s3://lake", store->Put("s3://lake", ""));
  EXPECT_EQ(server.requests(), 0);
}

TEST(S3Store, NeverAsksForAnotherKey) {
  const MockServer server([](const HttpRequest& request, int) {
    return HttpReply(200, request.head.substr(0, request.head.find(" HTTP")));
  });
  const auto store = StoreAt(server);
  for (const std::string key : {"a//b", "/a", "a/.../b"}) {
    EXPECT_EQ(store->Get("s3://lake/" + key), "GET /lake/" + key);
  }
  for (const std::string key : {"a/../b", "../other/b", "a/./b", "a/..", "."}) {
    EXPECT_FAILS(kStorage, "is . or ..", store->Get("s3://lake/" + key));
  }
}

// MinIO behind a proxy that loses its reply to the first PUT. The parameter says whether that comes
// on a connection that was kept open, in which case it is curl that tries again.
class LostReply : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override { store->Get(url); }

  std::string Relay(const HttpRequest& request) {
    if (request.Is("PUT") && !std::exchange(lost, true)) {
      if (arrives) Forward(request, port);
      meanwhile();
      return kHangUp;
    }
    std::string reply = Forward(request, port);
    if (GetParam()) reply.erase(reply.find(kClosingHeader), kClosingHeader.size());
    return reply;
  }

  int port = MinioPort();
  bool lost = false;
  bool arrives = true;
  std::function<void()> meanwhile = [] {};
  std::string url = "s3://lake/" + RandomUuid();
  std::unique_ptr<ObjectStore> direct = OpenS3Store(TestS3Settings(port));
  MockServer proxy{[this](const HttpRequest& request, int) { return Relay(request); }};
  std::unique_ptr<ObjectStore> store = StoreAt(proxy);
};

INSTANTIATE_TEST_SUITE_P(S3Store, LostReply, testing::Bool());

std::optional<std::string> AppendMark(const std::optional<std::string>& old) {
  return old.value_or("") + "+";
}

TEST_P(LostReply, PutIfAbsentKnowsItsOwnWrite) {
  EXPECT_EQ(store->PutIfAbsent(url, "mine"), PutOutcome::kCreated);
  EXPECT_EQ(direct->Get(url), "mine");
}

TEST_P(LostReply, PutIfAbsentKnowsItsOwnEmptyWrite) {
  EXPECT_EQ(store->PutIfAbsent(url, ""), PutOutcome::kCreated);
}

TEST_P(LostReply, PutIfAbsentKnowsARivalsWriteOfTheSameBytes) {
  arrives = false;
  meanwhile = [&] { direct->Put(url, "same"); };
  EXPECT_EQ(store->PutIfAbsent(url, "same"), PutOutcome::kAlreadyExists);
}

TEST_P(LostReply, UpdateIsAppliedOnceIfItArrived) {
  direct->Put(url, "a");
  store->Update(url, AppendMark);
  EXPECT_EQ(direct->Get(url), "a+");
}

TEST_P(LostReply, UpdateIsAppliedOnceIfItDidNotArrive) {
  arrives = false;
  direct->Put(url, "a");
  store->Update(url, AppendMark);
  EXPECT_EQ(direct->Get(url), "a+");
}

TEST_P(LostReply, UpdateIsInDoubtOnceAnotherHasFollowed) {
  direct->Put(url, "a");
  meanwhile = [&] { direct->Update(url, AppendMark); };
  EXPECT_FAILS(kOutcomeUnknown, "a reply was lost", store->Update(url, AppendMark));
  EXPECT_EQ(direct->Get(url), "a++");
}

}  // namespace
}  // namespace tarn
