#include "server/http.h"

#include <strings.h>

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "base/json_writer.h"
#include "base/split.h"
#include "base/text.h"
#include "base/url.h"

namespace tarn::server {

std::string_view Request::Header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (key.size() == name.size() && strncasecmp(key.data(), name.data(), name.size()) == 0) {
      return value;
    }
  }
  return "";
}

std::string_view Request::Authorization(std::string_view scheme) const {
  const std::string_view header = Header("Authorization");
  const std::string_view first = header.substr(0, header.find(' '));
  return AsciiLower(first) == scheme ? Trim(header.substr(first.size())) : "";
}

std::optional<std::string> Request::Query(std::string_view name) const {
  for (const std::string_view pair : Split(query, '&')) {
    if (pair.substr(0, pair.find('=')) != name) continue;
    return DecodeComponent(pair.substr(std::min(name.size() + 1, pair.size())));
  }
  return std::nullopt;
}

Response TextResponse(std::string text, std::string_view content_type) {
  return {.content_type = content_type, .body = std::make_shared<std::string>(std::move(text))};
}

Response JsonResponse(std::string json) {
  return {.body = std::make_shared<std::string>(std::move(json))};
}

std::string EncodeComponent(std::string_view text) {
  std::string encoded;
  for (const unsigned char c : text) {
    const bool plain = std::isalnum(c) != 0 || c == '_' || c == '-';
    encoded += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return encoded;
}

Response Uncached(Response response) {
  response.headers.emplace_back("Cache-Control", "no-store");
  return response;
}

Response UncachedObject(JsonWriter& out) { return Uncached(JsonResponse(out.EndObject().Take())); }

std::string DecodeComponent(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return PercentDecode(spaced);
}

}  // namespace tarn::server
