#include "storage/parquet_file.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/exception.h>
#include <parquet/file_writer.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/error.h"

namespace tarn {
namespace {

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = 1024 * kKiB;
constexpr int64_t kRowGroupBytes = 128 * kMiB;  // as Arrow holds them, so fewer in the file

// On local disk a read costs its bytes; on an object store, its round trip.
struct ReadSizes {
  int64_t whole_at_open;  // a file up to this size is read in one request
  int64_t whole_at_scan;  // the same, once more than its footer is wanted
  int64_t column_buffer;
  int64_t all_buffers;
};
constexpr ReadSizes kLocalSizes{64 * kKiB, 0, 32 * kKiB, 32 * kMiB};
constexpr ReadSizes kRemoteSizes{512 * kKiB, 16 * kMiB, 8 * kMiB, 128 * kMiB};

// Arrow reduces a failure to text on its way up. This keeps the store's own, to throw instead.
class Boundary {
 public:
  explicit Boundary(std::string url) : url_(std::move(url)) {}

  const std::string& url() const { return url_; }

  // Runs Tarn's code on Arrow's behalf.
  template <typename Call>
  arrow::Status FromArrow(const Call& call) {
    try {
      call();
      return arrow::Status::OK();
    } catch (...) {
      failure_ = std::current_exception();
      return arrow::Status::IOError("storage failed");
    }
  }

  // Runs Arrow's code, which gives a Status or Result, or throws.
  template <typename Call>
  auto IntoArrow(const Call& call) {
    try {
      return Check(call(), url_);
    } catch (const std::exception& error) {
      if (failure_) std::rethrow_exception(failure_);
      if (dynamic_cast<const Error*>(&error) != nullptr) throw;
      throw Error(ErrorCode::kCorrupt, "{} is not valid Parquet: {}", url_, error.what());
    }
  }

 private:
  std::string url_;
  std::exception_ptr failure_;
};

class StoredFile final : public arrow::io::RandomAccessFile {
 public:
  StoredFile(ObjectStore& store, std::string url, int64_t size)
      : store_(store), boundary_(std::move(url)), size_(size) {}

  std::shared_ptr<StoredFile> Clone() const {
    auto clone = std::make_shared<StoredFile>(store_, boundary_.url(), size_);
    clone->whole_ = whole_;
    return clone;
  }

  Boundary& boundary() { return boundary_; }
  const ReadSizes& sizes() const {
    return store_.RequestsPerCore(boundary_.url()) > 1 ? kRemoteSizes : kLocalSizes;
  }

  void LoadWholeUpTo(int64_t limit) {
    if (!whole_ && size_ <= limit) whole_ = boundary_.IntoArrow([&] { return ReadAt(0, size_); });
  }

  arrow::Result<int64_t> ReadAt(int64_t position, int64_t count, void* out) override {
    ARROW_ASSIGN_OR_RAISE(count, Available(position, count));
    ARROW_RETURN_NOT_OK(boundary_.FromArrow(
        [&] { Fill(position, {static_cast<char*>(out), static_cast<size_t>(count)}); }));
    return count;
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t position, int64_t count) override {
    ARROW_ASSIGN_OR_RAISE(count, Available(position, count));
    if (whole_) return arrow::SliceBuffer(whole_, position, count);
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(count));
    ARROW_RETURN_NOT_OK(ReadAt(position, count, buffer->mutable_data()));
    return buffer;
  }

  arrow::Result<int64_t> GetSize() override { return size_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  // Parquet reads by position alone.
  arrow::Status Seek(int64_t /*position*/) override { return NoCursor(); }
  arrow::Result<int64_t> Tell() const override { return NoCursor(); }
  arrow::Result<int64_t> Read(int64_t /*count*/, void* /*out*/) override { return NoCursor(); }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t /*count*/) override {
    return NoCursor();
  }

 private:
  static arrow::Status NoCursor() { return arrow::Status::NotImplemented("sequential reads"); }

  arrow::Result<int64_t> Available(int64_t position, int64_t count) const {
    if (position < 0 || count < 0 || position > size_) {
      return arrow::Status::Invalid("an offset lies outside the file");
    }
    return std::min(count, size_ - position);
  }

