// The codecs of a container's blocks.
#pragma once
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace tarn::avro {

enum class Codec : uint8_t { kNull, kDeflate, kSnappy, kZstandard };

std::string_view CodecName(Codec codec);
// Throws kCorrupt.
Codec ParseCodec(std::string_view name);

// Compresses at the fastest level. The result lies in `scratch`.
std::string_view Deflate(std::string_view bytes, std::string& scratch);

// The result is `bytes`, or lies in `scratch`. Throws kCorrupt, also if it would exceed `limit`.
std::string_view Decompress(Codec codec, std::string_view bytes, size_t limit,
                            std::string& scratch);

}  // namespace tarn::avro
