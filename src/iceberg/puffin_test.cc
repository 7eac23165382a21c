#include "iceberg/puffin.h"

#include "base/bytes.h"
#include "base/test_failure.h"

namespace tarn::iceberg {
namespace {

RowPositions Rows(std::initializer_list<int64_t> positions) {
  RowPositions rows;
  for (const int64_t position : positions) rows.Add(position);
  return rows;
}

std::string Puffin(std::string_view blobs, std::string_view footer, uint32_t flags = 0) {
  std::string bytes = fmt::format("PFA1{}PFA1{}", blobs, footer);
  AppendLittleEndian(static_cast<uint32_t>(footer.size()), bytes);
  AppendLittleEndian(flags, bytes);
  return bytes + "PFA1";
}

std::string Blob(BlobRange range, std::string_view data_file, int cardinality) {
  return fmt::format(
      R"({{"fields":[2147483645],"length":{},"offset":{},"properties":{{"cardinality":"{}",)"
      R"("referenced-data-file":"{}"}},"sequence-number":-1,"snapshot-id":-1,)"
      R"("type":"deletion-vector-v1"}})",
      range.length, range.offset, cardinality, data_file);
}

std::string Footer(std::string_view blobs) {
  return fmt::format(R"({{"blobs":[{}],"properties":{{"created-by":"Tarn"}}}})", blobs);
}

TEST(Puffin, IsLaidOutAsItsSpecificationSays) {
  const std::string vector = Rows({1, 5}).SerializeFramed();
  const EncodedPuffin puffin = EncodePuffin("a", Rows({1, 5}));
  EXPECT_EQ(puffin.vector.offset, 4);
  EXPECT_EQ(puffin.vector.length, std::ssize(vector));
  EXPECT_EQ(puffin.bytes, Puffin(vector, Footer(Blob(puffin.vector, "a", 2))));
}

TEST(Puffin, FindsOneVectorAmongSeveral) {
  const std::string first = Rows({1}).SerializeFramed();
  const std::string second = Rows({2, 3}).SerializeFramed();
  const BlobRange a{4, std::ssize(first)};
  const BlobRange b{4 + a.length, std::ssize(second)};
  const std::string bytes = Puffin(first + second, Footer(Blob(a, "a", 1) + "," + Blob(b, "b", 2)));
  EXPECT_TRUE(ParsePuffinVector(bytes, b, "b") == Rows({2, 3}));
  EXPECT_FAILS(kCorrupt, "not for b", ParsePuffinVector(bytes, a, "b"));
  EXPECT_FAILS(kCorrupt, "no vector", ParsePuffinVector(bytes, {5, a.length}, "a"));
}

TEST(Puffin, RefusesAFooterThatMisdescribesIt) {
  const std::string vector = Rows({1}).SerializeFramed();
  const BlobRange range{4, std::ssize(vector)};
  const std::string footer = Footer(Blob(range, "a", 1));
  const auto parse = [&](const std::string& bytes) { ParsePuffinVector(bytes, range, "a"); };
  EXPECT_FAILS(kCorrupt, "not a Puffin file", parse("\x01" + vector));  // Delta's own file
  EXPECT_FAILS(kCorrupt, "compressed", parse(Puffin(vector, footer, 1)));
  EXPECT_FAILS(kCorrupt, "in its footer", parse(Puffin(vector, "{")));
  EXPECT_FAILS(kCorrupt, "'fields' is missing", parse(Puffin(vector, Footer("{}"))));
  EXPECT_FAILS(kCorrupt, "as long as it says", parse(Puffin(vector, footer).insert(60, " ")));
  EXPECT_FAILS(kCorrupt, "miscounts", parse(Puffin(vector, Footer(Blob(range, "a", 2)))));
  for (const BlobRange outside : {BlobRange{-1, 8}, {4, -1}, {4, INT64_MAX}, {INT64_MAX, 0}}) {
    EXPECT_FAILS(kCorrupt, "outside",
                 ParsePuffinVector(Puffin(vector, Footer(Blob(outside, "a", 1))), outside, "a"));
  }
}

}  // namespace
}  // namespace tarn::iceberg
