#include "base/ids.h"

#include <openssl/rand.h>
#include <xxhash.h>

#include <cstring>

#include "base/error.h"
#include "base/text.h"

namespace tarn {

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) != 1) {
    throw Error(ErrorCode::kInternal, "the system has no source of random numbers");
  }
  return bytes;
}

std::string RandomUuid() {
  std::string bytes = RandomBytes(16);
  bytes[6] = static_cast<char>((bytes[6] & 0x0F) | 0x40);  // version 4
  bytes[8] = static_cast<char>((bytes[8] & 0x3F) | 0x80);  // RFC 9562's variant
  return FormatUuid(bytes);
}

int64_t RandomId() {
  uint64_t bits = 0;
  std::memcpy(&bits, RandomBytes(sizeof bits).data(), sizeof bits);
  return static_cast<int64_t>((bits >> 1) | 1);
}

std::string ToHex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : bytes) {
    hex += kDigits[byte >> 4];
    hex += kDigits[byte & 0x0F];
  }
  return hex;
}

std::string FormatUuid(std::string_view bytes) {
  std::string text = ToHex(bytes);
  for (const size_t dash : {8, 13, 18, 23}) text.insert(dash, 1, '-');
  return text;
}

Fingerprint Fingerprint::Of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {.high = hash.high64, .low = hash.low64};
}

std::optional<Fingerprint> Fingerprint::FromHex(std::string_view hex) {
  if (hex.size() != kHexLength) return std::nullopt;
  const auto high = ParseInteger<uint64_t>(hex.substr(0, kHexLength / 2), 16);
  const auto low = ParseInteger<uint64_t>(hex.substr(kHexLength / 2), 16);
  if (!high || !low) return std::nullopt;
  return Fingerprint{.high = *high, .low = *low};
}

std::string Fingerprint::Hex() const { return fmt::format("{:016x}{:016x}", high, low); }

}  // namespace tarn
