// One set of cloud keys. The server reaches storage with it, and mints from it the short-lived
// credentials that clients get instead.
#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "storage/object_store.h"

namespace tarn {

// What a client may do. Each prefix is a folder's URL in the stored form, with no trailing slash,
// and stands for exactly what lies beneath it: "t" does not reach "t2".
struct Scope {
  std::vector<std::string> read;   // get and list
  std::vector<std::string> write;  // get, list, put and delete
  int64_t lifetime_ms = 0;
  std::string principal;  // any text; for the cloud's own logs, where it has a place for one
};

struct ClientCredential {
  std::string prefix;  // one of the scope's
  // Iceberg's FileIO properties, with the expiry under its own key, as in
  // "s3.session-token-expires-at-ms".
  std::map<std::string, std::string> config;
  int64_t expires_ms = 0;
};

// A client's request to storage, which the server is asked to sign.
struct StorageRequest {
  std::string method;
  std::string uri;
  std::map<std::string, std::string> headers;  // by lower-case name
  std::string body;                            // only where it names the objects
};

// Stands in for credentials where the store cannot mint any.
class Signer {
 public:
  virtual ~Signer() = default;

  // The FileIO properties that a client needs, besides those that name the signer.
  virtual std::map<std::string, std::string> ClientSettings() = 0;

  // Returns the URI to send, and the headers to add. Signs with `narrowed` unless it is null.
  // Throws kForbidden unless all that the request can do lies in `scope`. Blocks.
  virtual StorageRequest Sign(const StorageRequest& request, const Scope& scope,
                              const ClientCredential* narrowed) = 0;
};

// Implementations are safe to share between threads. No error holds a secret.
class Keys {
 public:
  virtual ~Keys() = default;

  // Serves the URLs of this cloud.
  virtual ObjectStore& store() = 0;

  // Returns one credential for each prefix, those to write first; they may share one token. Returns
  // none if keys of this kind cannot be narrowed. Blocks. Throws kStorage if the cloud refuses, and
  // kUnsupported for a prefix that its policy language cannot state exactly.
  virtual std::vector<ClientCredential> Mint(const Scope& scope) = 0;

  // Returns a URL at which anyone can GET this one object for a while, or nothing if these keys
  // cannot sign one. May block.
  virtual std::string Presign(std::string_view url, int64_t lifetime_ms) = 0;

  // Null unless this cloud's clients can have their requests signed.
  virtual Signer* signer() { return nullptr; }
};

// The OPTIONS of a storage credential, by lower-case name. With none, the keys come from where the
// cloud's own tools look.
using KeyOptions = std::map<std::string, std::string>;

// Each checks its options without reaching the network, and throws kInvalidArgument for one that is
// unknown or missing. `clock` must outlive the keys.
std::unique_ptr<Keys> OpenS3Keys(const KeyOptions& options, const Clock& clock);
std::unique_ptr<Keys> OpenAzureKeys(const KeyOptions& options, const Clock& clock);
std::unique_ptr<Keys> OpenGoogleKeys(const KeyOptions& options, const Clock& clock);

}  // namespace tarn
