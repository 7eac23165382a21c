#include "catalog/tables.h"

#include <filesystem>

#include "base/url.h"
#include "catalog/test_catalog.h"
#include "iceberg/test_commits.h"

namespace tarn::catalog {
namespace {

class TablesTest : public CatalogTest {
 protected:
  TablesTest() {
    Start();
    catalog_->namespaces().Create(caller_, Name("").space, {});
  }

  static RelationName Name(std::string name) { return {{"main", {"n"}}, std::move(name)}; }

  ViewPtr Create(std::string name, std::optional<std::string> location = {}) {
    return catalog_->tables().Create(
        caller_, Name(std::move(name)),
        {.location = std::move(location), .schema = *iceberg::TestTable().schemas.front()});
  }

  static TableChange Setting(std::string name, std::string_view key, std::string_view value) {
    return {Name(std::move(name)),
            iceberg::TestCommit(fmt::format(
                "{{'action': 'set-properties', 'updates': {{'{}': '{}'}}}}", key, value))};
  }

  void Commit(const std::vector<TableChange>& changes) {
    catalog_->tables().Commit(caller_, changes);
  }

  std::string Value(std::string name) {
    const ViewPtr table = catalog_->tables().Load(Name(std::move(name)));
    return std::string(Lookup(table->metadata().properties, "k").value_or(""));
  }

  std::string MetadataFile(std::string name) {
    return catalog_->relations().Get(Kind::kTable, Name(std::move(name))).metadata_location;
  }

  void Drop(std::string name, Removal removal) {
    catalog_->relations().Drop(caller_, Kind::kTable, Name(std::move(name)), removal);
  }

  void Pass(int64_t ms) {
    clock_.Skip(ms);
    catalog_->Expire();
  }

  // Returns the URL of a new file in `folder`.
  std::string Plant(std::string_view folder) {
    std::string url = JoinUrl(folder, "data/file.parquet");
    disk_->Put(url, "rows");
    return url;
  }

  bool Exists(std::string_view url) { return disk_->Stat(url).has_value(); }

