#include "iceberg/theta_sketch.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/bytes.h"

namespace tarn::iceberg {
namespace {

constexpr size_t kMostHashes = 4096;
constexpr uint64_t kSeed = 9001;
constexpr uint16_t kSeedHash = 0x93cc;

uint64_t Avalanche(uint64_t h) {
  h = (h ^ (h >> 33)) * 0xff51afd7ed558ccd;
  h = (h ^ (h >> 33)) * 0xc4ceb9fe1a85ec53;
  return h ^ (h >> 33);
}

// The first half of MurmurHash3_x64_128.
uint64_t Murmur(std::string_view bytes) {
  constexpr uint64_t kC1 = 0x87c37b91114253d5;
  constexpr uint64_t kC2 = 0x4cf5ad432745937f;
  const uint64_t size = bytes.size();
  uint64_t h1 = kSeed;
  uint64_t h2 = kSeed;
  for (std::array<uint64_t, 2> block{};; bytes.remove_prefix(sizeof(block))) {
    block = {};
    const bool whole = bytes.size() >= sizeof(block);
    std::memcpy(block.data(), bytes.data(), whole ? sizeof(block) : bytes.size());
    h1 ^= std::rotl(block[0] * kC1, 31) * kC2;
    if (whole) h1 = ((std::rotl(h1, 27) + h2) * 5) + 0x52dce729;
    h2 ^= std::rotl(block[1] * kC2, 33) * kC1;
    if (!whole) break;
    h2 = ((std::rotl(h2, 31) + h1) * 5) + 0x38495ab5;
  }
  h1 ^= size;
  h2 ^= size;
  h1 += h2;
  return Avalanche(h1) + Avalanche(h2 + h1);
}

}  // namespace

void ThetaSketch::Add(std::string_view value) {
  saw_empty_ |= value.empty();
  if (value.empty()) return;
  const auto hash = static_cast<int64_t>(Murmur(value) >> 1);
  if (hash >= theta_ || hash == 0) return;
  hashes_.insert(hash);
  if (hashes_.size() > kMostHashes) theta_ = hashes_.extract(std::prev(hashes_.end())).value();
}

int64_t ThetaSketch::Estimate() const {
  const double share = static_cast<double>(theta_) / static_cast<double>(INT64_MAX);
  return std::llround(static_cast<double>(hashes_.size()) / share) + (saw_empty_ ? 1 : 0);
}

std::string ThetaSketch::Serialize() const {
  constexpr char kReadOnlyCompactOrdered = 0x1a;
  constexpr char kEmpty = 0x04;
  const bool sampled = theta_ != INT64_MAX;
  const bool empty = hashes_.empty();
  const char preamble_longs = static_cast<char>(1 + (empty ? 0 : 1) + (sampled ? 1 : 0));
  const char flags = static_cast<char>(kReadOnlyCompactOrdered | (empty ? kEmpty : 0));
  std::string bytes{preamble_longs, /*version*/ 3, /*family*/ 3, 0, 0, flags};
  AppendLittleEndian(kSeedHash, bytes);
  if (empty) return bytes;
  AppendLittleEndian(static_cast<uint32_t>(hashes_.size()), bytes);
  AppendLittleEndian(std::bit_cast<uint32_t>(1.0F), bytes);  // the sampling probability
  if (sampled) AppendLittleEndian(static_cast<uint64_t>(theta_), bytes);
  for (const int64_t hash : hashes_) AppendLittleEndian(static_cast<uint64_t>(hash), bytes);
  return bytes;
}

}  // namespace tarn::iceberg
