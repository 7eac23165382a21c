#include "delta/snapshot.h"

#include <map>
#include <mutex>
#include <random>

#include "base/url.h"
#include "delta/test_tables.h"

namespace tarn::delta {
namespace {

// For each live file's name, the number of its vector, or 0.
using Files = std::map<std::string, int64_t>;

std::string Action(std::string_view kind, std::string_view path, int64_t vector = 0,
                   size_t padding = 0) {
  const std::string descriptor = fmt::format(
      "{{'storageType':'p','pathOrInlineDv':'v','offset':{},'sizeInBytes':1,'cardinality':1}}",
      vector);
  return fmt::format("{{'{}':{{'path':'{}','size':1,'stats':'{}','deletionVector':{}}}}}\n", kind,
                     path, std::string(padding, ' '), vector == 0 ? "null" : descriptor);
}

std::string Creation(std::string_view column = "a") {
  return Actions(Column(column, "long")).ToLines();
}

class DeltaSnapshot : public TableTest {
 protected:
  Snapshot Open(int64_t version) {
    return {*store, table, ListLogFrom(*store, table, 0).SegmentFor(version)};
  }

  Files Live(int64_t version) {
    std::mutex mutex;
    Files files;
    Open(version).ScanLiveFiles([&](std::span<const FileAction> batch) {
      const std::scoped_lock lock(mutex);
      for (const FileAction& file : batch) {
        const int64_t vector = file.deletion_vector ? *file.deletion_vector->offset : 0;
        EXPECT_TRUE(files.emplace(BaseName(file.url), vector).second) << file.url << " twice";
      }
    });
    return files;
  }

  void WriteCheckpoint(int64_t version, std::string_view lines) {
    Write(fmt::format("{:020}.checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json", version),
          lines);
  }
};

TEST_F(DeltaSnapshot, ReconcilesByPathAndVector) {
  WriteCommit(0, Creation() + Action("add", "a") + Action("add", "b b") + Action("add", "c"));
  WriteCommit(1, Action("add", "a", 1) + Action("remove", "a") + Action("remove", "b%20b"));
  WriteCommit(2, Action("remove", "a", 2) + Action("remove", table + "/c") + Action("remove", "x"));
  WriteCommit(3, Action("add", "a", 2) + Action("add", "c"));
  WriteCommit(4, Action("remove", "a", 2));
  EXPECT_EQ(Live(1), (Files{{"a", 1}, {"c", 0}}));
  EXPECT_EQ(Live(2), (Files{{"a", 1}}));
  EXPECT_EQ(Live(3), (Files{{"a", 2}, {"c", 0}}));
  EXPECT_EQ(Live(4), (Files{{"c", 0}}));
}

// Replays newest first and in parallel what the model applies in order.
TEST_F(DeltaSnapshot, AgreesWithAForwardReplay) {
  std::mt19937 random(1);
  Files model;
  std::vector<Files> history = {model};
  WriteCommit(0, Creation());
  for (int version = 1; version <= 24; ++version) {
    // Some commits are large enough to be read in several pieces.
    const size_t padding = version % 5 == 0 ? 200'000 : 0;
    std::vector<std::string> lines;
    for (int file = 0; file < 30; ++file) {
      if (random() % 2 == 0) continue;
      const std::string name = std::to_string(file);
      const int64_t vector = random() % 4;
      const auto old = model.extract(name);
      if (old && old.mapped() != vector) lines.push_back(Action("remove", name, old.mapped()));
      if (vector != 3) lines.push_back(Action("add", name, model[name] = vector, padding));
    }
    std::ranges::shuffle(lines, random);
    std::string text;
    for (const std::string& line : lines) text += line;
    WriteCommit(version, text);
    history.push_back(model);
    if (version != 13) continue;
    text = Creation() + Action("remove", "tombstone");
    for (const auto& [name, vector] : model) text += Action("add", name, vector);
    WriteCheckpoint(version, text);
  }
  for (size_t version = 0; version < history.size(); ++version) {
    ASSERT_EQ(Live(version), history[version]) << version;
  }
}

TEST_F(DeltaSnapshot, TakesTheNewestOfEachTableAction) {
  const TableActions newer = Actions(Column("b", "long"), "", "{'minReaderVersion':1}");
  WriteCheckpoint(4, Creation());
  WriteCommit(5, "{'protocol':" + newer.protocol + "}");
  WriteCommit(6, "{'metaData':" + newer.metadata + "}");
  WriteCommit(7, "");
  EXPECT_EQ(Open(5).definition().columns.fields.at(0).name, "a");
  EXPECT_EQ(Open(7).definition().actions.ToLines(), newer.ToLines());
}

TEST_F(DeltaSnapshot, NamesTheFileAtFault) {
  WriteCommit(0, Creation());
  WriteCommit(1, "{'add':{'path':'a'}}");
  WriteCommit(2, Creation("b"));
  EXPECT_FAILS(kCorrupt, CommitUrl(table, 1), Live(2));
  WriteCheckpoint(3, Creation() + "{'sidecar':{'path':'gone.parquet','sizeInBytes':99}}");
  EXPECT_FAILS(kCorrupt, "_sidecars/gone.parquet is missing", Live(3));
  Write("00000000000000000004.checkpoint.parquet", "not Parquet");
  EXPECT_FAILS(kCorrupt, "4.checkpoint.parquet", Live(4));
}

TEST_F(DeltaSnapshot, AConsumersFailureEndsTheScan) {
  WriteCommit(0, Creation() + Action("add", "a", 0, 2 << 20) + Action("add", "b", 0, 2 << 20));
  EXPECT_FAILS(kStorage, "full", Open(0).ScanLiveFiles([](std::span<const FileAction>) {
    throw Error(ErrorCode::kStorage, "full");
  }));
}

}  // namespace
}  // namespace tarn::delta
