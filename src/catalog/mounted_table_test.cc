#include "catalog/mounted_table.h"

#include <condition_variable>
#include <future>

#include "catalog/test_catalog.h"

namespace tarn::catalog {
namespace {

using testing::HasSubstr;

constexpr std::string_view kFirstCommit =
    R"({"protocol":{"minReaderVersion":1,"minWriterVersion":2}})"
    "\n"
    R"({"metaData":{"id":"t","format":{"provider":"parquet"},"partitionColumns":[],)"
    R"("configuration":{},"schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"id\",)"
    R"(\"type\":\"long\",\"nullable\":true,\"metadata\":{}}]}"}})";

// Has the tables a and b, published at version 0. No watcher runs, so only loads publish.
class MountedTableTest : public CatalogTest {
 protected:
  using Loaded = Outcome<ViewPtr>;

  void Mount() {
    settings_.mounts = {{"main", "lake", folder_.url() + "/lake"}};
    store_.before_call = [this](std::string_view method, std::string_view url) {
      PassGate(fmt::format("{} {}", url, method));
    };
    Start();
    for (const char* name : {"a", "b"}) {
      Commit(name, 0);
      ASSERT_EQ(Property(Load(name).get()), "0");
    }
  }

  void TearDown() override {
    Release();
    catalog_.reset();
  }

  void Commit(std::string_view table, int version) {
    disk_->Put(fmt::format("{}/lake/{}/_delta_log/{:020}.json", folder_.url(), table, version),
               version == 0 ? kFirstCommit : R"({"commitInfo":{"operation":"WRITE"}})");
  }

  std::future<Loaded> Load(std::string_view table) {
    auto promise = std::make_shared<std::promise<Loaded>>();
    catalog_->mounts().front()->LoadTable(
        table, [promise](const Loaded& loaded) { promise->set_value(loaded); });
    return promise->get_future();
  }

  static std::string Property(const Loaded& loaded, std::string_view key = "delta-version") {
    if (loaded.error) return loaded.error->what();
    return std::string(Lookup(loaded.value->metadata().properties, key).value());
  }

  // Storage calls whose "URL METHOD" holds `text` wait until Release.
  void Hold(std::string text) {
    const std::scoped_lock lock(mutex_);
    held_text_ = std::move(text);
  }

  void Release() {
    Hold("");
    changed_.notify_all();
  }

  void WaitUntilHeld() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return held_calls_ > 0; });
  }

 private:
  void PassGate(std::string_view call) {
    std::unique_lock lock(mutex_);
    if (held_text_.empty() || call.find(held_text_) == std::string_view::npos) return;
    ++held_calls_;
    changed_.notify_all();
    changed_.wait(lock, [this] { return held_text_.empty(); });
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string held_text_;
  int held_calls_ = 0;
};

// By this call, the catch-up of table a has read the log and is not yet visible.
constexpr const char* kPublishing = "/a/_iceberg/metadata/v2.metadata.json PutIfAbsent";

TEST_F(MountedTableTest, LoadsShareOneCatchUp) {
  Mount();
  Commit("a", 1);
  Hold(kPublishing);
  std::vector<std::future<Loaded>> loads(50);
  for (auto& load : loads) load = Load("a");
  WaitUntilHeld();
  Release();
  const Loaded first = loads.back().get();
  loads.pop_back();
  EXPECT_EQ(Property(first), "1");
  for (auto& load : loads) EXPECT_EQ(load.get().value, first.value);
  EXPECT_FALSE(disk_->Stat(folder_.url() + "/lake/a/_iceberg/metadata/v3.metadata.json"));
}

TEST_F(MountedTableTest, ACatchUpDoesNotAnswerALoadThatFollowsALaterCommit) {
  Mount();
  Commit("a", 1);
  Hold(kPublishing);
  auto early = Load("a");
  WaitUntilHeld();
  Commit("a", 2);
  auto late = Load("a");
  Release();
  EXPECT_EQ(Property(early.get()), "1");
  EXPECT_EQ(Property(late.get()), "2");
}

TEST_F(MountedTableTest, SlowStorageGivesTheOldViewWithinTheLagAndThenARefusal) {
  Mount();
  settings_.load_wait_ms = 50;
  Start();
  while (!Load("a").get().value) {  // a busy machine may take longer than that to read it
  }
  Commit("a", 1);
  Hold(kPublishing);
  const Loaded stale = Load("a").get();
  EXPECT_EQ(Property(stale), "0");
  EXPECT_NE(Property(stale, kLagProperty), "0");

  WaitUntilHeld();
  clock_.Skip(kMinuteMs);
  const Loaded refused = Load("a").get();
  ASSERT_TRUE(refused.error);
  EXPECT_EQ(refused.error->code(), ErrorCode::kUnavailable);
  EXPECT_THAT(refused.error->what(), HasSubstr("still being published"));
}

TEST_F(MountedTableTest, ASlowTableHoldsUpNeitherAnotherNorAStop) {
  Mount();
  Commit("b", 1);
  Hold("/lake/a/");
  auto slow = Load("a");
  WaitUntilHeld();
  EXPECT_EQ(Property(Load("b").get()), "1");
  const std::jthread stop([this] { catalog_->Stop(); });
  EXPECT_THAT(Property(slow.get()), HasSubstr("shutting down"));
  Release();
}

TEST_F(MountedTableTest, FailingStorageIsRiddenOutForTheMaximumLagOnly) {
  Mount();
  store_.FailAt(0, Fault::kCrash);
  EXPECT_EQ(Property(Load("a").get()), "0");
  clock_.Skip(kMinuteMs + 1);
  EXPECT_THAT(Property(Load("a").get()), HasSubstr("behind, at Delta version 0"));
  store_.Heal();
  EXPECT_EQ(Property(Load("a").get(), kLagProperty), "0");
}

TEST_F(MountedTableTest, AFaultAtAnyCallOfACatchUpIsNeverSilent) {
  Mount();
  for (int call = 0;; ++call) {
    const std::string version = std::to_string(call + 1);
    Commit("a", call + 1);
    const int64_t calls_before = store_.calls();
    store_.FailAt(call, Fault::kBefore);
    const Loaded loaded = Load("a").get();
    store_.Heal();
    EXPECT_EQ(Property(loaded, kLagProperty) == "0", Property(loaded) == version) << call;
    if (store_.calls() - calls_before <= call) break;
    Start();  // which forgets any pause before the next attempt
    ASSERT_EQ(Property(Load("a").get()), version) << call;
  }
}

}  // namespace
}  // namespace tarn::catalog
