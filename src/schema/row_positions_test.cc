#include "schema/row_positions.h"

#include <random>
#include <set>

#include "base/test_bytes.h"
#include "base/test_failure.h"

namespace tarn {
namespace {

using Positions = std::vector<int64_t>;

Positions All(const RowPositions& rows) {
  Positions all;
  rows.ForEachRun(
      [&](std::span<const int64_t> run) { all.insert(all.end(), run.begin(), run.end()); });
  return all;
}

// 32-bit bitmaps, by Roaring's format specification.
constexpr std::string_view kSixRows =
    "3a300000 01000000 0000 0500 10000000 0300 0400 0700 0b00 1200 1d00";
constexpr std::string_view kNoRows = "3a300000 00000000";

std::string Bytes(std::initializer_list<std::string_view> parts) {
  std::string bytes;
  for (const std::string_view part : parts) bytes += Unhex(part);
  return bytes;
}

TEST(RowPositions, ReadsEachFormThatDeltaHas) {
  const Positions six = {3, 4, 7, 11, 18, 29};
  Positions high = six;
  for (int64_t& position : high) position += int64_t{1} << 32;
  const struct {
    std::string_view why;
    std::string bytes;
    Positions want;
  } cases[] = {
      {"portable", Bytes({"d1d33964 0100000000000000 00000000", kSixRows}), six},
      {"portable, empty", Bytes({"d1d33964 0000000000000000"}), {}},
      {"portable, with an empty bucket",
       Bytes({"d1d33964 0200000000000000 00000000", kNoRows, "01000000", kSixRows}), high},
      {"native", Bytes({"d0d33964 01000000 1c000000", kSixRows}), six},
      {"native, two buckets", Bytes({"d0d33964 02000000 08000000", kNoRows, "1c000000", kSixRows}),
       high},
      {"the protocol's example", Bytes({"6439d3d0 00000001 0000001c", kSixRows}), six},
  };
  for (const auto& c : cases) EXPECT_EQ(All(RowPositions::Parse(c.bytes)), c.want) << c.why;
}

TEST(RowPositions, RefusesWhatIsNoBitmap) {
  const std::string unsorted = "3a300000 01000000 0000 0100 10000000 0400 0300";
  for (const std::string& bytes :
       {std::string(), Bytes({"d2d33964 0000000000000000"}), Bytes({"d1d33964 ffffffffffffff7f"}),
        Bytes({"d0d33964 ffffffff"}), Bytes({"d1d33964 0100000000000000 00000080", kSixRows}),
        Bytes({"d1d33964 0100000000000000 00000000", unsorted}),
        Bytes({"d1d33964 0200000000000000 01000000", kSixRows, "00000000", kSixRows})}) {
    EXPECT_FAILS(kCorrupt, "deletion vector", RowPositions::Parse(bytes)) << ToHex(bytes);
  }
}

TEST(RowPositions, FramesAsPuffinDoesAndNoticesAnyChange) {
  RowPositions rows;
  for (const int64_t position : {29, 3, 4, 7, 11, 18, 3}) rows.Add(position);
  const std::string framed = rows.SerializeFramed();
  EXPECT_EQ(ToHex(framed),
            ToHex(Bytes({"0000002c d1d33964 0100000000000000 00000000", kSixRows, "acd74a79"})));
  for (size_t i = 0; i < framed.size(); ++i) {
    std::string changed = framed;
    changed[i] ^= 0x10;
    EXPECT_FAILS(kCorrupt, "", RowPositions::ParseFramed(changed)) << i;
    EXPECT_FAILS(kCorrupt, "", RowPositions::ParseFramed(framed.substr(0, i))) << i;
  }
}

TEST(RowPositions, BehavesAsASet) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 30; ++round) {
    std::set<int64_t> model;
    RowPositions rows;
    for (int run = 0; run < round; ++run) {
      // Sparse, dense and unbroken runs, at every magnitude.
      auto position = static_cast<int64_t>(random() >> (2 + (random() % 56)));
      const uint64_t gap = 1 + (random() % 3 * 4);
      for (uint64_t left = random() % (run == 7 ? 20'000 : 20); left > 0; --left) {
        model.insert(position += static_cast<int64_t>(1 + (random() % gap)));
        rows.Add(position);
      }
    }
    RowPositions copy = RowPositions::ParseFramed(rows.SerializeFramed());
    ASSERT_TRUE(All(copy) == Positions(model.begin(), model.end())) << round;
    EXPECT_EQ(copy.Count(), std::ssize(model));
    EXPECT_EQ(copy.Last(), model.empty() ? -1 : *model.rbegin());
    EXPECT_TRUE(copy == rows);
    copy.Add(rows.Last() + 1);
    EXPECT_TRUE(copy.Contains(rows.Last() + 1) && !rows.Contains(rows.Last() + 1));
    EXPECT_TRUE(rows.IsSubsetOf(copy) && !copy.IsSubsetOf(rows) && copy != rows);
  }
}

}  // namespace
}  // namespace tarn
