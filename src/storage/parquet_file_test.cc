#include "storage/parquet_file.h"

#include <arrow/array/array_primitive.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>
#include <parquet/metadata.h>

#include <random>

#include "base/test_failure.h"
#include "storage/stores.h"
#include "storage/test_store.h"

namespace tarn {
namespace {

using Numbers = std::vector<int64_t>;

// They do not compress.
Numbers RandomNumbers(size_t count) {
  std::mt19937_64 random(1);
  Numbers numbers(count);
  for (int64_t& number : numbers) number = static_cast<int64_t>(random());
  return numbers;
}

std::shared_ptr<arrow::RecordBatch> Batch(
    const Numbers& numbers, const std::shared_ptr<arrow::DataType>& type = arrow::int64()) {
  const auto id = arrow::key_value_metadata({"PARQUET:field_id"}, {"7"});
  const int64_t count = std::ssize(numbers);
  const auto data =
      arrow::ArrayData::Make(type, count, {nullptr, arrow::Buffer::FromVector(numbers)});
  return arrow::RecordBatch::Make(arrow::schema({arrow::field("n", type, true, id)}), count,
                                  {data});
}

Numbers ReadRest(ParquetReader& reader) {
  Numbers numbers;
  while (const auto batch = reader.Next()) {
    const int64_t* values = batch->column_data(0)->GetValues<int64_t>(1);
    numbers.insert(numbers.end(), values, values + batch->num_rows());
  }
  return numbers;
}

class ParquetFile : public testing::Test {
 protected:
  int64_t Write(const Numbers& numbers) {
    const auto batch = Batch(numbers);
    ParquetWriter writer(store, url, batch->schema());
    writer.Write(*batch->Slice(0, batch->num_rows() / 2));
    writer.Write(*batch->Slice(batch->num_rows() / 2));
    return writer.Commit();
  }

  // As another writer would, in row groups of two, and with Arrow's own schema stored.
  int64_t WriteForeign(const std::shared_ptr<arrow::RecordBatch>& batch, bool int96) {
    parquet::ArrowWriterProperties::Builder properties;
    properties.store_schema();
    if (int96) properties.enable_deprecated_int96_timestamps();
    const auto sink = Check(arrow::io::BufferOutputStream::Create(), url);
    Check(parquet::arrow::WriteTable(*Check(arrow::Table::FromRecordBatches({batch}), url),
                                     arrow::default_memory_pool(), sink, 2,
                                     parquet::default_writer_properties(), properties.build()),
          url);
    const std::string bytes = Check(sink->Finish(), url)->ToString();
    store.Put(url, bytes);
    return std::ssize(bytes);
  }

  Numbers Read(int64_t size) {
    ParquetReader reader(store, url, size);
    reader.ScanAll(1000);
    return ReadRest(reader);
  }

  TempFolder folder;
  std::string url = folder.url() + "/a.parquet";
  std::unique_ptr<ObjectStore> disk = OpenLocalStore();
  FaultyStore store{*disk};
};

TEST_F(ParquetFile, ReadsWhatWasWrittenAtAnySize) {
  for (const size_t count : {0, 1, 1000, 100'000}) {
    const Numbers numbers = RandomNumbers(count);
    const int64_t size = Write(numbers);
    EXPECT_EQ(disk->Stat(url)->size, size);
    EXPECT_TRUE(Read(size) == numbers) << count;
  }
}

TEST_F(ParquetFile, WritesFieldIdsAndVersion1PagesButNoArrowSchema) {
  const ParquetReader reader(store, url, Write({1, 2}));
  EXPECT_EQ(reader.schema()->field(0)->metadata()->Get("PARQUET:field_id").ValueOr(""), "7");
  EXPECT_EQ(disk->Get(url)->find("ARROW:schema"), std::string::npos);
  const auto row_group = reader.metadata().RowGroup(0);
  const auto chunk = row_group->ColumnChunk(0);
  EXPECT_TRUE(chunk->is_stats_set());
  EXPECT_EQ(chunk->encoding_stats().back().page_type, parquet::PageType::DATA_PAGE);
}

TEST_F(ParquetFile, TakesTypesFromParquetAlone) {
  const ParquetReader reader(
      store, url, WriteForeign(Batch({1}, arrow::duration(arrow::TimeUnit::SECOND)), false));
  EXPECT_EQ(reader.schema()->field(0)->type()->ToString(), "int64");
}

TEST_F(ParquetFile, ReadsInt96BeyondTheRangeOfNanoseconds) {
  const Numbers years_1_and_9999 = {-62'135'596'800'000'000, 253'402'300'799'999'999};
  const auto batch = Batch(years_1_and_9999, arrow::timestamp(arrow::TimeUnit::MICRO));
  EXPECT_EQ(Read(WriteForeign(batch, true)), years_1_and_9999);
}

TEST_F(ParquetFile, ClonesScanRowGroupsWithoutReadingAgain) {
  ParquetReader first(store, url, WriteForeign(Batch({1, 2, 3, 4, 5}), false));
  const int64_t calls = store.calls();
  ParquetReader second = first.Clone();
  first.Scan({0, 2}, {0}, 1);
  second.Scan({1}, {0}, 10);
  EXPECT_EQ(ReadRest(first), (Numbers{1, 2, 5}));
  EXPECT_EQ(ReadRest(second), (Numbers{3, 4}));
  EXPECT_EQ(store.calls(), calls);
}

TEST_F(ParquetFile, NamesAFileThatIsAbsentOrDamaged) {
  EXPECT_FAILS(kNotFound, url, Read(100));
  for (const size_t count : {100, 100'000}) {
    const int64_t size = Write(RandomNumbers(count));
    for (const int64_t wrong : {int64_t{-1}, int64_t{0}, size - 1, size + 1}) {
      EXPECT_FAILS(kCorrupt, url, Read(wrong)) << wrong;
    }
    std::string bytes = *disk->Get(url);
    bytes[size / 3] ^= 1;
    disk->Put(url, bytes);
    EXPECT_FAILS(kCorrupt, "checksum", Read(size));
  }
}

TEST_F(ParquetFile, KeepsAFailureOfStorageApartFromDamage) {
  const int64_t size = Write(RandomNumbers(100'000));
  const int64_t before = store.calls();
  Read(size);
  const int64_t calls = store.calls() - before;
  ASSERT_GT(calls, 2);
  for (int64_t call = 0; call < calls; ++call) {
    store.FailAt(call, Fault::kBefore);
    EXPECT_FAILS(kStorage, "injected", Read(size)) << call;
  }
}

TEST_F(ParquetFile, LeavesNothingUnlessCommitted) {
  const auto batch = Batch(RandomNumbers(100'000));
  ParquetWriter(store, url, batch->schema()).Write(*batch);
  store.FailAt(1, Fault::kBefore);
  EXPECT_FAILS(kStorage, "Commit", Write({1}));
  EXPECT_TRUE(disk->List(folder.url(), "").empty());
}

}  // namespace
}  // namespace tarn
