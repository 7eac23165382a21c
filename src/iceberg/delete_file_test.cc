#include "iceberg/delete_file.h"

#include "base/test_failure.h"
#include "storage/stores.h"
#include "storage/test_store.h"

namespace tarn::iceberg {
namespace {

constexpr std::string_view kData = "s3://lake/t/a b/é%20.parquet";

RowPositions Multiples(int64_t step, int64_t count) {
  RowPositions rows;
  for (int64_t i = 0; i < count; ++i) rows.Add(i * step);
  return rows;
}

// The parameter is the format version.
class DeleteFile : public testing::TestWithParam<int> {
 protected:
  ManifestEntry Write(const RowPositions& rows) {
    return WriteDeleteFile(*store, url, GetParam(), kData, rows, batch);
  }

  TempFolder folder;
  std::string url = folder.url() + "/d" + std::string(DeleteFileExtension(GetParam()));
  std::unique_ptr<ObjectStore> store = OpenLocalStore();
  EntryBatch batch;
};

INSTANTIATE_TEST_SUITE_P(Iceberg, DeleteFile, testing::Values(2, 3));

TEST_P(DeleteFile, GivesBackItsRowsForItsDataFileOnly) {
  for (const auto& [step, count] :
       {std::pair<int64_t, int64_t>{1, 0}, {1, 1}, {3, 20'000}, {1LL << 31, 5}}) {
    const ManifestEntry entry = Write(Multiples(step, count));
    EXPECT_EQ(entry.file_format, GetParam() == 2 ? "PARQUET" : "PUFFIN");
    EXPECT_EQ(entry.record_count, count);
    EXPECT_EQ(entry.file_size_in_bytes, store->Stat(url)->size);
    EXPECT_EQ(entry.referenced_data_file, kData);
    EXPECT_TRUE(LoadDeleteFile(*store, entry, kData) == Multiples(step, count)) << count;
    EXPECT_EQ(LoadDeleteFile(*store, entry, "other").Count(), 0);
  }
}

TEST_P(DeleteFile, NamesItsDataFileInWholeBounds) {
  const Type string_type{.kind = TypeKind::kString};
  const MetricsColumn file_path{.id = 2147483546, .type = &string_type};
  const ColumnStats stats = DecodeMetrics({&file_path, 1}, Write(Multiples(1, 3)).metrics)[0];
  const Value want = std::string(kData);
  EXPECT_TRUE(stats.lower == want && stats.upper == want);
}

TEST_P(DeleteFile, MustAgreeWithItsEntry) {
  const ManifestEntry written = Write(Multiples(2, 10));
  for (void (*change)(ManifestEntry&) : std::initializer_list<void (*)(ManifestEntry&)>{
           [](ManifestEntry& entry) { ++entry.record_count; },
           [](ManifestEntry& entry) { ++entry.file_size_in_bytes; },
           [](ManifestEntry& entry) { entry.referenced_data_file = "other"; },
           [](ManifestEntry& entry) { entry.file_format = "ORC"; },
           [](ManifestEntry& entry) { entry.content = FileContent::kEqualityDeletes; }}) {
    ManifestEntry entry = written;
    change(entry);
    EXPECT_FAILS(kCorrupt, url, LoadDeleteFile(*store, entry, entry.referenced_data_file));
  }
  store->Delete(url);
  EXPECT_FAILS(kNotFound, url, LoadDeleteFile(*store, written, kData));
}

TEST_P(DeleteFile, NeverGivesOtherRowsAfterABitFlips) {
  const ManifestEntry entry = Write(Multiples(2, 10));
  const std::string bytes = *store->Get(url);
  int refusals = 0;
  for (size_t i = 0; i < bytes.size(); i += 3) {
    std::string changed = bytes;
    changed[i] ^= 4;
    store->Put(url, changed);
    try {
      EXPECT_TRUE(LoadDeleteFile(*store, entry, kData) == Multiples(2, 10)) << i;
    } catch (const Error& error) {
      EXPECT_NE(error.message().find(url), std::string::npos) << error.what();
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 20);
}

}  // namespace
}  // namespace tarn::iceberg