  Caller caller_{.principal = {.id = "admin", .name = "admin", .is_admin = true}};
};

TEST_F(TablesTest, APowerCutLosesNoFileThatACommitNamed) {
  Create("t");
  Commit({Setting("t", "k", "1")});
  const std::string lost = MetadataFile("t");
  Commit({Setting("t", "k", "2")});
  const std::string torn = MetadataFile("t");
  const auto before = std::pair(disk_->Get(lost), disk_->Get(torn));
  disk_->Delete(lost);
  disk_->Put(torn, std::string(before.second->size(), '\0'));
  Start();
  EXPECT_EQ(std::pair(disk_->Get(lost), disk_->Get(torn)), before);
  EXPECT_EQ(Value("t"), "2");

  catalog_->SyncFiles();
  catalog_->ledger().Read(
      [](metastore::Connection& db) { EXPECT_THAT(ListUnsyncedFiles(db), testing::IsEmpty()); });
}

TEST_F(TablesTest, ATransactionIsWholeOrAbsentWhateverStorageCallFails) {
  Create("a");
  Create("b");
  std::string committed;
  int failures = 0;
  for (const Fault fault : {Fault::kBefore, Fault::kAfter, Fault::kCrash}) {
    for (int call = 0; call < 3; ++call) {
      // Too large to be kept in the metastore, so that it goes through the store.
      const std::string value(300'000 + failures, static_cast<char>('a' + call));
      store_.FailAt(call, fault);
      const auto error =
          Attempt([&] { Commit({Setting("a", "k", value), Setting("b", "k", value)}); });
      store_.Heal();
      if (error) {
        ++failures;
        EXPECT_EQ(StatusOf(error->code()).http, 500);
      } else {
        committed = value;
      }
      EXPECT_TRUE(Value("a") == committed && Value("b") == committed) << call;
    }
  }
  EXPECT_EQ(failures, 6);
}

TEST_F(TablesTest, APurgeWaitsSevenDaysAndTakesOnlyItsOwnFolder) {
  std::map<std::string, std::string> files;
  for (const char* name : {"purged", "dropped", "unregistered", "shared", "live"}) {
    files[name] = Plant(Create(name)->metadata().location);
  }
  Commit({Setting("shared", "gc.enabled", "false")});
  Drop("purged", Removal::kPurge);
  Drop("shared", Removal::kPurge);
  Drop("dropped", Removal::kDrop);
  Drop("unregistered", Removal::kUnregister);
  const std::string successor = Plant(Create("purged")->metadata().location);

  Pass(kRecoveryMs - kMinuteMs);
  EXPECT_TRUE(Exists(files["purged"]));
  Start();
  Pass(kMinuteMs);
  for (const auto& [name, url] : files) EXPECT_EQ(Exists(url), name != "purged") << name;
  EXPECT_TRUE(Exists(successor));
}

TEST_F(TablesTest, APurgeOfAnExternalTableTakesOnlyFilesThatItNamesInItsFolder) {
  const std::string folder = settings_.storage + "/test";
  Create("test", folder);
  const std::string list = Plant(folder + "/own");
  const std::string stranger = Plant(folder);
  const std::string neighbour = Plant(folder + "2");
  std::filesystem::create_symlink("../test2", SplitUrl(folder + "/link").path);
  int64_t id = 0;
  for (const std::string& url : {list, neighbour, folder + "/../test2/data/file.parquet",
                                 folder + "/link/data/file.parquet"}) {
    const std::string update =
        iceberg::AddSnapshot(++id, fmt::format("'manifest-list': '{}'", url));
    Commit({{Name("test"), iceberg::TestCommit(update)}});
  }
  Drop("test", Removal::kPurge);
  Pass(kRecoveryMs);
  EXPECT_FALSE(Exists(list));
  EXPECT_THAT(disk_->List(folder + "/metadata", ""), testing::IsEmpty());
  EXPECT_TRUE(Exists(stranger));
  EXPECT_TRUE(Exists(neighbour));
}

TEST_F(TablesTest, UsingADroppedTablesLocationCallsOffItsPurge) {
  const std::string folder = Create("a")->metadata().location;
  const std::string a_file = Plant(folder);
  const std::string b_file = Plant(Create("b")->metadata().location);
  const std::string b_metadata = MetadataFile("b");
  Drop("a", Removal::kPurge);
  Drop("b", Removal::kPurge);
  Create("new", folder);
  catalog_->tables().Register(caller_, Name("b"), b_metadata, /*overwrite=*/false);
  Drop("new", Removal::kPurge);  // it is external, so the folder is not its to lose
  Pass(kRecoveryMs);
  EXPECT_TRUE(Exists(a_file));
  EXPECT_TRUE(Exists(b_file));
  EXPECT_TRUE(Exists(b_metadata));
}

TEST_F(TablesTest, AStagedFolderIsReservedAndIsManagedOnlyOnce) {
  const ViewPtr staged = catalog_->tables().Stage(
      caller_, Name("t"), {.schema = *iceberg::TestTable().schemas.front()});
  const std::string& folder = staged->metadata().location;
  const std::string updates = fmt::format(
      "{{'action': 'assign-uuid', 'uuid': '{}'}}, {{'action': 'set-location', 'location': '{}'}},"
      "{{'action': 'add-schema', 'schema': {{'type': 'struct', 'fields': []}}}},"
      "{{'action': 'set-current-schema', 'schema-id': -1}}",
      staged->metadata().table_uuid, folder);
  const auto create = [&] {
    Commit({{Name("t"), iceberg::TestCommit(updates, "{'type': 'assert-create'}")}});
    return catalog_->relations().Get(Kind::kTable, Name("t")).managed_folder;
  };
  Start();
  EXPECT_FAILS(kNotFound, "does not exist", Value("t"));
  EXPECT_FAILS(kInvalidArgument, "overlaps", Create("other", folder));
  EXPECT_EQ(create(), folder);
  Drop("t", Removal::kUnregister);
  EXPECT_EQ(create(), "");
}

TEST_F(TablesTest, TheCacheLetsGoOfWhatIsNotUsed) {
  for (const char* name : {"idle", "busy"}) {
    Create(name);
    Commit({Setting(name, "k", std::string(kIdleCacheBytes, 'v'))});
  }
  for (int period = 0; period < 2; ++period) {
    Value("busy");
    catalog_->ShrinkCache();
  }
  EXPECT_TRUE(catalog_->relations().cache().Find(Name("busy").Key()));
  EXPECT_FALSE(catalog_->relations().cache().Find(Name("idle").Key()));
  EXPECT_EQ(Value("idle").size(), kIdleCacheBytes);
}

TEST_F(TablesTest, AFailedPurgeKeepsItsFolderReservedAndIsTriedAgain) {
  const std::string folder = Create("t")->metadata().location;
  const std::string file = Plant(folder);
  Drop("t", Removal::kPurge);
  store_.FailAt(0, Fault::kBefore);
  Pass(kRecoveryMs);
  EXPECT_TRUE(Exists(file));
  EXPECT_FAILS(kInvalidArgument, "being deleted", Create("u", folder));
  Pass(kHourMs);
  EXPECT_FALSE(std::filesystem::exists(SplitUrl(folder).path));
}

TEST_F(TablesTest, AReceiptOutlivesItsKeysAdvertisedLifetimeAndNotForEver) {
  std::ignore = catalog_->ledger().UseKey(caller_, "key", "request");
  Create("t");
  Pass(kRequestKeyLifetimeMs);
  EXPECT_EQ(catalog_->ledger().FindReceipt(caller_).value().metadata_location, MetadataFile("t"));
  Pass(kRequestKeyLifetimeMs);
  EXPECT_FALSE(catalog_->ledger().FindReceipt(caller_));
}

TEST_F(TablesTest, AMountMayNotHideANamespace) {
  settings_.mounts = {{"main", "n", folder_.url()}};
  EXPECT_FAILS(kInvalidArgument, "already exists", Start());
}

TEST_F(TablesTest, TheStorageMayNotLieInADeltaTable) {
  disk_->Put(folder_.url() + "/_delta_log/00000000000000000000.json", "{}");
  EXPECT_FAILS(kInvalidArgument, "VACUUM", Start());
}

}  // namespace
}  // namespace tarn::catalog
