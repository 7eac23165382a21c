// The key in <home>/encryption.key, and what is done with it. Replicas share it by sharing that
// file.
#pragma once
#include <array>
#include <string>
#include <string_view>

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

  // HMAC-SHA-256.
  Digest Sign(std::string_view text) const;

 private:
  Digest sealing_key_;
  Digest signing_key_;
};

}  // namespace tarn::catalog
