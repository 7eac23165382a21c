#include "publish/footer.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"
#include "publish/thrift.h"

namespace tarn::publish {
namespace {

using Kind = ThriftReader::Kind;

// Field ids, from parquet.thrift.
constexpr int kFileSchema = 2;
constexpr int kFileRowCount = 3;
constexpr int kFileRowGroups = 4;
constexpr int kFileKeyValues = 5;
constexpr int kRowGroupColumns = 1;
constexpr int kChunkMetadata = 3;
constexpr int kMetadataValueCount = 5;
constexpr int kMetadataStatistics = 12;
constexpr int kStatsOldMax = 1;
constexpr int kStatsOldMin = 2;
constexpr int kStatsNullCount = 3;
constexpr int kStatsMax = 5;
constexpr int kStatsMin = 6;

constexpr int64_t kTrailerBytes = 8;  // the footer's length, and the magic
constexpr int64_t kMagicBytes = 4;
constexpr int64_t kMaxFooterBytes = 256 << 20;
// Bytes cost more than a second read on local disk, and far less on an object store.
constexpr int64_t kLeastLocalRead = 1 << 10;
constexpr int64_t kLeastRemoteRead = 32 << 10;

// Moves to the value of the wanted field, which comes after `id`. Returns false if there is none.
bool Seek(ThriftReader& in, int id, int wanted, Kind wanted_kind) {
  for (Kind kind{}; (kind = in.NextField(id)) != Kind::kStop; in.Skip(kind)) {
    if (id == wanted && kind == wanted_kind) return true;
  }
  return false;
}

// Reads a struct, of which only one field matters.
template <typename Read>
void ReadOnly(ThriftReader& in, int wanted, Kind wanted_kind, const Read& read) {
  in.ReadStruct([&](int id, Kind kind) {
    if (id != wanted || kind != wanted_kind) return false;
    read();
    return true;
  });
}

void ReadStatistics(ThriftReader& in, ChunkStats& stats) {
  std::array<std::optional<std::string_view>, kStatsMin + 1> bounds;
  in.ReadStruct([&](int id, Kind kind) {
    if (id == kStatsNullCount && kind == Kind::kI64) {
      stats.null_count = in.ReadInteger();
    } else if (id > 0 && id <= kStatsMin && kind == Kind::kBinary) {
      bounds[id] = in.ReadBinary();
    } else {
      return false;
    }
    return true;
  });
  stats.signed_order = !bounds[kStatsMin] && !bounds[kStatsMax];
  stats.min = bounds[stats.signed_order ? kStatsOldMin : kStatsMin];
  stats.max = bounds[stats.signed_order ? kStatsOldMax : kStatsMax];
}

ChunkStats ReadChunk(ThriftReader& in) {
  ChunkStats stats{.value_count = -1};
  ReadOnly(in, kChunkMetadata, Kind::kStruct, [&] {
    in.ReadStruct([&](int id, Kind kind) {
      if (id == kMetadataValueCount && kind == Kind::kI64) {
        stats.value_count = in.ReadInteger();
      } else if (id == kMetadataStatistics && kind == Kind::kStruct) {
        ReadStatistics(in, stats);
      } else {
        return false;
      }
      return true;
    });
  });
  return stats;
}

}  // namespace

Footer::Footer(std::string_view bytes, std::string_view likely_schema) : bytes_(bytes) {
  if (!likely_schema.empty() && bytes.starts_with(likely_schema)) {
    schema_ = bytes.substr(0, likely_schema.size());
  } else {
    ThriftReader in(bytes);
    if (!Seek(in, 0, kFileSchema, Kind::kList)) ThriftReader::Fail();
    in.Skip(Kind::kList);
    schema_ = {bytes.data(), in.position()};
  }
  ThriftReader rest(bytes.substr(schema_.size()));
  if (!Seek(rest, kFileSchema, kFileRowCount, Kind::kI64)) ThriftReader::Fail();
  row_count_ = rest.ReadInteger();
  if (row_count_ < 0) ThriftReader::Fail();
}

std::string_view Footer::Tail() const {
  ThriftReader in(bytes_.substr(schema_.size()));
  if (!Seek(in, kFileSchema, kFileRowGroups, Kind::kList)) return bytes_;
  in.Skip(Kind::kList);
  return bytes_.substr(in.position() - bytes_.data());
}

void Footer::VisitChunks(const std::function<void(size_t, const ChunkStats&)>& visit) const {
  ThriftReader in(bytes_.substr(schema_.size()));
  if (!Seek(in, kFileSchema, kFileRowGroups, Kind::kList)) ThriftReader::Fail();
  in.ReadList([&](size_t, Kind) {
    ReadOnly(in, kRowGroupColumns, Kind::kList,
             [&] { in.ReadList([&](size_t leaf, Kind) { visit(leaf, ReadChunk(in)); }); });
  });
}

void Footer::VisitKeyValues(
    const std::function<void(std::string_view, std::string_view)>& visit) const {
  ThriftReader in(bytes_.substr(schema_.size()));
  if (!Seek(in, kFileSchema, kFileKeyValues, Kind::kList)) return;
  in.ReadList([&](size_t, Kind) {
    std::array<std::string_view, 2> pair;
    in.ReadStruct([&](int id, Kind kind) {
      if ((id != 1 && id != 2) || kind != Kind::kBinary) return false;
      pair[id - 1] = in.ReadBinary();
      return true;
    });
    visit(pair[0], pair[1]);
  });
}

FooterLoader::FooterLoader(ObjectStore& store, std::string_view table,
                           std::atomic<int64_t>& recent_length)
    : store_(store),
      read_(store.ReaderBeneath(table)),
      least_read_(store.RequestsPerCore(table) > 1 ? kLeastRemoteRead : kLeastLocalRead),
      recent_length_(recent_length) {}

// Returns nullopt unless the file ends at `size` as a Parquet file does.
std::optional<std::string_view> FooterLoader::LoadTail(std::string_view url, int64_t size,
                                                       int64_t length) {
  length = std::min(length, size);
  if (length < kTrailerBytes) return std::nullopt;
  if (std::ssize(buffer_) < length) buffer_.resize(length);
  const std::span<char> tail = std::span(buffer_).first(length);
  if (read_(url, size - length, tail) != tail.size()) return std::nullopt;
  const std::string_view text(tail.data(), tail.size());
  if (text.ends_with("PARE")) {
    throw Error(ErrorCode::kUnsupported, "it is encrypted")
        .WithHint("rewrite it without Parquet's modular encryption");
  }
  return text.ends_with("PAR1") ? std::optional(text) : std::nullopt;
}

std::string_view FooterLoader::Load(std::string_view url, int64_t& size) {
  const int64_t recent = recent_length_.load(std::memory_order_relaxed);
  const int64_t guess = std::max(least_read_, recent + (recent / 16));
  std::optional<std::string_view> tail = LoadTail(url, size, guess);
  if (!tail) {
    const std::optional<ObjectInfo> object = store_.Stat(url);
    if (!object) throw Error(ErrorCode::kNotFound, "it is missing");
    size = object->size;
    tail = LoadTail(url, size, guess);
  }
  if (!tail) throw Error(ErrorCode::kCorrupt, "it does not end as a Parquet file does");

  const int64_t length =
      LoadLittleEndian<uint32_t>(tail->data() + tail->size() - kTrailerBytes) + kTrailerBytes;
  if (length > size - kMagicBytes) ThriftReader::Fail();
  if (length > kMaxFooterBytes) {
    throw Error(ErrorCode::kLimitExceeded, "its footer is over {}", FormatByteSize(kMaxFooterBytes))
        .WithHint("rewrite it with fewer row groups");
  }
  // The guess follows longer footers at once, and shorter ones slowly.
  if (length > recent || length < recent / 2) {
    recent_length_.store(std::max(length, recent - (recent / 64)), std::memory_order_relaxed);
  }
  if (length > std::ssize(*tail)) tail = LoadTail(url, size, length);
  if (!tail) throw Error(ErrorCode::kCorrupt, "it changed while it was being read");
  return tail->substr(tail->size() - length, length - kTrailerBytes);
}

}  // namespace tarn::publish
