#include "engine/pack_job.h"

#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <fmt/format.h>
#include <parquet/column_reader.h>
#include <parquet/column_writer.h>
#include <parquet/file_reader.h>
#include <parquet/file_writer.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <type_traits>

#include "base/parallel.h"
#include "base/worker_pool.h"
#include "storage/parquet_file.h"

namespace tarn::engine {
namespace {

constexpr int64_t kBatch = 4096;
// A page ends only between two writes, and a dictionary may make a batch any size.
constexpr int64_t kMostWriteBytes = 1 << 20;
// Sources whose dictionaries do not fit in one can grow without limit. DuckDB cuts those by rows.
constexpr int64_t kMostGrowth = 2;
constexpr int64_t kGrowthAllowance = 4 << 20;
constexpr int64_t kMostGroupRows = 1 << 20;
// About how much larger a footer is in memory than in its file.
constexpr int64_t kFooterGrowth = 10;
constexpr int64_t kLeastFooterRoom = 8 << 20;

void Require(bool holds, const char* what) {
  if (!holds) throw parquet::ParquetException(what);
}

std::shared_ptr<parquet::WriterProperties> Properties() {
  // As COPY writes them. A smaller dictionary wastes less on a column that outgrows it.
  return parquet::WriterProperties::Builder()
      .compression(parquet::Compression::ZSTD)
      ->compression_level(2)
      ->dictionary_pagesize_limit(512 << 10)
      ->max_rows_per_page(kMostGroupRows)
      ->write_batch_size(kBatch)
      ->disable_write_page_index()
      ->set_size_statistics_level(parquet::SizeStatisticsLevel::None)
      ->build();
}

// The model's definition level for each of the source's. They differ where only one is required.
std::vector<int16_t> MapLevels(const parquet::ColumnDescriptor& source,
                               const parquet::ColumnDescriptor& model) {
  Require(source.physical_type() == model.physical_type(), "the same physical type");
  Require(model.physical_type() != parquet::Type::FIXED_LEN_BYTE_ARRAY ||
              source.type_length() == model.type_length(),
          "the same length");
  int16_t level = model.max_definition_level();
  std::vector<int16_t> levels{level};
  const parquet::schema::Node* from = source.schema_node().get();
  const parquet::schema::Node* to = model.schema_node().get();
  for (; from->parent() != nullptr && to->parent() != nullptr;
       from = from->parent(), to = to->parent()) {
    Require(from->is_repeated() == to->is_repeated() && (from->is_required() || !to->is_required()),
            "a repetition that fits");
    if (!to->is_required()) --level;
    if (!from->is_required()) levels.insert(levels.begin(), level);
  }
  Require(from->parent() == nullptr && to->parent() == nullptr, "the same depth");
  return levels;
}

// A source, whole in memory.
struct Input {
  const PackSource& source;
  std::unique_ptr<parquet::ParquetFileReader> file;

  explicit Input(const PackSource& its_source) : source(its_source) {
    const auto opened = Check(arrow::io::ReadableFile::Open(source.path), source.path);
    const auto bytes = Check(opened->Read(source.size), source.path);
    file = parquet::ParquetFileReader::Open(std::make_shared<arrow::io::BufferReader>(bytes));
  }

  int64_t rows() const { return file->metadata()->num_rows(); }
};

// Writes one leaf of one row group, from one input after another.
template <typename Physical>
class LeafCopier {
 public:
  using Value = Physical::c_type;

  LeafCopier(const PackJob& job, int leaf, int64_t most_bytes, parquet::ColumnWriter& writer)
      : job_(job),
        leaf_(leaf),
        most_bytes_(most_bytes),
        writer_(dynamic_cast<parquet::TypedColumnWriter<Physical>&>(writer)) {}

  bool met_non_finite() const { return met_non_finite_; }

  void Copy(const Input& input) {
    const std::vector<int>& mapping = job_.mappings[input.source.mapping];
    const int64_t lineage_leaf = leaf_ + 2 - std::ssize(mapping);
    fill_ = job_.lineage && lineage_leaf >= 0 && !input.source.lineage.empty();
    next_ = fill_ ? input.source.lineage[lineage_leaf] : 0;
    step_ = lineage_leaf == 0 ? 1 : 0;
    if (mapping[leaf_] == kAbsentLeaf) return WriteNulls(input.rows());
    for (int group = 0; group < input.file->metadata()->num_row_groups(); ++group) {
      CopyChunk(*input.file->RowGroup(group)->Column(mapping[leaf_]));
    }
  }

 private:
  void WriteNulls(int64_t rows) {
    repetitions_.fill(0);
    for (; rows > 0; rows -= kBatch) {
      definitions_.fill(0);
      Write(std::min(rows, kBatch), 0);
    }
  }

