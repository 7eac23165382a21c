#include "maintain/selection.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace tarn::maintain {
namespace {

using table::DataFile;

constexpr int64_t kTarget = 1600;

std::string Selected(std::vector<DataFile> files, Goal goal) {
  goal.file_bytes = kTarget;
  std::string urls;
  for (const Batch& batch : SelectBatches(std::move(files), goal)) {
    for (const DataFile& file : batch.files) urls += file.url;
  }
  std::ranges::sort(urls);
  return urls;
}

DataFile Marked(std::string url, int64_t deleted) {
  return {.url = std::move(url),
          .size = kTarget,
          .record_count = 100,
          .position_deletes_id = "x",
          .deleted_count = deleted};
}

DataFile Tagged(std::string url, int64_t size, std::string tag) {
  return {.url = std::move(url), .size = size, .cluster_tag = std::move(tag)};
}

TEST(SelectBatches, CompactsSmallFilesWithinAPartition) {
  EXPECT_EQ(Selected({{"a", 10}, {"b", 1100}, {"c", 1200}}, {}), "ab");
  EXPECT_EQ(Selected({{"a", 10}, {"c", 1200}}, {}), "");
  EXPECT_EQ(Selected({{"a", 10, 1, 0, {int64_t{1}}}, {"b", 10, 1, 0, {int64_t{2}}}}, {}), "");
}

TEST(SelectBatches, PurgesAFewDeletedRowsOnlyWhenAsked) {
  EXPECT_EQ(Selected({Marked("a", 1), Marked("b", 10)}, {}), "ab");
  EXPECT_EQ(Selected({Marked("a", 1), Marked("b", 10)}, {.effort = Effort::kThrifty}), "b");
}

TEST(SelectBatches, LeavesClustersWhereTheyAre) {
  const std::vector files{Tagged("a", kTarget, "new1"), Tagged("b", kTarget, "new1"),
                          Tagged("c", 10, "new2"), Tagged("d", 10, "old1"), Tagged("e", 10, "")};
  EXPECT_EQ(Selected(files, {.keys_tag = "new"}), "ce");
  EXPECT_EQ(Selected(files, {.keys_tag = "new", .effort = Effort::kFull}), "abcde");
  EXPECT_EQ(Selected({files.begin(), files.end() - 1}, {.keys_tag = "new"}), "");
}

RC_GTEST_PROP(SelectBatches, KeepsATrickleFewAtALogarithmicCost, (bool clustering)) {
  const Goal goal{
      .file_bytes = 1 << 20, .keys_tag = clustering ? "k" : "", .effort = Effort::kThrifty};
  const int64_t size = *rc::gen::inRange<int64_t>(1 << 12, 1 << 17);
  constexpr int kCommits = 200;
  std::vector<DataFile> files;
  int64_t rewritten = 0;
  for (int commit = 0; commit < kCommits; ++commit) {
    files.push_back({std::to_string(commit), size});
    for (const Batch& batch : SelectBatches(files, goal)) {
      std::set<std::string> gone;
      for (const DataFile& file : batch.files) gone.insert(file.url);
      std::erase_if(files, [&](const DataFile& file) { return gone.contains(file.url); });
      const std::string tag = "k" + std::to_string(rewritten += batch.bytes);
      for (int64_t left = batch.bytes; left > 0; left -= goal.file_bytes) {
        files.push_back(
            Tagged(tag + '-' + std::to_string(left), std::min(left, goal.file_bytes), tag));
      }
    }
  }
  RC_ASSERT(std::ssize(files) <= (kCommits * size / (goal.file_bytes / 4 * 3)) + 16);
  RC_ASSERT(rewritten <= kCommits * size * std::lround(std::log2(kCommits)));
}

}  // namespace
}  // namespace tarn::maintain
