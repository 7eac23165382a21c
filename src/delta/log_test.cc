#include "delta/log.h"

#include <sstream>

#include "delta/test_tables.h"

namespace tarn::delta {
namespace {

constexpr std::string_view kUuid = "80a083e8-7026-4e79-81be-64bd76c43a11";

// Expands "3", "c3" (a checkpoint), "p3.1.2" (part 1 of 2), "u3" (named by a UUID) and "z1.3" (a
// compaction).
std::string Name(const std::string& word) {
  int64_t a = 0;
  int64_t b = 0;
  int64_t c = 0;
  char dot = 0;
  std::istringstream(word.substr(std::isdigit(word[0]) ? 0 : 1)) >> a >> dot >> b >> dot >> c;
  if (word[0] == 'c') return fmt::format("{:020}.checkpoint.parquet", a);
  if (word[0] == 'p') return fmt::format("{:020}.checkpoint.{:010}.{:010}.parquet", a, b, c);
  if (word[0] == 'u') return fmt::format("{:020}.checkpoint.{}.json", a, kUuid);
  if (word[0] == 'z') return fmt::format("{:020}.{:020}.compacted.json", a, b);
  return fmt::format("{:020}.json", a);
}

std::vector<ObjectInfo> Files(const std::string& words) {
  std::vector<ObjectInfo> files;
  std::istringstream in(words);
  for (std::string word; in >> word;) files.push_back({.name = Name(word), .size = 1});
  return files;
}

std::vector<ObjectInfo> FilesOf(const Segment& segment) {
  std::vector<ObjectInfo> files = segment.checkpoint;
  for (const JsonFile& commit : segment.commits) files.push_back(commit.object);
  return files;
}

TEST(DeltaLog, ChoosesTheFewestFilesForAVersion) {
  const struct {
    std::string why, listing;
    int64_t version;
    std::string want;
  } cases[] = {
      {"commits alone", "0 1 2", 1, "0 1"},
      {"the newest checkpoint", "0 c1 1 c2 2 3", 3, "c2 3"},
      {"no later checkpoint", "0 c1 1 2 c3 3", 2, "c1 2"},
      {"a cleaned log", "c5 6", 6, "c5 6"},
      {"a checkpoint alone", "u5", 5, "u5"},
      {"all parts", "p2.1.2 p2.2.2 2 3", 3, "p2.1.2 p2.2.2 3"},
      {"a missing part", "c1 p2.1.3 p2.3.3 2", 2, "c1 2"},
      {"parts of two attempts", "c1 p2.1.2 p2.2.3 2", 2, "c1 2"},
      {"parts out of range", "c1 p2.0.2 p2.1.2 p2.3.2 2", 2, "c1 2"},
      {"the longest compaction", "0 z1.2 z1.3 1 2 3 4", 4, "0 z1.3 4"},
      {"no compaction past the version", "0 z1.3 1 2 3", 2, "0 1 2"},
      {"no compaction across the checkpoint", "z1.3 c1 2 3", 3, "c1 2 3"},
      {"no compaction that runs backward", "0 z1.0 z1.1 1", 1, "0 1"},
  };
  for (const auto& c : cases) {
    EXPECT_EQ(FilesOf(Log(Files(c.listing)).SegmentFor(c.version)), Files(c.want)) << c.why;
  }
}

TEST(DeltaLog, NamesAMissingCommit) {
  EXPECT_FAILS(kCorrupt, Name("2") + " is missing", Log(Files("0 1 3")).SegmentFor(3));
  EXPECT_FAILS(kCorrupt, Name("0") + " is missing", Log(Files("1 c2 2")).SegmentFor(1));
}

TEST(DeltaLog, PassesOverOtherNames) {
  for (const std::string& name : std::initializer_list<std::string>{
           "", "7.json", "_last_checkpoint", "." + Name("7") + ".crc", Name("7") + ".tmp",
           "00000000000000000007.crc", "00000000000000000007", "-0000000000000000007.json",
           "99999999999999999999.json", "00000000000000000007.checkpoint",
           "00000000000000000007.checkpoint.json", "00000000000000000007.checkpoint.x.parquet",
           fmt::format("00000000000000000007.{}.json", kUuid)}) {
    EXPECT_EQ(Log({{.name = name, .size = 1}}).Head(), std::nullopt) << name;
  }
  EXPECT_EQ(Log({{.name = Name("7"), .is_folder = true}}).Head(), std::nullopt);
  EXPECT_EQ(Log({{.name = Name("c7"), .size = 0}}).Head(), std::nullopt);
}

TEST(DeltaLog, KnowsHowFarBackItReaches) {
  const std::pair<const char*, int64_t> cases[] = {
      {"0 1 c2 2", 0}, {"3 4 c5 5 6", 5}, {"c2 3 c4 4", 2}, {"0 c1 1 c4 4 5", 4}, {"c9", 9}};
  for (const auto& [listing, want] : cases) {
    EXPECT_EQ(Log(Files(listing)).OldestReachable(), want) << listing;
  }
}

TEST(DeltaLog, ACheckpointStandsInForACleanedCommit) {
  const Log log(Files("c1 c2 2"));
  EXPECT_EQ(log.FindWitness(0), nullptr);
  EXPECT_EQ(log.FindWitness(1)->name, Name("c1"));
  EXPECT_EQ(log.FindWitness(2)->name, Name("2"));
}

using DeltaListing = TableTest;

TEST_F(DeltaListing, TakesLastCheckpointOnlyAsAHint) {
  for (const ObjectInfo& file : Files("0 c1 1 2 c3 3 4")) Write(file.name, "x");
  const std::pair<const char*, int64_t> first_listed[] = {{"{'version':3}", 3},
                                                          {"\xEF\xBB\xBF{'version':3}\r\n", 3},
                                                          {"{'version':1}", 1},
                                                          {"{'version':4}", 0},
                                                          {"{'version':99}", 0},
                                                          {"{'version':-3}", 0},
                                                          {"{'vers", 0},
                                                          {"[]", 0},
                                                          {"", 0}};
  for (const auto& [hint, first] : first_listed) {
    Write("_last_checkpoint", hint);
    const Log log = ListRecentLog(*store, table);
    EXPECT_EQ(log.Head(), 4) << hint;
    EXPECT_EQ(log.OldestReachable(), first) << hint;
    EXPECT_EQ(log.SegmentFor(4).checkpoint.at(0).name, Name("c3")) << hint;
  }
}

TEST_F(DeltaListing, NeedsACommit) {
  Write("_last_checkpoint", "{'version':3}");
  EXPECT_FAILS(kNotFound, "is not a Delta table", ListRecentLog(*store, table));
}

}  // namespace
}  // namespace tarn::delta