  void CopyChunk(parquet::ColumnReader& chunk) {
    const std::vector<int16_t> levels = MapLevels(*chunk.descr(), *writer_.descr());
    const bool same_levels = std::ssize(levels) == levels.back() + 1;
    auto& reader = dynamic_cast<parquet::TypedColumnReader<Physical>&>(chunk);
    while (reader.HasNext()) {
      if (levels.size() == 1) definitions_.fill(0);  // a required column stores none
      int64_t values = 0;
      const int64_t count = reader.ReadBatch(kBatch, definitions_.data(), repetitions_.data(),
                                             values_.data(), &values);
      Require(count > 0, "as many values as the page says");
      if (!same_levels) {
        for (int16_t& level : std::span(definitions_).first(count)) level = levels.at(level);
      }
      Write(count, values);
    }
  }

  void Write(int64_t count, int64_t values) {
    if constexpr (std::is_floating_point_v<Value>) {
      met_non_finite_ |= std::ranges::any_of(std::span(values_).first(values),
                                             [](Value value) { return !std::isfinite(value); });
    }
    if constexpr (std::is_same_v<Value, int64_t>) {
      if (fill_) FillLineage(count, values);
    }
    if constexpr (std::is_same_v<Value, parquet::ByteArray>) {
      WriteInPieces(count);
    } else {
      WritePiece(0, count, 0);
    }
  }

  void WriteInPieces(int64_t count) {
    const int16_t present = writer_.descr()->max_definition_level();
    for (int64_t end = 0, value = 0; end < count;) {
      const int64_t first = end;
      const int64_t first_value = value;
      for (int64_t bytes = 0; end < count && bytes < kMostWriteBytes; ++end) {
        if (definitions_[end] == present) bytes += values_[value++].len;
      }
      WritePiece(first, end - first, first_value);
    }
  }

  void WritePiece(int64_t first, int64_t count, int64_t first_value) {
    writer_.WriteBatch(count, definitions_.data() + first, repetitions_.data() + first,
                       values_.data() + first_value);
    Require(writer_.total_compressed_bytes_written() <= most_bytes_, "a size like the sources'");
  }

  // Backward, since only the values that are not null were read, and they lie together.
  void FillLineage(int64_t count, int64_t values) {
    for (int64_t row = count; row-- > 0;) {
      values_.at(row) = definitions_.at(row) > 0 ? values_.at(--values) : next_ + (row * step_);
      definitions_[row] = 1;
    }
    next_ += count * step_;
  }

  const PackJob& job_;
  const int leaf_;
  const int64_t most_bytes_;
  parquet::TypedColumnWriter<Physical>& writer_;
  bool fill_ = false;  // NULL stands for next_, which grows by step_ with each row
  int64_t next_ = 0;
  int64_t step_ = 0;
  bool met_non_finite_ = false;
  std::array<int16_t, kBatch> definitions_{};
  std::array<int16_t, kBatch> repetitions_{};
  std::array<Value, kBatch> values_{};
};

// Returns true if it met NaN or an infinity.
template <typename Physical>
bool CopyLeafAs(const PackJob& job, std::span<const Input> inputs, int leaf,
                parquet::ColumnWriter& writer) {
  int64_t most_bytes = kGrowthAllowance;
  for (const Input& input : inputs) most_bytes += kMostGrowth * input.source.size;
  LeafCopier<Physical> copier(job, leaf, most_bytes, writer);
  for (const Input& input : inputs) copier.Copy(input);
  return copier.met_non_finite();
}

// In the order of parquet::Type.
constexpr std::array kLeafCopiers{
    CopyLeafAs<parquet::BooleanType>,   CopyLeafAs<parquet::Int32Type>,
    CopyLeafAs<parquet::Int64Type>,     CopyLeafAs<parquet::Int96Type>,
    CopyLeafAs<parquet::FloatType>,     CopyLeafAs<parquet::DoubleType>,
    CopyLeafAs<parquet::ByteArrayType>, CopyLeafAs<parquet::FLBAType>};

int64_t TotalBytes(std::span<const PackSource> sources) {
  int64_t bytes = 0;
  for (const PackSource& source : sources) bytes += source.size;
  return bytes;
}

// One thread's share: successive sources into successive files.
class Lane {
 public:
  Lane(const PackJob& job, std::span<const PackSource> sources, std::string prefix)
      : job_(job), rest_(sources), rest_bytes_(TotalBytes(sources)), prefix_(std::move(prefix)) {}

