// What a client's S3 request would do, found out before the server signs it. Whatever is not known
// to stay within its keys is refused.
#pragma once
#include <map>
#include <string>
#include <string_view>

#include "storage/keys.h"

namespace tarn {

// False if some store or proxy may take `key` for another: a part of it is empty, a dot or two
// dots, or it holds a backslash or a control character.
bool IsPlainKey(std::string_view key);

// The request as it was checked, from which alone the signature is made.
struct CheckedS3Request {
  std::string origin;  // the scheme and the host
  std::string path;    // decoded
  std::map<std::string, std::string> query;
  std::map<std::string, std::string> headers;  // those to sign
  bool signs_body = false;
};

// `endpoint` is the store's, and empty for AWS. Throws kForbidden unless the request goes there,
// and touches only what `scope` allows.
CheckedS3Request CheckS3Request(const StorageRequest& request, const Scope& scope,
                                std::string_view endpoint, std::string_view region);

}  // namespace tarn
