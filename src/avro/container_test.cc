#include "avro/container.h"

#include <random>

#include "base/test_bytes.h"
#include "base/test_failure.h"

namespace tarn::avro {
namespace {

using Records = std::vector<std::string>;

std::string Write(const Records& records, bool deflate) {
  ContainerWriter writer(R"("bytes")", {{"key", "value"}}, deflate);
  for (const std::string& record : records) {
    writer.EndRecord(WriteBytes(record, writer.StartRecord(kMaxLongSize + record.size())));
  }
  return std::move(writer).Finish();
}

Records Read(std::string_view file) {
  ContainerReader reader(file);
  Records records;
  while (const auto block = reader.NextBlock()) {
    block->ReadRecords([&](Decoder& in) { records.emplace_back(in.ReadBytes()); });
  }
  return records;
}

// A file of one block, as another writer's.
std::string Foreign(std::string_view codec, int64_t records, std::string_view block) {
  const std::string marker(16, 'm');
  std::string file = "Obj\x01\x04";
  for (const std::string_view text : {{"avro.codec"}, codec, {"avro.schema"}, {R"("bytes")"}}) {
    AppendBytes(text, file);
  }
  file += '\0' + marker;
  AppendLong(records, file);
  AppendBytes(block, file);
  return file + marker;
}

TEST(AvroContainer, ReadsWhatWasWritten) {
  std::mt19937 random(1);
  for (int round = 0; round < 24; ++round) {
    // Some do not compress, and some are longer than a block.
    Records records(round * round / 8);
    for (std::string& record : records) {
      const size_t size = random() % (random() % 20 == 0 ? 300'000 : 3000);
      record = round % 3 == 0 ? RandomBytes(size) : std::string(size, static_cast<char>(random()));
    }
    const std::string file = Write(records, round % 4 != 1);
    EXPECT_TRUE(Read(file) == records) << round;
    EXPECT_EQ(ContainerReader(file).FindMetadata("key"), "value");
    EXPECT_EQ(ContainerReader(file).FindMetadata("other"), std::nullopt);
  }
}

TEST(AvroContainer, Compresses) {
  const Records records(1000, "file:///lake/table/part-00000.snappy.parquet");
  EXPECT_LT(Write(records, true).size(), Write(records, false).size() / 20);
}

TEST(AvroContainer, ReadsEveryCodecThatIcebergWrites) {
  const struct {
    std::string_view codec, block;
  } cases[] = {
      {"null", "06616263 06616263 06616263 06616263"},
      {"deflate", "634b4c4a6643c200"},
      {"snappy", "103c06616263066162630661626306616263 cbf0ee8c"},
      {"zstandard", "28b52ffd201081000006616263066162630661626306616263"},
  };
  for (const auto& c : cases) {
    const std::string block = Unhex(c.block);
    EXPECT_EQ(Read(Foreign(c.codec, 4, block)), Records(4, "abc")) << c.codec;
    EXPECT_FAILS(kCorrupt, "", Read(Foreign(c.codec, 4, block.substr(0, block.size() - 2))))
        << c.codec;
  }
}

TEST(AvroContainer, RefusesDamage) {
  const std::string two = Unhex("0261 0262");
  EXPECT_FAILS(kCorrupt, "not an Avro file", Read("PAR1"));
  EXPECT_FAILS(kCorrupt, "unknown codec 'xz'", Read(Foreign("xz", 2, two)));
  EXPECT_FAILS(kCorrupt, "more bytes than its records", Read(Foreign("null", 1, two)));
  EXPECT_FAILS(kCorrupt, "does not end", Read(Foreign("null", 3, two)));
  EXPECT_FAILS(kCorrupt, "too many records", Read(Foreign("null", -1, two)));
  EXPECT_FAILS(kCorrupt, "too many records", Read(Foreign("null", int64_t{1} << 40, two)));
  EXPECT_FAILS(kCorrupt, "does not decompress",
               Read(Foreign("snappy", 1, Unhex("02040261 00000000"))));
  std::string file = Foreign("null", 2, two);
  file.back() = 'x';
  EXPECT_FAILS(kCorrupt, "end marker", Read(file));
}

TEST(AvroContainer, RefusesABlockThatSwellsBeyondReason) {
  std::string zeros = Unhex("28b52ffd 0048");
  for (int i = 0; i < 1000; ++i) zeros += Unhex("020010 00");  // 128 KiB each
  zeros += Unhex("030010 00");
  EXPECT_FAILS(kCorrupt, "decompresses to more", Read(Foreign("zstandard", 1, zeros)));
}

}  // namespace
}  // namespace tarn::avro
