// How every cloud's store meets errors, silence and lost replies.
#include <array>

#include "base/ids.h"
#include "base/test_failure.h"
#include "base/url.h"
#include "storage/test_servers.h"

namespace tarn {
namespace {

const char* const kHangUp = "";
// In Google's form; the others need only the status.
const char* const kTooManyRequests =
    R"({"error":{"code":429,"message":"The object exceeded the rate limit","errors":[]}})";

bool IsWrite(const HttpRequest& request) { return request.Is("PUT") || request.Is("POST"); }

class AnyCloud : public testing::TestWithParam<int> {
 protected:
  std::unique_ptr<ObjectStore> StoreAt(const MockServer& server) const {
    return cloud.StoreAt(server.port());
  }

  const TestCloud& cloud = TestClouds()[GetParam()];
  std::string url = JoinUrl(cloud.bucket, RandomUuid());
  int port = cloud.port();
  std::unique_ptr<ObjectStore> direct = cloud.StoreAt(port);
};

INSTANTIATE_TEST_SUITE_P(Storage, AnyCloud, testing::Range(0, 3),
                         [](const auto& info) { return TestClouds()[info.param].name; });

TEST_P(AnyCloud, RetriesWhatMayPass) {
  direct->Put(JoinUrl(url, "a"), "0123456789");
  for (const std::string& failure : {HttpReply(503, ""), HttpReply(500, ""), HttpReply(429, ""),
                                     HttpReply(502, "<html>"), std::string(kHangUp)}) {
    SCOPED_TRACE(failure);
    const MockServer proxy([&](const HttpRequest& request, int number) {
      return number % 3 < 2 ? failure : Forward(request, port);
    });
    const auto store = StoreAt(proxy);
    std::string bytes(3, '\0');
    EXPECT_EQ(store->Get(JoinUrl(url, "a")), "0123456789");
    EXPECT_EQ(store->ReadAt(JoinUrl(url, "a"), 4, bytes), 3);
    EXPECT_EQ(bytes, "456");
    EXPECT_EQ(store->PutIfAbsent(JoinUrl(url, "b"), "b"), PutOutcome::kCreated);
    EXPECT_EQ(store->List(url, "").size(), 2);
    store->Delete(JoinUrl(url, "b"));
  }
}

TEST_P(AnyCloud, NeverTakesPartOfAnObjectForAll) {
  direct->Put(url, "0123456789");
  bool always = false;
  const MockServer proxy([&](const HttpRequest& request, int number) {
    const std::string reply = Forward(request, port);
    return always || number % 2 == 0 ? reply.substr(0, reply.size() - 3) : reply;
  });
  const auto store = StoreAt(proxy);
  std::string bytes(8, '\0');
  EXPECT_EQ(store->Get(url), "0123456789");
  EXPECT_EQ(store->ReadAt(url, 1, bytes), 8);
  EXPECT_EQ(bytes, "12345678");
  always = true;
  EXPECT_FAILS(kStorage, url, store->Get(url));
  EXPECT_FAILS(kStorage, url, store->ReadAt(url, 1, bytes));
}

TEST_P(AnyCloud, GivesUpOnWhatDoesNotPass) {
  for (const auto& [reply, requests] :
       {std::pair{HttpReply(403, ""), 1}, {HttpReply(503, ""), 6}, {kHangUp, 4}}) {
    const MockServer server([&](const HttpRequest&, int) { return reply; });
    EXPECT_FAILS(kStorage, "cannot read " + url, StoreAt(server)->Get(url));
    EXPECT_EQ(server.requests(), requests) << reply;
  }
}

TEST_P(AnyCloud, NeverTakesAFailureForAbsence) {
  const MockServer server([](const HttpRequest&, int) { return HttpReply(403, ""); });
  const auto store = StoreAt(server);
  std::string bytes(1, '\0');
  EXPECT_FAILS(kStorage, "403", store->Stat(url));
  EXPECT_FAILS(kStorage, "403", store->ReadAt(url, 0, bytes));
  EXPECT_FAILS(kStorage, "403", store->List(url, ""));
  EXPECT_FAILS(kStorage, "403", store->Delete(url));
  EXPECT_FAILS(kStorage, "403", store->PutIfAbsent(url, ""));
}

TEST_P(AnyCloud, RefusesAWelcomePageAsAListing) {
  const MockServer server(
      [](const HttpRequest&, int) { return HttpReply(200, "<html>Hi</html>"); });
  EXPECT_FAILS(kStorage, "cannot list", StoreAt(server)->List(url, ""));
}

TEST_P(AnyCloud, GivesUpOnSilenceAndTriesAgain) {
  direct->Put(url, "late");
  const MockServer proxy([&](const HttpRequest& request, int number) {
    return number == 0 ? MockServer::kStall : Forward(request, port);
  });
  EXPECT_EQ(cloud.open(proxy.port(), {.stall_timeout_ms = 1000})->Get(url), "late");
}

TEST_P(AnyCloud, NamesAServerThatIsNotThere) {
  const int nowhere = FreePort();
  EXPECT_FAILS(kStorage, fmt::format("check that http://127.0.0.1:{}", nowhere),
               cloud.StoreAt(nowhere)->Get(url));
}

TEST_P(AnyCloud, NamesABucketThatIsNotThere) {
  const std::string folder = url.replace(url.find("lake"), 4, "pond");
  EXPECT_FAILS(kStorage, " pond: check", direct->List(folder, ""));
}

TEST_P(AnyCloud, TellsARefusedWriteFromOneInDoubt) {
  const struct {
    std::string first, later;
    ErrorCode code;
  } cases[] = {
      {HttpReply(403, ""), "", ErrorCode::kStorage},
      {HttpReply(429, kTooManyRequests), HttpReply(403, ""), ErrorCode::kStorage},
      {HttpReply(500, ""), HttpReply(403, ""), ErrorCode::kOutcomeUnknown},
      {kHangUp, HttpReply(403, ""), ErrorCode::kOutcomeUnknown},
      {kHangUp, kHangUp, ErrorCode::kOutcomeUnknown},
  };
  const std::array<std::function<void(ObjectStore&)>, 3> writes = {
      [&](ObjectStore& store) { store.Put(url, "x"); },
      [&](ObjectStore& store) { (void)store.PutIfAbsent(url, "x"); },
      [&](ObjectStore& store) { store.Delete(url); }};
  for (const auto& c : cases) {
    for (const auto& write : writes) {
      const MockServer server(
          [&](const HttpRequest&, int number) { return number == 0 ? c.first : c.later; });
      EXPECT_TRUE(FailsWith(c.code, url, [&] { write(*StoreAt(server)); })) << c.first << c.later;
    }
  }
}

TEST_P(AnyCloud, ShowsNothingOfAnUploadThatIsRefusedHalfWay) {
  int parts = 0;
  const MockServer proxy([&](const HttpRequest& request, int) {
    const bool refused = request.body.size() > 1'000'000 && ++parts > 1;
    return refused ? HttpReply(403, "") : Forward(request, port);
  });
  const auto store = StoreAt(proxy);
  const auto upload = store->StartUpload(url);
  EXPECT_FAILS(kStorage, "403", upload->Append(std::string((size_t{32} << 20) + 1, 'x')));
  EXPECT_EQ(direct->Stat(url), std::nullopt);
}

// A request for an empty key is one about the bucket, which could create or delete it.
TEST_P(AnyCloud, SendsNothingForABucketOrAPathThatClimbs) {
  const MockServer server([](const HttpRequest&, int) { return HttpReply(200, ""); });
  const auto store = StoreAt(server);
  std::string bytes(1, '\0');
  EXPECT_EQ(store->Get(cloud.bucket), std::nullopt);
  EXPECT_EQ(store->ReadAt(cloud.bucket, 0, bytes), std::nullopt);
  EXPECT_EQ(store->Stat(cloud.bucket), std::nullopt);
  store->Delete(cloud.bucket);
  EXPECT_FAILS(kStorage, cloud.bucket, store->Put(cloud.bucket, ""));
  for (const char* key : {"a/../b", "../other/b", "a/./b", "a/..", "."}) {
    EXPECT_FAILS(kStorage, "is . or ..", store->Get(JoinUrl(cloud.bucket, key)));
  }
  EXPECT_EQ(server.requests(), 0);
}

// An emulator behind a proxy that loses its reply to the first write. The flag says whether
// connections are kept open, in which case curl would try again by itself.
class LostReply : public testing::TestWithParam<std::tuple<int, bool>> {
 protected:
  void SetUp() override {
    (void)store->PutIfAbsent(url + "-first", "");
    armed = true;
  }

  std::string Relay(const HttpRequest& request) {
    if (IsWrite(request) && std::exchange(armed, false)) {
      if (arrives) Forward(request, port);
      meanwhile();
      return kHangUp;
    }
    std::string reply = Forward(request, port);
    if (std::get<bool>(GetParam())) reply.erase(reply.find(kClosingHeader), kClosingHeader.size());
    return reply;
  }

  const TestCloud& cloud = TestClouds()[std::get<int>(GetParam())];
  int port = cloud.port();
  bool armed = false;
  bool arrives = true;
  std::function<void()> meanwhile = [] {};
  std::string url = JoinUrl(cloud.bucket, RandomUuid());
  std::unique_ptr<ObjectStore> direct = cloud.StoreAt(port);
  MockServer proxy{[this](const HttpRequest& request, int) { return Relay(request); }};
  std::unique_ptr<ObjectStore> store = cloud.StoreAt(proxy.port());
};

INSTANTIATE_TEST_SUITE_P(Storage, LostReply,
                         testing::Combine(testing::Range(0, 3), testing::Bool()),
                         [](const auto& info) {
                           return TestClouds()[std::get<int>(info.param)].name +
                                  (std::get<bool>(info.param) ? "_kept" : "");
                         });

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