  std::vector<PackedFile> Write(const parquet::SchemaDescriptor& schema) {
    const auto root = std::static_pointer_cast<parquet::schema::GroupNode>(schema.schema_root());
    std::vector<PackedFile> files;
    while (!rest_.empty()) {
      PackedFile file{.path = fmt::format("{}_{}", prefix_, files.size())};
      const auto stream = Check(arrow::io::FileOutputStream::Open(file.path), file.path);
      const auto writer = parquet::ParquetFileWriter::Open(stream, root, Properties());
      int64_t size = 0;
      for (int64_t wanted = Wanted(0); !rest_.empty() && wanted > 0; wanted = Wanted(size)) {
        WriteGroup(ReadGroup(wanted), *writer, file);
        written_ += Check(stream->Tell(), file.path) - size;
        size = Check(stream->Tell(), file.path);
      }
      writer->Close();
      Check(stream->Close(), file.path);
      if (writer->metadata()->num_rows() > 0) files.push_back(std::move(file));
    }
    return files;
  }

 private:
  // The bytes of sources that a file of this size should still take, going by how those before have
  // shrunk. The files get equal shares, so that the last is no runt.
  int64_t Wanted(int64_t size) const {
    const double ratio =
        written_ == 0 ? 1 : static_cast<double>(written_) / static_cast<double>(read_);
    const double all = static_cast<double>(size) + (static_cast<double>(rest_bytes_) * ratio);
    const double shares = std::round((all / static_cast<double>(job_.file_bytes)) + 0.25);
    if (shares <= 1) return rest_bytes_;
    const double lacking = (all / shares) - static_cast<double>(size);
    return lacking < all / shares / 16 ? 0 : std::llround(std::max(lacking / ratio, 1.0));
  }

  std::vector<Input> ReadGroup(int64_t wanted) {
    // A file's groups are of like size too.
    const int64_t share = wanted / (1 + ((wanted - 1) / job_.group_bytes));
    std::vector<Input> inputs;
    int64_t rows = 0;
    int64_t bytes = 0;
    int64_t footers = 0;
    do {
      const PackSource& source = rest_.front();
      inputs.emplace_back(source);
      rows += inputs.back().rows();
      bytes += source.size;
      footers += inputs.back().file->metadata()->size() * kFooterGrowth;
      rest_ = rest_.subspan(1);
    } while (!rest_.empty() && bytes < share && rows < kMostGroupRows &&
             footers < std::max(job_.group_bytes, kLeastFooterRoom));
    read_ += bytes;
    rest_bytes_ -= bytes;
    return inputs;
  }

  void WriteGroup(std::span<const Input> inputs, parquet::ParquetFileWriter& writer,
                  PackedFile& file) const {
    int64_t rows = 0;
    for (const Input& input : inputs) rows += input.rows();
    if (rows == 0) return;
    parquet::RowGroupWriter& group = *writer.AppendRowGroup();
    for (int leaf = 0; leaf < writer.num_columns(); ++leaf) {
      parquet::ColumnWriter& column = *group.NextColumn();
      if (kLeafCopiers.at(column.type())(job_, inputs, leaf, column))
        file.unbounded_leaves.insert(leaf);
      Require(column.rows_written() == rows, "as many rows as the footers say");
    }
    group.Close();
  }

  const PackJob& job_;
  std::span<const PackSource> rest_;
  int64_t rest_bytes_;
  const std::string prefix_;
  int64_t read_ = 0;
  int64_t written_ = 0;
};

// Runs of like size, of at least two files' worth, since small files shrink much when joined.
std::vector<std::span<const PackSource>> SplitIntoLanes(const PackJob& job) {
  std::span<const PackSource> rest = job.sources;
  const int64_t total = TotalBytes(rest);
  const int64_t count = std::clamp<int64_t>(total / job.file_bytes / 2, 1, job.threads);
  std::vector<std::span<const PackSource>> lanes;
  while (!rest.empty()) {
    size_t length = 0;
    for (int64_t bytes = 0; length < rest.size() && bytes * count < total; ++length) {
      bytes += rest[length].size;
    }
    lanes.push_back(rest.first(length));
    rest = rest.subspan(length);
  }
  return lanes;
}

}  // namespace

std::vector<PackedFile> RunPackJob(const PackJob& job) {
  const auto lanes = SplitIntoLanes(job);
  std::vector<std::vector<PackedFile>> made(lanes.size());
  const auto failure = Attempt([&] {
    ParallelFor(lanes.size(), job.threads, [&](size_t i, size_t /*worker*/) {
      // A writer makes the schema's nodes its own, so each lane reads them anew.
      const auto model = parquet::ParquetFileReader::OpenFile(job.model)->metadata();
      made[i] = Lane(job, lanes[i], fmt::format("{}_{}", job.model, i)).Write(*model->schema());
    });
  });
  if (failure) return {};
  std::vector<PackedFile> files;
  for (const auto& lane : made) files.insert(files.end(), lane.begin(), lane.end());
  return files;
}

}  // namespace tarn::engine
