// Signed JSON Web Tokens (RFC 7519), and the keys that providers publish for them (RFC 7517).
#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tarn::catalog {

// Reads base64, in the usual or the URL-safe alphabet, padded or not. Throws kInvalidArgument.
std::string DecodeBase64(std::string_view text);

struct Jwt {
  std::string algorithm;
  std::string key_id;
  std::string payload;  // JSON, which nothing vouches for yet
  std::string signed_part;
  std::string signature;
};

// Throws kInvalidArgument, or kUnsupported for an algorithm that is not RSA's or ECDSA's.
Jwt ParseJwt(std::string_view text);

class KeySet {
 public:
  // Leaves out keys that are weak, damaged, or not for signing. Throws kInvalidArgument if that
  // leaves none.
  explicit KeySet(std::string_view json);

  bool Signed(const Jwt& token) const;

 private:
  struct Key {
    std::string id;
    std::string_view algorithm;
    std::function<bool(const Jwt& token)> signed_it;
  };
  std::vector<Key> keys_;
};

}  // namespace tarn::catalog
