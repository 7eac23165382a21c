#include "avro/container.h"

#include <algorithm>

#include "base/error.h"
#include "base/ids.h"

namespace tarn::avro {
namespace {

constexpr std::string_view kMagic = "Obj\x01";
constexpr size_t kSyncMarkerSize = 16;
constexpr size_t kMaxMetadataKeys = 10'000;
// Small enough to be compressed while it is still in the processor's cache.
constexpr size_t kBlockSize = size_t{128} << 10;

}  // namespace

ContainerWriter::ContainerWriter(std::string_view schema_json, const Metadata& metadata,
                                 bool deflate)
    : deflate_(deflate), sync_marker_(RandomBytes(kSyncMarkerSize)), file_(kMagic) {
  const auto append = [&](std::string_view key, std::string_view value) {
    AppendBytes(key, file_);
    AppendBytes(value, file_);
  };
  AppendLong(std::ssize(metadata) + 2, file_);
  append("avro.schema", schema_json);
  append("avro.codec", CodecName(deflate ? Codec::kDeflate : Codec::kNull));
  for (const auto& [key, value] : metadata) append(key, value);
  AppendLong(0, file_);
  file_ += sync_marker_;
}

char* ContainerWriter::StartRecord(size_t max_size) {
  if (block_.size() < block_size_ + max_size) block_.resize(block_size_ + max_size + 4096);
  return &block_[block_size_];
}

void ContainerWriter::EndRecord(const char* end) {
  block_size_ = static_cast<size_t>(end - block_.data());
  ++block_records_;
  if (block_size_ >= kBlockSize) EndBlock();
}

void ContainerWriter::EndBlock() {
  const std::string_view records(block_.data(), std::exchange(block_size_, 0));
  AppendLong(std::exchange(block_records_, 0), file_);
  AppendBytes(deflate_ ? Deflate(records, scratch_) : records, file_);
  file_ += sync_marker_;
}

std::string ContainerWriter::Finish() && {
  if (block_records_ > 0) EndBlock();
  return std::move(file_);
}

ContainerReader::ContainerReader(std::string_view bytes)
    : in_(bytes),
      bytes_allowed_(std::min(bytes.size() * kMaxCompressionRatio, kMaxDecompressedBytes)) {
  if (!bytes.starts_with(kMagic)) throw Error(ErrorCode::kCorrupt, "it is not an Avro file");
  in_.ReadFixed(kMagic.size());
  in_.ReadItems([&] {
    if (metadata_.size() == kMaxMetadataKeys) ThrowCorrupt("has too many keys in its header");
    const std::string_view key = in_.ReadBytes();
    metadata_.emplace_back(key, in_.ReadBytes());
  });
  sync_marker_ = in_.ReadFixed(kSyncMarkerSize);
  codec_ = ParseCodec(FindMetadata("avro.codec").value_or("null"));
  schema_ = ParseSchema(FindMetadata("avro.schema").value_or(""));
}

std::optional<std::string_view> ContainerReader::FindMetadata(std::string_view key) const {
  const auto found = std::ranges::find(metadata_, key, &Metadata::value_type::first);
  return found == metadata_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<ContainerReader::Block> ContainerReader::NextBlock() {
  if (in_.remaining() == 0) return std::nullopt;
  const int64_t records = in_.ReadLong();
  const std::string_view stored = in_.ReadBytes();
  if (in_.ReadFixed(kSyncMarkerSize) != sync_marker_)
    ThrowCorrupt("has a block with no end marker");
  const std::string_view bytes = Decompress(codec_, stored, bytes_allowed_, scratch_);
  if (records < 0 || records > std::ssize(bytes) || records > records_allowed_) {
    ThrowCorrupt("has too many records");
  }
  bytes_allowed_ -= std::min(bytes.size(), bytes_allowed_);
  records_allowed_ -= records;
  return Block{.records = records, .bytes = bytes};
}

}  // namespace tarn::avro
