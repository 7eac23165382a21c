// Random identifiers and content hashes.
#pragma once
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tarn {

// Unpredictable, so fit for secrets.
std::string RandomBytes(size_t count);
std::string RandomUuid();
// A random positive 63-bit number.
int64_t RandomId();

std::string ToHex(std::string_view bytes);
// The 8-4-4-4-12 form of 16 bytes.
std::string FormatUuid(std::string_view bytes);

// XXH3's 128-bit hash: wide enough to stand for what it hashes, and the same in every release,
// since stored file names are made of it. It does not resist forgery.
struct Fingerprint {
  uint64_t high = 0;
  uint64_t low = 0;

  static constexpr size_t kHexLength = 32;
  static Fingerprint Of(std::string_view bytes);
  static std::optional<Fingerprint> FromHex(std::string_view hex);
  std::string Hex() const;

  auto operator<=>(const Fingerprint&) const = default;
};

}  // namespace tarn

template <>
struct std::hash<tarn::Fingerprint> {
  size_t operator()(const tarn::Fingerprint& fingerprint) const noexcept { return fingerprint.low; }
};
