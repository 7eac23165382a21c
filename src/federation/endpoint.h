// Where another Iceberg REST catalog is, and how Tarn proves who it is there.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/text.h"

namespace tarn::federation {

inline constexpr int64_t kDefaultTimeoutMs = 15 * kSecondMs;
inline constexpr int64_t kLongestTimeoutMs = 2 * kMinuteMs;
inline constexpr size_t kMaxOptionBytes = 16 << 10;

// Only these two URIs are ever called.
struct Endpoint {
  std::string uri;  // with no trailing slash
  std::string oauth2_server_uri;
  std::string warehouse;

  std::string token;

  std::string client_id;
  std::string client_secret;
  std::string scope = "catalog";

  // With a region and no keys, requests are signed as the server itself.
  std::string aws_region;
  std::string aws_service = "glue";
  std::string aws_access_key_id;
  std::string aws_secret_access_key;
  std::string aws_session_token;

  std::string ca_file;
  int64_t timeout_ms = kDefaultTimeoutMs;

  // True if it uses the server's own identity, or a file of the server's.
  bool RestsOnServer() const {
    return !ca_file.empty() || (!aws_region.empty() && aws_access_key_id.empty());
  }
};

// The same options under their usual names: any letter case will do, as will dashes for
// underscores, and the names that Iceberg's clients have for them. Throws kInvalidArgument.
StringMap StandardOptions(const StringMap& options);

// Takes standard options. Throws kInvalidArgument, which quotes no value.
Endpoint ParseEndpoint(const StringMap& options);

bool IsSecretOption(std::string_view name);

}  // namespace tarn::federation
