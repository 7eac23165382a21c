#include "base/ids.h"

#include <gmock/gmock.h>

#include <set>

#include "base/test_bytes.h"

namespace tarn {
namespace {

TEST(RandomIds, AreWellFormedAndDistinct) {
  std::set<std::string> uuids;
  std::set<int64_t> ids;
  for (int i = 0; i < 200; ++i) {
    ASSERT_THAT(*uuids.insert(RandomUuid()).first,
                testing::MatchesRegex(
                    "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"));
    ASSERT_GT(*ids.insert(RandomId()).first, 0);
  }
  EXPECT_EQ(uuids.size(), 200);
  EXPECT_EQ(ids.size(), 200);
}

TEST(FormatUuid, KeepsTheOrderOfBytes) {
  EXPECT_EQ(FormatUuid(Unhex("00112233445566778899AABBCCDDEEFF")),
            "00112233-4455-6677-8899-aabbccddeeff");
}

// Repaired copies are named by it, so it may never change. The value is xxHash's own.
TEST(Fingerprint, IsXxh3) {
  EXPECT_EQ(Fingerprint::Of("").Hex(), "99aa06d3014798d86001c324468d497f");
  EXPECT_NE(Fingerprint::Of({"\0", 1}), Fingerprint::Of(""));
}

TEST(Fingerprint, ReadsOnlyItsOwnHex) {
  const Fingerprint small{.high = 1, .low = UINT64_MAX};
  EXPECT_EQ(small.Hex(), "0000000000000001ffffffffffffffff");
  EXPECT_EQ(Fingerprint::FromHex(small.Hex()), small);
  for (const std::string& text : {std::string(31, '0'), std::string(33, '0'), std::string(32, 'g'),
                                  "-" + std::string(31, '0')}) {
    EXPECT_EQ(Fingerprint::FromHex(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace tarn
