#include "avro/binary.h"

#include <limits>

#include "base/test_bytes.h"
#include "base/test_failure.h"

namespace tarn::avro {
namespace {

std::vector<int64_t> ReadLongs(std::string_view hex) {
  const std::string bytes = Unhex(hex);
  Decoder in(bytes);
  std::vector<int64_t> items;
  in.ReadItems([&] { items.push_back(in.ReadLong()); });
  return items;
}

TEST(AvroBinary, WritesLongsInZigzagForm) {
  const struct {
    int64_t value;
    std::string_view hex;
  } cases[] = {
      {0, "00"},
      {-1, "01"},
      {1, "02"},
      {-64, "7f"},
      {64, "8001"},
      {std::numeric_limits<int64_t>::max(), "feffffffffffffffff01"},
      {std::numeric_limits<int64_t>::min(), "ffffffffffffffffff01"},
  };
  for (const auto& c : cases) {
    std::string bytes;
    AppendLong(c.value, bytes);
    EXPECT_EQ(ToHex(bytes), c.hex);
    EXPECT_EQ(Decoder(bytes).ReadLong(), c.value);
  }
}

TEST(AvroBinary, ReadsArraysInBlocksWithOrWithoutSizes) {
  EXPECT_EQ(ReadLongs("04 06 36 00"), (std::vector<int64_t>{3, 27}));
  EXPECT_EQ(ReadLongs("03 04 06 36 02 01 00"), (std::vector<int64_t>{3, 27, -1}));
}

TEST(AvroBinary, RefusesValuesThatOverrunTheirBytes) {
  EXPECT_FAILS(kCorrupt, "does not end", Decoder(Unhex("80")).ReadLong());
  EXPECT_FAILS(kCorrupt, "does not end", Decoder(Unhex("80808080808080808080 00")).ReadLong());
  EXPECT_FAILS(kCorrupt, "32 bits", Decoder(Unhex("8080808010")).ReadInt());
  EXPECT_FAILS(kCorrupt, "middle of a value", Decoder(Unhex("06 6162")).ReadBytes());
  EXPECT_FAILS(kCorrupt, "middle of a value", Decoder(Unhex("01 6162")).ReadBytes());
  EXPECT_FAILS(kCorrupt, "longer than the file", ReadLongs("feffffffffffffffff01 00"));
  EXPECT_FAILS(kCorrupt, "longer than the file", ReadLongs("ffffffffffffffffff01 00 00"));
}

}  // namespace
}  // namespace tarn::avro
