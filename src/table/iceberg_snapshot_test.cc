#include "table/iceberg_snapshot.h"

#include <array>

#include "base/ids.h"
#include "base/test_failure.h"
#include "iceberg/delete_file.h"
#include "iceberg/test_commits.h"
#include "schema/test_values.h"
#include "storage/test_store.h"
#include "table/manifest.h"

namespace tarn::table {
namespace {

using iceberg::ManifestContent;
using iceberg::ManifestEntry;

class IcebergSnapshotTest : public testing::Test {
 protected:
  IcebergSnapshotTest() { metadata_.location = folder_.url(); }

  ManifestEntry Data(const std::string& name, int64_t lowest_id = 0) {
    const iceberg::MetricsColumn id{1, &metadata_.CurrentSchema().columns.fields[0].type};
    const ColumnStats stats{0, lowest_id, lowest_id + 9};
    return {.sequence_number = 1,
            .file_path = batch_.Keep(folder_.url() + "/" + name),
            .file_format = "PARQUET",
            .record_count = 10,
            .metrics = EncodeMetrics({&id, 1}, {&stats, 1}, 10, batch_)};
  }

  ManifestEntry Deletes(int version, const ManifestEntry& data, int64_t position) {
    RowPositions rows;
    rows.Add(position);
    ManifestEntry entry =
        iceberg::WriteDeleteFile(store_, NewUrl(), version, data.file_path, rows, batch_);
    entry.sequence_number = 1;
    return entry;
  }

  // Adds a snapshot with just these files. Its id counts from 1, and its time is 1000 times that.
  void Commit(const std::vector<ManifestEntry>& data,
              const std::vector<ManifestEntry>& deletes = {}, bool with_list = true) {
    const int64_t id = std::ssize(metadata_.snapshots) + 1;
    iceberg::Snapshot snapshot{.snapshot_id = id, .schema_id = metadata_.current_schema_id};
    const iceberg::ManifestEncoder encoder(3, metadata_.CurrentSchema(), metadata_.DefaultSpec(),
                                           id, id);
    std::array manifests = {encoder.Encode(ManifestContent::kData, data),
                            encoder.Encode(ManifestContent::kDeletes, deletes)};
    for (auto& manifest : manifests) store_.Put(manifest.file.path = NewUrl(), manifest.bytes);
    if (with_list) {
      const std::array<const iceberg::ManifestFile*, 2> files = {&manifests[0].file,
                                                                 &manifests[1].file};
      snapshot.manifest_list = NewUrl();
      store_.Put(snapshot.manifest_list, EncodeManifestList(3, snapshot, files));
    } else {
      snapshot.other_json = fmt::format(R"({{"manifests":["{}"]}})", manifests[0].file.path);
    }
    metadata_.snapshots.emplace_back(snapshot);
    metadata_.refs["main"] = {.snapshot_id = id};
    metadata_.snapshot_log.push_back({1000 * id, id});
  }

  SnapshotPtr Open(const AsOf& as_of = {}) {
    return OpenIcebergSnapshot(
        store_, std::make_shared<iceberg::TableMetadata>(metadata_), as_of,
        [](std::string_view url) { throw Error(ErrorCode::kForbidden, "not {}", url); });
  }

  std::string NewUrl() const { return folder_.url() + "/" + RandomUuid(); }

