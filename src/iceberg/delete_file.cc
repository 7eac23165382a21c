#include "iceberg/delete_file.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/key_value_metadata.h>

#include <array>

#include "base/error.h"
#include "iceberg/puffin.h"
#include "storage/parquet_file.h"

namespace tarn::iceberg {
namespace {

constexpr int32_t kPosFieldId = 2147483545;
constexpr int64_t kFewRows = 256;  // their file fits a block of the disk either way
constexpr const char* kFieldIdKey = "PARQUET:field_id";

std::shared_ptr<arrow::Field> RequiredField(const char* name, std::shared_ptr<arrow::DataType> type,
                                            int32_t id) {
  return arrow::field(name, std::move(type), /*nullable=*/false,
                      arrow::key_value_metadata({kFieldIdKey}, {std::to_string(id)}));
}

// Returns the file's size.
int64_t WritePositions(ObjectStore& store, std::string_view url, std::string_view data_file,
                       const RowPositions& rows) {
  const auto schema = arrow::schema({RequiredField("file_path", arrow::utf8(), kDeletedPathFieldId),
                                     RequiredField("pos", arrow::int64(), kPosFieldId)});
  using enum ParquetWriter::Size;
  ParquetWriter writer(store, std::string(url), schema, rows.Count() <= kFewRows ? kTiny : kAny);
  const arrow::StringScalar path{std::string(data_file)};
  std::shared_ptr<arrow::Array> paths;
  rows.ForEachRun([&](std::span<const int64_t> run) {
    const int64_t count = std::ssize(run);
    if (!paths || paths->length() != count)
      paths = Check(arrow::MakeArrayFromScalar(path, count), url);
    const auto positions =
        std::make_shared<arrow::Int64Array>(count, arrow::Buffer::Wrap(run.data(), count));
    writer.Write(*arrow::RecordBatch::Make(schema, count, {paths, positions}));
  });
  return writer.Commit();
}

// PyIceberg, and readers that predate referenced_data_file, find a data file's deletes by these.
EncodedMetrics PositionMetrics(std::string_view data_file, const RowPositions& rows,
                               EntryBatch& batch) {
  const Type string_type{.kind = TypeKind::kString};
  const std::array columns = {MetricsColumn{.id = kDeletedPathFieldId, .type = &string_type}};
  const std::array stats = {ColumnStats{
      .null_count = 0, .lower = std::string(data_file), .upper = std::string(data_file)}};
  return EncodeMetrics(columns, stats, rows.Count(), batch);
}

template <typename Array>
const Array& FindColumn(const arrow::RecordBatch& rows, int32_t id, std::string_view url) {
  for (int i = 0; i < rows.num_columns(); ++i) {
    const auto& metadata = rows.schema()->field(i)->metadata();
    if (!metadata || metadata->Get(kFieldIdKey).ValueOr("") != std::to_string(id)) continue;
    const auto* column = dynamic_cast<const Array*>(rows.columns()[i].get());
    if (column != nullptr && column->null_count() == 0) return *column;
  }
  throw Error(ErrorCode::kCorrupt, "{} lacks a position-delete column, field {}", url, id);
}

[[noreturn]] void ThrowDisagrees(const ManifestEntry& entry, std::string_view problem) {
  throw Error(ErrorCode::kCorrupt, "delete file {} {}", entry.file_path, problem);
}

void CheckCount(const ManifestEntry& entry, int64_t count) {
  if (count == entry.record_count) return;
  ThrowDisagrees(entry,
                 fmt::format("holds {} rows, but its entry says {}", count, entry.record_count));
}

RowPositions LoadPositions(ObjectStore& store, const ManifestEntry& entry,
                           std::string_view data_file) {
  ParquetReader reader(store, std::string(entry.file_path), entry.file_size_in_bytes);
  reader.ScanAll(8192);
  RowPositions rows;
  int64_t count = 0;
  int64_t last = 0;
  while (const auto batch = reader.Next()) {
    const auto& paths =
        FindColumn<arrow::StringArray>(*batch, kDeletedPathFieldId, entry.file_path);
    const auto& positions = FindColumn<arrow::Int64Array>(*batch, kPosFieldId, entry.file_path);
    count += batch->num_rows();
    for (int64_t i = 0; i < batch->num_rows(); ++i) {
      const std::string_view path = paths.GetView(i);
      if (!entry.referenced_data_file.empty() && path != entry.referenced_data_file) {
        ThrowDisagrees(entry,
                       fmt::format("deletes rows of {}, which its entry does not name", path));
      }
      if (path != data_file) continue;
      if (positions.Value(i) < last) ThrowDisagrees(entry, "has positions out of order");
      last = positions.Value(i);
      rows.Add(last);
    }
  }
  CheckCount(entry, count);
  return rows;
}

RowPositions LoadVector(ObjectStore& store, const ManifestEntry& entry,
                        std::string_view data_file) {
  if (entry.referenced_data_file.empty() || !entry.content_offset || !entry.content_size_in_bytes) {
    ThrowDisagrees(entry, "has an entry that lacks its data file, offset or length");
  }
  if (entry.referenced_data_file != data_file) return {};
  const std::optional<std::string> bytes = store.Get(entry.file_path);
  if (!bytes) throw Error(ErrorCode::kNotFound, "{} does not exist", entry.file_path);
  if (std::ssize(*bytes) != entry.file_size_in_bytes) {
    ThrowDisagrees(entry, fmt::format("has {} bytes, but its entry says {}", bytes->size(),
                                      entry.file_size_in_bytes));
  }
  RowPositions rows;
  try {
    rows = ParsePuffinVector(
        *bytes, {.offset = *entry.content_offset, .length = *entry.content_size_in_bytes},
        data_file);
  } catch (const Error& error) {
    throw error.In(fmt::format("delete file {} is damaged", entry.file_path));
  }
  CheckCount(entry, rows.Count());
  return rows;
}

}  // namespace

std::string_view DeleteFileExtension(int format_version) {
  return format_version >= 3 ? ".puffin" : ".parquet";
}

ManifestEntry WriteDeleteFile(ObjectStore& store, std::string_view url, int format_version,
                              std::string_view data_file, const RowPositions& rows,
                              EntryBatch& batch) {
  ManifestEntry entry{.content = FileContent::kPositionDeletes,
                      .file_path = batch.Keep(url),
                      .record_count = rows.Count(),
                      .metrics = PositionMetrics(data_file, rows, batch),
                      .referenced_data_file = batch.Keep(data_file)};
  if (format_version >= 3) {
    const EncodedPuffin puffin = EncodePuffin(data_file, rows);
    store.Put(url, puffin.bytes);
    entry.file_format = "PUFFIN";
    entry.file_size_in_bytes = std::ssize(puffin.bytes);
    entry.content_offset = puffin.vector.offset;
    entry.content_size_in_bytes = puffin.vector.length;
  } else {
    entry.file_format = "PARQUET";
    entry.file_size_in_bytes = WritePositions(store, url, data_file, rows);
  }
  return entry;
}

RowPositions LoadDeleteFile(ObjectStore& store, const ManifestEntry& entry,
                            std::string_view data_file) {
  if (entry.content != FileContent::kPositionDeletes)
    ThrowDisagrees(entry, "does not delete by position");
  const std::string format = AsciiLower(entry.file_format);
  if (format == "puffin") return LoadVector(store, entry, data_file);
  if (format == "parquet") return LoadPositions(store, entry, data_file);
  ThrowDisagrees(entry, "is neither Parquet nor Puffin");
}

std::map<std::string, RowPositions, std::less<>> LoadAllPositions(ObjectStore& store,
                                                                  const std::string& url,
                                                                  int64_t size) {
  ParquetReader reader(store, url, size);
  reader.ScanAll(8192);
  std::map<std::string, RowPositions, std::less<>> by_file;
  auto current = by_file.end();
  while (const auto batch = reader.Next()) {
    const auto& paths = FindColumn<arrow::StringArray>(*batch, kDeletedPathFieldId, url);
    const auto& positions = FindColumn<arrow::Int64Array>(*batch, kPosFieldId, url);
    for (int64_t i = 0; i < batch->num_rows(); ++i) {
      if (current == by_file.end() || current->first != paths.GetView(i)) {
        current = by_file.try_emplace(paths.GetString(i)).first;
      }
      if (positions.Value(i) < 0)
        throw Error(ErrorCode::kCorrupt, "{} has a negative position", url);
      current->second.Add(positions.Value(i));
    }
  }
  return by_file;
}

}  // namespace tarn::iceberg