  void Fill(int64_t position, std::span<char> into) {
    if (whole_) {
      std::copy_n(whole_->data_as<char>() + position, into.size(), into.data());
      return;
    }
    const std::optional<size_t> count = store_.ReadAt(boundary_.url(), position, into);
    if (!count) throw Error(ErrorCode::kNotFound, "{} does not exist", boundary_.url());
    if (*count < into.size()) {
      throw Error(ErrorCode::kCorrupt, "{} is shorter than the {} bytes recorded for it",
                  boundary_.url(), size_);
    }
  }

  ObjectStore& store_;
  Boundary boundary_;
  int64_t size_;
  std::shared_ptr<arrow::Buffer> whole_;
};

// Arrow has no setting for this, but keeps the footer's pairs in an object of its own making.
void ForgetStoredArrowSchema(const parquet::FileMetaData& metadata) {
  const auto pairs =
      std::const_pointer_cast<arrow::KeyValueMetadata>(metadata.key_value_metadata());
  while (pairs && pairs->Contains("ARROW:schema")) std::ignore = pairs->Delete("ARROW:schema");
}

std::vector<int> CountTo(int count) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

class UploadStream final : public arrow::io::OutputStream {
 public:
  UploadStream(ObjectStore& store, std::string url)
      : boundary_(std::move(url)), upload_(store.StartUpload(boundary_.url())) {}

  Boundary& boundary() { return boundary_; }

  // Returns the file's size.
  int64_t Commit() {
    upload_->Append(pending_);
    upload_->Commit();
    return size_;
  }

  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t count) override {
    size_ += count;
    pending_.append(static_cast<const char*>(data), count);
    if (std::ssize(pending_) < 256 * kKiB) return arrow::Status::OK();
    return boundary_.FromArrow([&] { upload_->Append(std::exchange(pending_, {})); });
  }

  arrow::Result<int64_t> Tell() const override { return size_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  Boundary boundary_;
  std::unique_ptr<Upload> upload_;
  std::string pending_;  // Parquet writes a few bytes at a time
  int64_t size_ = 0;
};

// Arrow has no public type for a variant, so its group is known by its members, which alone among a
// table's fields have no ids.
parquet::schema::NodePtr MarkVariants(const parquet::schema::NodePtr& node) {
  using parquet::schema::GroupNode;
  if (!node->is_group()) return node;
  const auto& group = static_cast<const GroupNode&>(*node);
  parquet::schema::NodeVector members;
  for (int i = 0; i < group.field_count(); ++i) members.push_back(MarkVariants(group.field(i)));
  const auto has = [&](size_t i, std::string_view name) {
    return members[i]->name() == name && members[i]->is_required() && members[i]->field_id() < 0;
  };
  const bool is_variant = members.size() == 2 && has(0, "metadata") && has(1, "value");
  return GroupNode::Make(node->name(), node->repetition(), members,
                         is_variant                        ? parquet::LogicalType::Variant()
                         : node->logical_type()->is_none() ? nullptr
                                                           : node->logical_type(),
                         node->field_id());
}

}  // namespace

void Check(const arrow::Status& status, std::string_view url) {
  if (status.ok()) return;
  throw Error(status.IsNotImplemented() ? ErrorCode::kUnsupported : ErrorCode::kCorrupt, "{}: {}",
              url, status.message());
}

struct ParquetReader::State {
  std::shared_ptr<StoredFile> file;
  std::shared_ptr<parquet::FileMetaData> metadata;
  std::unique_ptr<parquet::arrow::FileReader> reader;  // made when first needed
  std::unique_ptr<arrow::RecordBatchReader> scan;

  parquet::arrow::FileReader& Reader() {
    if (!reader) reader = file->boundary().IntoArrow([&] { return OpenReader(); });
    return *reader;
  }

  arrow::Result<std::unique_ptr<parquet::arrow::FileReader>> OpenReader() const {
    const ReadSizes& sizes = file->sizes();
    parquet::ReaderProperties properties;
    properties.enable_buffered_stream();
    properties.set_buffer_size(std::clamp(sizes.all_buffers / std::max(metadata->num_columns(), 1),
                                          16 * kKiB, sizes.column_buffer));
    properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
    arrow_properties.set_pre_buffer(false);
    arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(file, properties, metadata));
    return builder.properties(arrow_properties)->Build();
  }
};

