#include "avro/compression.h"

#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <snappy.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <optional>

#include "avro/binary.h"
#include "base/bytes.h"
#include "base/error.h"

namespace tarn::avro {
namespace {

// In the order of Codec.
constexpr auto kCodecNames =
    std::to_array<std::string_view>({"null", "deflate", "snappy", "zstandard"});

constexpr size_t kMaxDeflateBytes = size_t{1} << 31;

[[noreturn]] void ThrowDamaged() { ThrowCorrupt("has a block that does not decompress"); }

// Each of these returns the size of what it put in `into`, or nullopt if that is too small.

std::optional<size_t> Inflate(std::string_view bytes, std::string& into) {
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  size_t size = 0;
  const libdeflate_result result = libdeflate_deflate_decompress(
      inflater.get(), bytes.data(), bytes.size(), into.data(), into.size(), &size);
  if (result == LIBDEFLATE_INSUFFICIENT_SPACE) return std::nullopt;
  if (result != LIBDEFLATE_SUCCESS) ThrowDamaged();
  return size;
}

std::optional<size_t> Unzstd(std::string_view bytes, std::string& into) {
  const size_t size = ZSTD_decompress(into.data(), into.size(), bytes.data(), bytes.size());
  if (ZSTD_getErrorCode(size) == ZSTD_error_dstSize_tooSmall) return std::nullopt;
  if (ZSTD_isError(size) != 0) ThrowDamaged();
  return size;
}

// Avro follows Snappy's bytes with a big-endian CRC-32 of what they stand for.
std::optional<size_t> Unsnappy(std::string_view bytes, std::string& into) {
  if (bytes.size() < 4) ThrowDamaged();
  const size_t packed = bytes.size() - 4;
  size_t size = 0;
  if (!snappy::GetUncompressedLength(bytes.data(), packed, &size)) ThrowDamaged();
  if (size > into.size()) return std::nullopt;
  if (!snappy::RawUncompress(bytes.data(), packed, into.data()) ||
      libdeflate_crc32(0, into.data(), size) != LoadBigEndian<uint32_t>(&bytes[packed])) {
    ThrowDamaged();
  }
  return size;
}

}  // namespace

std::string_view CodecName(Codec codec) { return kCodecNames.at(static_cast<size_t>(codec)); }

Codec ParseCodec(std::string_view name) {
  const auto* const found = std::ranges::find(kCodecNames, name);
  if (found == kCodecNames.end())
    ThrowCorrupt(fmt::format("uses the unknown codec '{:.40}'", name));
  return static_cast<Codec>(found - kCodecNames.begin());
}

// On manifests ISA-L is three times as fast as libdeflate's first level, for 2% more bytes.
std::string_view Deflate(std::string_view bytes, std::string& scratch) {
  thread_local const auto tables = std::make_unique_for_overwrite<uint8_t[]>(ISAL_DEF_LVL1_DEFAULT);
  // What does not compress is stored, with five bytes before each 64 KiB.
  const size_t bound = bytes.size() + (bytes.size() / 1024) + 64;
  if (scratch.size() < bound) scratch.resize(bound);
  isal_zstream stream;
  isal_deflate_stateless_init(&stream);
  stream.level = 1;
  stream.level_buf = tables.get();
  stream.level_buf_size = ISAL_DEF_LVL1_DEFAULT;
  stream.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(bytes.data()));  // only read
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<uint8_t*>(scratch.data());
  stream.avail_out = bound;
  stream.end_of_stream = 1;
  if (bound > kMaxDeflateBytes || isal_deflate_stateless(&stream) != COMP_OK) {
    throw Error(ErrorCode::kLimitExceeded, "cannot compress {} bytes at once", bytes.size());
  }
  return {scratch.data(), stream.total_out};
}

std::string_view Decompress(Codec codec, std::string_view bytes, size_t limit,
                            std::string& scratch) {
  if (codec == Codec::kNull) return bytes;
  auto* unpack = Inflate;
  if (codec != Codec::kDeflate) unpack = codec == Codec::kSnappy ? Unsnappy : Unzstd;
  // A block does not state its size, so guess, and double the guess until it fits.
  for (size_t room = (bytes.size() * 8) + 1024;; room = scratch.size() * 2) {
    scratch.resize(std::min(std::max(room, scratch.size()), limit));
    if (const auto size = unpack(bytes, scratch)) return {scratch.data(), *size};
    if (scratch.size() == limit)
      ThrowCorrupt("decompresses to more than a file of its size can hold");
  }
}

}  // namespace tarn::avro
