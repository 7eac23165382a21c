#include "catalog/vault.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <memory>

#include "base/error.h"
#include "base/ids.h"
#include "catalog/home_secret.h"

namespace tarn::catalog {
namespace {

// Sealed bytes are this mark, a nonce, the encrypted text and a tag.
constexpr std::string_view kFormatMark = "\x01";
constexpr size_t kNonceBytes = 12;
constexpr size_t kTagBytes = 16;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

const unsigned char* In(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* Out(char* bytes) { return reinterpret_cast<unsigned char*>(bytes); }

void Check(int status) {
  if (status != 1) throw Error(ErrorCode::kInternal, "OpenSSL failed to hash or encrypt");
}

Owned<EVP_MAC_CTX> NewHmac() {
  const Owned<EVP_MAC> algorithm(EVP_MAC_fetch(nullptr, "HMAC", nullptr), EVP_MAC_free);
  Check(static_cast<int>(algorithm != nullptr));
  Owned<EVP_MAC_CTX> context(EVP_MAC_CTX_new(algorithm.get()), EVP_MAC_CTX_free);
  std::string hash = "SHA256";
  const std::array parameters = {
      OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, hash.data(), 0),
      OSSL_PARAM_construct_end()};
  Check(EVP_MAC_CTX_set_params(context.get(), parameters.data()));
  return context;
}

// Every request is signed or hashed, and setting OpenSSL up for that costs more than doing it. So
// each thread keeps its contexts, here and in HashSecret.
Digest Hmac(const Digest& key, std::string_view text) {
  thread_local const Owned<EVP_MAC_CTX> kContext = NewHmac();
  thread_local std::string last_key;
  const bool keyed = SameSecret(last_key, AsBytes(key));
  Check(EVP_MAC_init(kContext.get(), keyed ? nullptr : In(AsBytes(key)), keyed ? 0 : key.size(),
                     nullptr));
  if (!keyed) last_key = AsBytes(key);
  Digest digest{};
  Check(EVP_MAC_update(kContext.get(), In(text), text.size()));
  Check(EVP_MAC_final(kContext.get(), Out(digest.data()), nullptr, digest.size()));
  return digest;
}

// Encrypts `text` and fills in `tag`, or decrypts it and returns whether `tag` fits.
bool Gcm(bool encrypt, const Digest& key, std::string_view nonce, std::string& text,
         std::string& tag) {
  const Owned<EVP_CIPHER_CTX> owned(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* context = owned.get();
  int count = 0;
  Check(EVP_CipherInit_ex2(context, EVP_aes_256_gcm(), In(AsBytes(key)), In(nonce),
                           static_cast<int>(encrypt), nullptr));
  Check(
      EVP_CipherUpdate(context, Out(text.data()), &count, In(text), static_cast<int>(text.size())));
  if (!encrypt) Check(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, kTagBytes, tag.data()));
  const bool done = EVP_CipherFinal_ex(context, Out(text.data()) + count, &count) == 1;
  if (encrypt) Check(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, kTagBytes, tag.data()));
  return done;
}

}  // namespace

Digest HashSecret(std::string_view secret) {
  static const EVP_MD* const kSha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  thread_local const Owned<EVP_MD_CTX> kContext(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  Digest digest{};
  Check(EVP_DigestInit_ex2(kContext.get(), kSha256, nullptr));
  Check(EVP_DigestUpdate(kContext.get(), secret.data(), secret.size()));
  Check(EVP_DigestFinal_ex(kContext.get(), Out(digest.data()), nullptr));
  return digest;
}

bool SameSecret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

Vault::Vault(const std::string& home) {
  const std::vector<std::string> keys = LoadHomeSecrets(home, kEncryptionKeyFile);
  for (const std::string& key : keys) sealing_keys_.push_back(Hmac(HashSecret(key), "seal"));
  signing_key_ = Hmac(HashSecret(keys.back()), "sign");
  token_key_ = Hmac(HashSecret(keys.front()), "sign");
}

std::string Vault::Seal(std::string_view text) const {
  const std::string nonce = RandomBytes(kNonceBytes);
  std::string body(text);
  std::string tag(kTagBytes, '\0');
  Check(static_cast<int>(Gcm(/*encrypt=*/true, sealing_keys_.front(), nonce, body, tag)));
  return fmt::format("{}{}{}{}", kFormatMark, nonce, body, tag);
}

std::string Vault::Open(std::string_view sealed) const {
  constexpr size_t kHeadBytes = kFormatMark.size() + kNonceBytes;
  if (sealed.starts_with(kFormatMark) && sealed.size() >= kHeadBytes + kTagBytes) {
    const std::string_view nonce = sealed.substr(kFormatMark.size(), kNonceBytes);
    std::string tag(sealed.substr(sealed.size() - kTagBytes));
    for (const Digest& key : sealing_keys_) {
      std::string text(sealed.substr(kHeadBytes, sealed.size() - kHeadBytes - kTagBytes));
      if (Gcm(/*encrypt=*/false, key, nonce, text, tag)) return text;
    }
  }
  throw Error(ErrorCode::kCorrupt, "a stored secret cannot be decrypted with this home's {}",
              kEncryptionKeyFile)
      .WithHint("restore the file that belongs with this metastore, or enter the secret again");
}

Digest Vault::Sign(std::string_view text) const { return Hmac(signing_key_, text); }

Digest Vault::SignToken(std::string_view text) const { return Hmac(token_key_, text); }

}  // namespace tarn::catalog