ParquetReader::ParquetReader(ObjectStore& store, std::string url, int64_t size)
    : state_(std::make_unique<State>()) {
  const auto& file = state_->file = std::make_shared<StoredFile>(store, std::move(url), size);
  file->LoadWholeUpTo(file->sizes().whole_at_open);
  state_->metadata =
      file->boundary().IntoArrow([&] { return arrow::Result(parquet::ReadMetaData(file)); });
  ForgetStoredArrowSchema(*state_->metadata);
}

ParquetReader::ParquetReader(std::unique_ptr<State> state) : state_(std::move(state)) {}
ParquetReader::ParquetReader(ParquetReader&&) noexcept = default;
ParquetReader::~ParquetReader() = default;

ParquetReader ParquetReader::Clone() const {
  return ParquetReader(std::make_unique<State>(state_->file->Clone(), state_->metadata));
}

const parquet::FileMetaData& ParquetReader::metadata() const { return *state_->metadata; }

std::shared_ptr<arrow::Schema> ParquetReader::schema() const {
  std::shared_ptr<arrow::Schema> schema;
  state_->file->boundary().IntoArrow([&] { return state_->Reader().GetSchema(&schema); });
  return schema;
}

void ParquetReader::Scan(const std::vector<int>& row_groups, const std::vector<int>& leaves,
                         int64_t batch_rows) {
  state_->file->LoadWholeUpTo(state_->file->sizes().whole_at_scan);
  parquet::arrow::FileReader& reader = state_->Reader();
  reader.set_batch_size(batch_rows);
  state_->scan = state_->file->boundary().IntoArrow(
      [&] { return reader.GetRecordBatchReader(row_groups, leaves); });
}

void ParquetReader::ScanAll(int64_t batch_rows) {
  Scan(CountTo(metadata().num_row_groups()), CountTo(metadata().num_columns()), batch_rows);
}

std::shared_ptr<arrow::RecordBatch> ParquetReader::Next() {
  return state_->file->boundary().IntoArrow([&] { return state_->scan->Next(); });
}

struct ParquetWriter::State {
  std::shared_ptr<UploadStream> stream;
  std::unique_ptr<parquet::arrow::FileWriter> writer;
  int64_t row_group_bytes = 0;
};

ParquetWriter::ParquetWriter(ObjectStore& store, std::string url,
                             const std::shared_ptr<arrow::Schema>& schema, Size size)
    : state_(std::make_unique<State>(std::make_shared<UploadStream>(store, std::move(url)))) {
  const auto codec =
      size == Size::kTiny ? parquet::Compression::UNCOMPRESSED : parquet::Compression::ZSTD;
  const auto properties = parquet::WriterProperties::Builder()
                              .data_page_version(parquet::ParquetDataPageVersion::V1)
                              ->compression(codec)
                              ->enable_store_decimal_as_integer()
                              ->enable_page_checksum()
                              ->build();
  state_->stream->boundary().IntoArrow([&] {
    std::shared_ptr<parquet::SchemaDescriptor> columns;
    ARROW_RETURN_NOT_OK(parquet::arrow::ToParquetSchema(schema.get(), *properties, &columns));
    const auto root =
        std::static_pointer_cast<parquet::schema::GroupNode>(MarkVariants(columns->schema_root()));
    return parquet::arrow::FileWriter::Make(
        arrow::default_memory_pool(),
        parquet::ParquetFileWriter::Open(state_->stream, root, properties), schema,
        parquet::default_arrow_writer_properties(), &state_->writer);
  });
}

ParquetWriter::~ParquetWriter() = default;

void ParquetWriter::Write(const arrow::RecordBatch& batch) {
  if (batch.num_rows() == 0) return;
  Boundary& boundary = state_->stream->boundary();
  if (state_->row_group_bytes >= kRowGroupBytes) {
    boundary.IntoArrow([&] { return state_->writer->NewBufferedRowGroup(); });
    state_->row_group_bytes = 0;
  }
  boundary.IntoArrow([&] { return state_->writer->WriteRecordBatch(batch); });
  state_->row_group_bytes += arrow::util::TotalBufferSize(batch);
}

int64_t ParquetWriter::Commit() {
  state_->stream->boundary().IntoArrow([&] { return state_->writer->Close(); });
  return state_->stream->Commit();
}

}  // namespace tarn
