// Parquet files on an ObjectStore, through Arrow. Include this from .cc files only.
#pragma once
#include <arrow/result.h>
#include <arrow/status.h>
#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "storage/object_store.h"

namespace parquet {
class FileMetaData;
namespace arrow {
class FileReader;
}
}  // namespace parquet

namespace tarn {

// Throws unless `status` is OK: the store's own Error if that was the cause, else kCorrupt.
void Check(const arrow::Status& status, std::string_view url);

template <typename T>
T Check(arrow::Result<T> result, std::string_view url) {
  Check(result.status(), url);
  return std::move(result).ValueUnsafe();
}

// Reads page by page, so memory does not grow with a row group. INT96 comes as microseconds, and
// the Arrow schema that a writer may have stored is ignored: types follow from Parquet's alone.
// One thread at a time may use it.
class ParquetReader {
 public:
  // Throws kNotFound if the file is absent, and kCorrupt if it is not Parquet.
  ParquetReader(ObjectStore& store, std::string url, int64_t size);
  ParquetReader(ParquetReader&&) noexcept;
  ~ParquetReader();

  // Another reader of the same file, for another thread, without reading the footer again.
  ParquetReader Clone() const;

  const parquet::FileMetaData& metadata() const;
  // Each field carries its Parquet field id, if any, under the metadata key "PARQUET:field_id".
  std::shared_ptr<arrow::Schema> schema() const;

  // Starts a scan of these leaf columns in these row groups, in batches of up to `batch_rows`.
  void Scan(const std::vector<int>& row_groups, const std::vector<int>& leaves, int64_t batch_rows);
  // The same, for the whole file.
  void ScanAll(int64_t batch_rows);
  // Returns null at the end.
  std::shared_ptr<arrow::RecordBatch> Next();

 private:
  struct State;
  explicit ParquetReader(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

// Writes what every Iceberg reader opens: version 1 data pages, three-level lists, small decimals
// as integers, zstd, statistics, field ids from "PARQUET:field_id", and no stored Arrow schema. Row
// groups are cut by size, so memory stays bounded.
class ParquetWriter {
 public:
  // kTiny leaves a file uncompressed: starting zstd would cost more than all else in writing it.
  enum class Size : uint8_t { kAny, kTiny };

  ParquetWriter(ObjectStore& store, std::string url, const std::shared_ptr<arrow::Schema>& schema,
                Size size = Size::kAny);
  ~ParquetWriter();

  void Write(const arrow::RecordBatch& batch);
  // Makes the file appear, and returns its size. Without this call nothing is left behind.
  int64_t Commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tarn
