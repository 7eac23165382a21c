#include "delta/commit.h"

#include <random>

#include "delta/test_tables.h"

namespace tarn::delta {
namespace {

using DeltaCommit = TableTest;

std::string Removes(int count) {
  std::string lines;
  while (count-- > 0) lines += fmt::format("{{'remove':{{'path':'{}'}}}}\n", count);
  return lines;
}

std::string WithoutBlankLines(std::string text) {
  text.erase(0, text.find_first_not_of('\n'));
  return text;
}

TEST_F(DeltaCommit, PiecesOfAnySizeHoldEachLineOnce) {
  std::mt19937 random(1);
  for (const int scale : {1, 1, 1, 1, 9000}) {
    std::string text;
    for (char letter = 'a'; letter < 'k'; ++letter) {
      text += std::string(1 + (random() % (8 * scale)), letter) + "\n";
    }
    if (random() % 2 == 0) text.pop_back();
    const int64_t size = WriteCommit(0, text).size;
    for (int64_t length = scale; length <= size; length += scale) {
      std::string joined;
      for (int64_t offset = 0; offset < size; offset += length) {
        joined += WithoutBlankLines(LoadLines(*store, CommitUrl(table, 0), size, offset, length));
      }
      ASSERT_TRUE(joined == text) << "in pieces of " << length;
    }
  }
}

TEST_F(DeltaCommit, ItsStartIdentifiesItAsTheWholeDoes) {
  for (const int count : {0, 1, 3000}) {
    const ObjectInfo file = WriteCommit(0, Removes(count));
    const Commit whole = LoadCommit(*store, table, 0, file);
    const Commit start = LoadCommitStart(*store, table, 0, file);
    EXPECT_EQ(whole.actions.removes.size(), count);
    EXPECT_TRUE(start.actions.removes.empty());
    EXPECT_EQ(start.fingerprint, whole.fingerprint);
    const ObjectInfo longer = WriteCommit(0, Removes(count) + "\n");
    EXPECT_NE(LoadCommitStart(*store, table, 0, longer).fingerprint, whole.fingerprint);
  }
}

TEST_F(DeltaCommit, TakesItsOwnTimestampOnlyWhereTheTableSaysSo) {
  const Definition enabled{.configuration = {{"delta.enableInCommitTimestamps", "TRUE"}}};
  const ObjectInfo file = WriteCommit(0, "{'commitInfo':{'timestamp':4,'inCommitTimestamp':5}}");
  EXPECT_EQ(LoadCommitStart(*store, table, 0, file).TimestampMs(enabled), 5);
  EXPECT_EQ(LoadCommitStart(*store, table, 0, file).TimestampMs({}), file.modified_ms);
}

TEST_F(DeltaCommit, SaysWhetherItIsDamagedOrChanging) {
  const ObjectInfo file = WriteCommit(3, "{'add':");
  EXPECT_FAILS(kCorrupt, CommitUrl(table, 3) + " is damaged", LoadCommit(*store, table, 3, file));
  WriteCommit(3, "{}");
  EXPECT_FAILS(kUnavailable, "cut short", LoadCommit(*store, table, 3, file));
  store->Delete(CommitUrl(table, 3));
  EXPECT_FAILS(kUnavailable, "deleted", LoadCommit(*store, table, 3, file));
}

}  // namespace
}  // namespace tarn::delta
