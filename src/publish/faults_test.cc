// Whatever fails, the last good view stays readable, and the next run finishes the job.
#include <thread>

#include "base/error.h"
#include "publish/test_table.h"

namespace tarn::publish {
namespace {

const SystemClock kClock;
// With these, each run also expires snapshots and deletes files.
constexpr const char* kBriefRetention = R"("tarn.maxSnapshots":"2","tarn.gracePeriod":"0s")";

// Returns whether it got to the end.
bool TryToSync(Publisher& publisher) try {
  publisher.Sync();
  publisher.Tidy();
  return true;
} catch (const Error&) {
  return false;
}

void ExpectCurrent(const TestTable& table, Publisher& publisher) {
  ASSERT_TRUE(TryToSync(publisher));
  EXPECT_EQ(publisher.Last()->delta_version, table.version());
  EXPECT_EQ(table.HintedVersion(), table.version());
  EXPECT_TRUE(table.HasReadableView());
}

void CommitEveryKind(TestTable& table) {
  const std::string plain = table.Add();
  const std::string copied = table.Add(TestTable::Kind::kNeedsCopy);
  table.Commit();
  table.DeleteRow(copied, 1);
  table.Remove(plain);
  table.AddColumn();
  table.Commit();
}

// Returns false once `call` is past the run's last.
bool SurvivesFault(bool published, int64_t call, Fault fault) {
  TestTable table(kBriefRetention);
  FaultyStore store(table.store());
  Publisher publisher(store, kClock, {.table = table.url()});
  if (published) {
    table.Add();
    table.Commit();
    publisher.Sync();
  }
  CommitEveryKind(table);
  const int64_t before = store.calls();
  store.FailAt(call, fault);
  TryToSync(publisher);
  const bool struck = store.calls() > before + call;
  store.Heal();
  EXPECT_TRUE(table.HasReadableView());

  Publisher restarted(store, kClock, {.table = table.url()});
  ExpectCurrent(table, fault == Fault::kCrash ? restarted : publisher);
  return struck;
}

TEST(PublisherFaults, AtEveryStorageCall) {
  for (const bool published : {false, true}) {
    for (const Fault fault : {Fault::kBefore, Fault::kAfter, Fault::kCrash}) {
      int64_t call = 0;
      for (bool struck = true; struck && !HasFailure(); ++call) {
        SCOPED_TRACE(fmt::format("published {}, fault {}, call {}", published,
                                 static_cast<int>(fault), call));
        struck = SurvivesFault(published, call, fault);
      }
      EXPECT_GT(call, 20);
    }
  }
}

TEST(PublisherFaults, InARandomWalk) {
  for (int seed = 0; seed < 3 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    TestTable table(kBriefRetention);
    FaultyStore store(table.store());
    Publisher publisher(store, kClock, {.table = table.url(), .format_version = 2 + (seed % 2)});
    for (int step = 0; step < 40 && !HasFailure(); ++step) {
      SCOPED_TRACE(fmt::format("seed {}, step {}", seed, step));
      table.CommitAtRandom(random);
      store.FailAt(static_cast<int64_t>(random() % 50), static_cast<Fault>(random() % 3));
      TryToSync(publisher);
      store.Heal();
      EXPECT_TRUE(table.HasReadableView());
    }
    ExpectCurrent(table, publisher);
  }
}

// The rival publishes a later version, and sweeps, just before the chosen call.
bool SurvivesRival(int64_t call, int rival_commits) {
  TestTable table(kBriefRetention);
  FaultyStore store(table.store());
  Publisher publisher(store, kClock, {.table = table.url()});
  Publisher rival(table.store(), kClock, {.table = table.url()});
  publisher.Sync();
  CommitEveryKind(table);
  const int64_t wanted = table.version();
  std::atomic<int64_t> calls = 0;
  store.before_call = [&](std::string_view, std::string_view) {
    if (calls++ != call) return;
    for (int i = 0; i < rival_commits; ++i) {
      table.Commit();
      EXPECT_TRUE(TryToSync(rival));
    }
  };
  EXPECT_NO_THROW(publisher.Sync());
  EXPECT_NO_THROW(publisher.Tidy());
  EXPECT_GE(publisher.Last()->delta_version, wanted);
  EXPECT_TRUE(table.HasReadableView());
  if (calls > call) {
    EXPECT_EQ(table.HintedVersion(), table.version());
  }
  return calls > call;
}

TEST(PublisherRaces, WithARivalBeforeEveryStorageCall) {
  for (int64_t call = 0; !HasFailure(); ++call) {
    SCOPED_TRACE(call);
    if (!SurvivesRival(call, 3)) break;
  }
}

TEST(PublisherRaces, AStalledPublisherDoesNotWinADeletedNumber) {
  TestTable table;
  FaultyStore store(table.store());
  Publisher stalled(store, kClock, {.table = table.url()});
  stalled.Sync();
  table.Add();
  table.Commit();
  store.before_call = [&](std::string_view method, std::string_view) {
    Publisher rival(table.store(), kClock, {.table = table.url()});
    while (method == "PutIfAbsent" && table.version() < 105) {
      table.Commit();
      rival.Sync();
    }
  };
  EXPECT_EQ(stalled.Sync()->delta_version, 105);
  EXPECT_EQ(table.HintedVersion(), 105);
}

TEST(PublisherRaces, ThreadsPublishEachVersionOnce) {
  TestTable table;
  std::mt19937 random(7);  // NOLINT(cert-msc*): the seed replays a failure
  std::atomic<bool> writing = true;
  Publisher(table.store(), kClock, {.table = table.url()}).Sync();
  {
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        Publisher publisher(table.store(), kClock, {.table = table.url()});
        while (writing) EXPECT_TRUE(TryToSync(publisher));
      });
    }
    for (int step = 0; step < 25; ++step) table.CommitAtRandom(random);
    writing = false;
  }
  Publisher last(table.store(), kClock, {.table = table.url()});
  ExpectCurrent(table, last);
  EXPECT_EQ(std::ssize(last.Last()->metadata.snapshots), table.version() + 1);
}

}  // namespace
}  // namespace tarn::publish