  TempFolder folder_;
  std::unique_ptr<ObjectStore> storage_ = OpenStorage();
  FaultyStore store_{*storage_};
  iceberg::TableMetadata metadata_ = iceberg::TestTable(3);
  iceberg::EntryBatch batch_;
};

TEST_F(IcebergSnapshotTest, AVectorSupersedesPositionsAndAFileOfThemIsReadOnce) {
  const std::vector data = {Data("a"), Data("b"), Data("c")};
  ManifestEntry of_the_partition = Deletes(2, data[0], 4);
  of_the_partition.referenced_data_file = {};
  of_the_partition.metrics = {};
  Commit(data, {of_the_partition, Deletes(2, data[2], 5), Deletes(3, data[2], 6)});
  const SnapshotPtr snapshot = Open();
  const std::vector<DataFile> files = snapshot->LoadFiles({});
  EXPECT_EQ(snapshot->LoadDeletedRows(files.at(0)).Last(), 4);
  const int64_t calls = store_.calls();
  EXPECT_EQ(snapshot->LoadDeletedRows(files.at(1)).Count(), 0);
  EXPECT_EQ(Open()->LoadFiles({}).size(), 3);
  EXPECT_EQ(store_.calls(), calls);
  EXPECT_EQ(files.at(2).deleted_count, 1);
  EXPECT_EQ(snapshot->LoadDeletedRows(files.at(2)).Last(), 6);
}

TEST_F(IcebergSnapshotTest, AFilterKeepsAllOfAFilesEqualityDeletes) {
  const auto by_id = [&](int64_t lowest_id, int64_t sequence_number) {
    ManifestEntry entry = Data(fmt::format("{}-{}", lowest_id, sequence_number), lowest_id);
    entry.content = iceberg::FileContent::kEqualityDeletes;
    entry.sequence_number = sequence_number;
    entry.extras = batch_.KeepExtras({.equality_ids = std::string_view("\2\2\0", 3)});
    return entry;
  };
  Commit({Data("a", 0), Data("b", 50)}, {by_id(9, 2), by_id(10, 2), by_id(0, 1)});
  const auto files = Open()->LoadFiles({.filter = {Predicate::Op::kEq, 1, "", {Long(0)}}});
  ASSERT_EQ(files.size(), 1);
  ASSERT_EQ(files[0].equality_deletes.size(), 1);
  EXPECT_EQ(files[0].equality_deletes[0]->url, folder_.url() + "/9-2");
}

TEST_F(IcebergSnapshotTest, ThePastHasItsOwnSchemaButABranchHasTheCurrentOne) {
  Commit({Data("a")}, {}, /*with_list=*/false);
  iceberg::Schema renamed = metadata_.CurrentSchema();
  renamed.columns.fields[0].name = "number";
  metadata_.current_schema_id = ++renamed.schema_id;
  metadata_.schemas.emplace_back(renamed);
  Commit({});
  metadata_.refs["old"] = {.snapshot_id = 1};
  metadata_.refs["v1"] = {.snapshot_id = 1, .type = "tag"};
  for (const AsOf& as_of :
       {AsOf{.version = 1}, {.timestamp_ms = 1999}, {.ref = "v1"}, {.ref = "old"}}) {
    EXPECT_EQ(Open(as_of)->layout().columns.fields[0].name, as_of.ref == "old" ? "number" : "id");
    EXPECT_EQ(Open(as_of)->LoadFiles({}).size(), 1);
  }
  EXPECT_EQ(Open({.timestamp_ms = 2000})->version(), 2);
  EXPECT_FAILS(kNotFound, "as old as", Open({.timestamp_ms = 999}));
}

TEST_F(IcebergSnapshotTest, RefusesOtherFormatsAndPathsThatLeadOut) {
  ManifestEntry orc = Data("a");
  orc.file_format = "ORC";
  Commit({orc});
  EXPECT_FAILS(kUnsupported, "ORC", Open()->LoadFiles({}));
  Commit({Data("../theirs")});
  EXPECT_FAILS(kForbidden, "theirs", Open()->LoadFiles({}));
  metadata_.location += "/deeper";
  const int64_t calls = store_.calls();
  EXPECT_FAILS(kForbidden, metadata_.CurrentSnapshot()->manifest_list, Open()->LoadFiles({}));
  EXPECT_EQ(store_.calls(), calls);
}

TEST(ParseBound, ReadsADateThatWasPromoted) {
  EXPECT_EQ(ParseBound(TypeOf("timestamp"), std::string_view("\2\0\0\0", 4)), Long(2 * kDayUs));
}

}  // namespace
}  // namespace tarn::table
