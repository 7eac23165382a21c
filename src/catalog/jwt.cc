#include "catalog/jwt.h"

#define JWT_DISABLE_PICOJSON
#include <jwt-cpp/jwt.h>

#include <algorithm>
#include <array>

#include "base/json.h"
#include "base/worker_pool.h"

namespace tarn::catalog {
namespace {

constexpr size_t kMaxKeys = 100;
constexpr size_t kShortestModulusBytes = 2048 / 8;

using Check = std::function<bool(const Jwt&)>;

template <typename Algorithm>
Check CheckWith(const std::string& pem) {
  return [algorithm = Algorithm(pem)](const Jwt& token) {
    std::error_code error;
    algorithm.verify(token.signed_part, token.signature, error);
    ERR_clear_error();  // or TLS on this thread would take it for its own
    return !error;
  };
}

// Neither "none" nor HMAC is here: with those, a public key would be enough to sign.
struct Algorithm {
  std::string_view name;
  std::string_view key_type;  // "RSA", or a curve
  Check (*check_with)(const std::string& pem);
};
constexpr auto kAlgorithms = std::to_array<Algorithm>({
    {"RS256", "RSA", CheckWith<jwt::algorithm::rs256>},
    {"RS384", "RSA", CheckWith<jwt::algorithm::rs384>},
    {"RS512", "RSA", CheckWith<jwt::algorithm::rs512>},
    {"PS256", "RSA", CheckWith<jwt::algorithm::ps256>},
    {"PS384", "RSA", CheckWith<jwt::algorithm::ps384>},
    {"PS512", "RSA", CheckWith<jwt::algorithm::ps512>},
    {"ES256", "P-256", CheckWith<jwt::algorithm::es256>},
    {"ES384", "P-384", CheckWith<jwt::algorithm::es384>},
    {"ES512", "P-521", CheckWith<jwt::algorithm::es512>},
});

std::string PemOf(const Json& key) {
  if (GetString(key, "kty") == "EC") {
    return jwt::helper::create_public_key_from_ec_components(
        GetString(key, "crv"), GetString(key, "x"), GetString(key, "y"));
  }
  if (DecodeBase64(GetString(key, "n")).size() < kShortestModulusBytes) {
    throw Error(ErrorCode::kInvalidArgument, "the key is too short");
  }
  return jwt::helper::create_public_key_from_rsa_components(GetString(key, "n"),
                                                            GetString(key, "e"));
}

}  // namespace

std::string DecodeBase64(std::string_view text) {
  std::string plain(text.substr(0, text.find_last_not_of('=') + 1));
  std::ranges::replace(plain, '-', '+');
  std::ranges::replace(plain, '_', '/');
  try {
    return jwt::base::decode<jwt::alphabet::base64>(jwt::base::pad<jwt::alphabet::base64>(plain));
  } catch (const std::runtime_error&) {
    throw Error(ErrorCode::kInvalidArgument, "it is not base64");
  }
}

Jwt ParseJwt(std::string_view text) {
  if (std::ranges::count(text, '.') != 2)
    throw Error(ErrorCode::kInvalidArgument, "it is not a signed JWT");
  const size_t first = text.find('.');
  const size_t last = text.rfind('.');
  const Json header = ParseJson(DecodeBase64(text.substr(0, first)));
  Jwt token{.algorithm = GetString(header, "alg"),
            .key_id = FindString(header, "kid").value_or(""),
            .payload = DecodeBase64(text.substr(first + 1, last - first - 1)),
            .signed_part = std::string(text.substr(0, last)),
            .signature = DecodeBase64(text.substr(last + 1))};
  if (std::ranges::find(kAlgorithms, token.algorithm, &Algorithm::name) == kAlgorithms.end() ||
      FindMember(header, "crit") != nullptr) {
    throw Error(ErrorCode::kUnsupported, "its algorithm is not plain RSA or ECDSA");
  }
  return token;
}

KeySet::KeySet(std::string_view json) {
  const Json set = ParseJson(json);
  const Json& keys = GetArray(set, "keys");
  if (keys.size() > kMaxKeys)
    throw Error(ErrorCode::kLimitExceeded, "there are more than {} keys", kMaxKeys);
  for (const Json& key : keys) {
    std::ignore = Attempt([&] {
      if (FindString(key, "use").value_or("sig") != "sig") return;
      const std::string& type = GetString(key, GetString(key, "kty") == "EC" ? "crv" : "kty");
      const auto only = FindString(key, "alg");
      for (const Algorithm& algorithm : kAlgorithms) {
        if (algorithm.key_type != type || (only && only != algorithm.name)) continue;
        keys_.push_back({FindString(key, "kid").value_or(""), algorithm.name,
                         algorithm.check_with(PemOf(key))});
      }
    });
  }
  if (keys_.empty()) {
    throw Error(ErrorCode::kInvalidArgument,
                "there is no signing key for ECDSA, or for RSA with 2048 bits or more");
  }
}

// One signature at most is checked, so that no token costs more than another.
bool KeySet::Signed(const Jwt& token) const {
  const auto key = std::ranges::find_if(keys_, [&](const Key& key) {
    return key.algorithm == token.algorithm && (token.key_id.empty() || key.id == token.key_id);
  });
  return key != keys_.end() && key->signed_it(token);
}

}  // namespace tarn::catalog
