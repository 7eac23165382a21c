// The key in <home>/encryption.key, and what is done with it. Replicas share it by sharing that
// file. Its first line is the current key, and any others are earlier ones, newest first.
#pragma once
#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace tarn::catalog {

using Digest = std::array<char, 32>;

inline std::string_view AsBytes(const Digest& digest) { return {digest.data(), digest.size()}; }

// SHA-256: all that is kept of a secret which is only ever checked. Every such secret is 256 random
// bits, so a slow hash or a salt would add nothing.
Digest HashSecret(std::string_view secret);

// Takes the same time wherever the two differ.
bool SameSecret(std::string_view a, std::string_view b);

// Safe to share between threads, and never blocks.
class Vault {
 public:
  // Reads the key, or makes it.
  explicit Vault(const std::string& home);

  // Encrypts a secret that must be used again, with AES-256-GCM. The result is binary.
  std::string Seal(std::string_view text) const;
  // Throws kCorrupt if the bytes were changed, or sealed with another key.
  std::string Open(std::string_view sealed) const;

  // HMAC-SHA-256 for stored names, which must outlast a rotation, so under the first key of all.
  Digest Sign(std::string_view text) const;
  // The same under the current key, for whatever grants access.
  Digest SignToken(std::string_view text) const;

 private:
  std::vector<Digest> sealing_keys_;
  Digest signing_key_;
  Digest token_key_;
};

}  // namespace tarn::catalog
