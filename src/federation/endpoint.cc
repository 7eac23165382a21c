#include "federation/endpoint.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "base/error.h"
#include "base/http_client.h"

namespace tarn::federation {
namespace {

Error Invalid(std::string_view message, std::string hint) {
  return Error(ErrorCode::kInvalidArgument, "{}", message).WithHint(std::move(hint));
}

std::string StandardName(std::string_view given) {
  static const StringMap kAliases = {{"bearer_token", "token"},
                                     {"oauth_scope", "scope"},
                                     {"oauth_token_uri", "oauth2_server_uri"},
                                     {"token_endpoint", "oauth2_server_uri"},
                                     {"oauth_client_id", "client_id"},
                                     {"oauth_client_secret", "client_secret"},
                                     {"rest_signing_region", "aws_region"},
                                     {"rest_signing_name", "aws_service"},
                                     {"authorised_paths", "authorized_paths"}};
  std::string name = AsciiLower(given);
  std::ranges::replace_if(name, [](char c) { return c == '-' || c == '.'; }, '_');
  return std::string(Lookup(kAliases, name).value_or(name));
}

void CheckUri(std::string_view name, const std::string& uri, bool allow_http) {
  const bool is_http = uri.starts_with("http://");
  const std::string_view rest = std::string_view(uri).substr(uri.find('/') + 1);
  const std::string_view host = rest.substr(1 % (rest.size() + 1), rest.find('/', 1) - 1);
  if ((!is_http && !uri.starts_with("https://")) || host.empty() ||
      host.find('@') != std::string_view::npos || uri.find_first_of("?# \\") != std::string::npos) {
    throw Invalid(fmt::format("the option {} is not a plain http or https URL", name),
                  "write it like https://host/path, with no user, password or query");
  }
  if (allow_http || IsPrivateChannel(uri)) return;
  throw Invalid(fmt::format("the option {} would send requests and secrets unencrypted", name),
                "use https, or on a network that you trust add the option allow_http 'true'");
}

void CheckCredentials(const StringMap& options) {
  const auto require = [&](std::string_view given, std::string_view needed) {
    if (!options.contains(given) || options.contains(needed)) return;
    throw Invalid(fmt::format("the option {} needs {} too", given, needed), "add it");
  };
  for (const char* given : {"client_id", "scope", "oauth2_server_uri"}) {
    require(given, "client_secret");
  }
  for (const char* given : {"aws_service", "aws_access_key_id"}) require(given, "aws_region");
  for (const char* given : {"aws_secret_access_key", "aws_session_token"}) {
    require(given, "aws_access_key_id");
  }
  require("aws_access_key_id", "aws_secret_access_key");
  if (options.count("token") + options.count("client_secret") + options.count("aws_region") > 1) {
    throw Invalid("the options give more than one way to sign in",
                  "keep one of token, client_secret and aws_region");
  }
}

int64_t ParseTimeoutMs(std::string_view text) {
  const int64_t timeout_ms = ParseDurationMs(text);
  if (timeout_ms > 0 && timeout_ms <= kLongestTimeoutMs) return timeout_ms;
  throw Invalid("the option timeout is out of range", "give 2 minutes at most, such as '30s'");
}

}  // namespace

StringMap StandardOptions(const StringMap& options) {
  StringMap standard;
  const auto add = [&](const std::string& name, std::string_view value) {
    if (standard.emplace(name, Trim(value)).second) return;
    throw Invalid(fmt::format("the option {:.40} is given twice", name), "keep one");
  };
  for (const auto& [given, value] : options) {
    const std::string name = StandardName(given);
    if (name != "credential") {
      add(name, value);
      continue;
    }
    const size_t colon = value.find(':');
    if (colon != std::string::npos) add("client_id", value.substr(0, colon));
    add("client_secret", value.substr(colon + 1));
  }
  return standard;
}

Endpoint ParseEndpoint(const StringMap& options) {
  Endpoint endpoint;
  std::string timeout;
  std::string allow_http;
  const std::map<std::string_view, std::string*> fields = {
      {"uri", &endpoint.uri},
      {"warehouse", &endpoint.warehouse},
      {"token", &endpoint.token},
      {"client_id", &endpoint.client_id},
      {"client_secret", &endpoint.client_secret},
      {"scope", &endpoint.scope},
      {"oauth2_server_uri", &endpoint.oauth2_server_uri},
      {"aws_region", &endpoint.aws_region},
      {"aws_service", &endpoint.aws_service},
      {"aws_access_key_id", &endpoint.aws_access_key_id},
      {"aws_secret_access_key", &endpoint.aws_secret_access_key},
      {"aws_session_token", &endpoint.aws_session_token},
      {"ca_file", &endpoint.ca_file},
      {"timeout", &timeout},
      {"allow_http", &allow_http}};
  for (const auto& [name, value] : options) {
    const auto field = fields.find(name);
    if (field == fields.end()) {
      throw Invalid(fmt::format("a connection has no option {:.30}", name),
                    fmt::format("they are {}", fmt::join(fields | std::views::keys, ", ")));
    }
    // Several go into headers.
    if (value.empty() || value.size() > kMaxOptionBytes ||
        std::ranges::any_of(value, [](uint8_t c) { return c < ' ' || c == 0x7f; })) {
      throw Invalid(fmt::format("the option {} is empty, too long or not one line", name),
                    fmt::format("give 1 to {} bytes, with no control character", kMaxOptionBytes));
    }
    *field->second = value;
  }
  if (endpoint.uri.empty()) {
    throw Invalid("a connection needs the option uri", "give the catalog's address, without /v1");
  }
  CheckCredentials(options);
  endpoint.uri.erase(endpoint.uri.find_last_not_of('/') + 1);
  if (endpoint.oauth2_server_uri.empty()) {
    endpoint.oauth2_server_uri = endpoint.uri + "/v1/oauth/tokens";
  }
  const bool plain = AsciiLower(allow_http) == "true";
  CheckUri("uri", endpoint.uri, plain);
  CheckUri("oauth2_server_uri", endpoint.oauth2_server_uri, plain);
  if (!timeout.empty()) endpoint.timeout_ms = ParseTimeoutMs(timeout);
  return endpoint;
}

bool IsSecretOption(std::string_view name) {
  return name.ends_with("token") || name.find("secret") != std::string_view::npos;
}

}  // namespace tarn::federation
