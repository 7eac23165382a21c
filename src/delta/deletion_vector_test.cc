#include "delta/deletion_vector.h"

#include "delta/test_tables.h"

namespace tarn::delta {
namespace {

// From the protocol's first example.
constexpr std::string_view kEncodedName = "ab^-aqEH.-t@S}K{vb[*k^";
constexpr std::string_view kName = "/ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin";

RowPositions Rows(std::initializer_list<int64_t> positions) {
  RowPositions rows;
  for (const int64_t position : positions) rows.Add(position);
  return rows;
}

TEST(VectorUrl, FollowsTheStorageType) {
  EXPECT_EQ(VectorUrl("s3://t", {'u', kEncodedName}), fmt::format("s3://t{}", kName));
  EXPECT_EQ(VectorUrl("s3://t", {'u', kEncodedName.substr(2)}),
            fmt::format("s3://t{}", kName.substr(3)));
  EXPECT_EQ(VectorUrl("s3://t", {'p', "s3a://u/a%20b.bin"}), "s3://u/a b.bin");
  EXPECT_EQ(VectorUrl("s3://t", {'i', ""}), std::nullopt);
  EXPECT_FAILS(kCorrupt, "malformed", VectorUrl("s3://t", {'x', kEncodedName}));
  EXPECT_FAILS(kCorrupt, "malformed", VectorUrl("s3://t", {'u', "short"}));
  EXPECT_FAILS(kCorrupt, "not Z85", VectorUrl("s3://t", {'u', std::string(20, '~')}));
  EXPECT_FAILS(kCorrupt, "not Z85", VectorUrl("s3://t", {'u', std::string(20, '#')}));
}

class DeltaVector : public TableTest {
 protected:
  DeltaVector() { store->Put(table + std::string(kName), "\x01" + first + second); }

  RowPositions Load(std::optional<int64_t> offset, int64_t framed_size, int64_t cardinality) {
    return LoadDeletedRows(*store, table,
                           {'u', kEncodedName, offset, framed_size - 8, cardinality});
  }

  std::string first = Rows({3}).SerializeFramed();
  std::string second = Rows({0, 1LL << 40}).SerializeFramed();
};

TEST_F(DeltaVector, IsFoundByItsOffset) {
  EXPECT_TRUE(Load(1 + first.size(), second.size(), 2) == Rows({0, 1LL << 40}));
  EXPECT_TRUE(Load(std::nullopt, first.size(), 1) == Rows({3}));
}

TEST_F(DeltaVector, IsReadInlineWithoutItsPadding) {
  const DeletionVector vector{'i', "^Bg9^0rr910000000000iXQKl0rr91000005c8Xg1POJ5", std::nullopt,
                              34, 1};
  EXPECT_TRUE(LoadDeletedRows(*store, table, vector) == Rows({5}));
}

TEST_F(DeltaVector, MustAgreeWithItsDescriptor) {
  const int64_t size = std::ssize(first);
  EXPECT_FAILS(kCorrupt, "holds 1 rows, and the log says 2", Load(1, size, 2));
  const std::pair<int64_t, int64_t> ranges[] = {{0, size},         {1, size - 1},  {1, size + 1},
                                                {-1, size},        {1, 0},         {9999, size},
                                                {INT64_MAX, size}, {1, 400 << 20}, {1, INT64_MAX}};
  for (const auto& [offset, length] : ranges) {
    EXPECT_FAILS(kCorrupt, fmt::format("{} is damaged", kName), Load(offset, length, 1)) << offset;
  }
  store->Delete(table + std::string(kName));
  EXPECT_FAILS(kNotFound, fmt::format("{} is missing", kName), Load(1, size, 1));
}

}  // namespace
}  // namespace tarn::delta
