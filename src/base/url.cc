#include "base/url.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"

namespace tarn {
namespace {

std::string_view WithoutTrailingSlashes(std::string_view text) {
  while (text.ends_with('/')) text.remove_suffix(1);
  return text;
}

std::string LocalUrl(std::string_view path) {
  const std::string normal = std::filesystem::absolute(path).lexically_normal();
  return fmt::format("file://{}", WithoutTrailingSlashes(normal));
}

}  // namespace

bool HasScheme(std::string_view text) {
  const auto in_scheme = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '+' || c == '-' || c == '.';
  };
  const size_t length = std::ranges::find_if_not(text, in_scheme) - text.begin();
  return length > 0 && text.substr(length).starts_with(":/");
}

std::string NormalizeUrl(std::string_view text) {
  if (text.empty() || text.find('\0') != std::string_view::npos) {
    throw Error(ErrorCode::kInvalidArgument, "a location is empty or holds a NUL character")
        .WithHint("give a folder, or a URL such as s3://bucket/folder");
  }
  if (!HasScheme(text)) return LocalUrl(text);
  const std::string scheme = AsciiLower(text.substr(0, text.find(':')));
  std::string_view rest = text.substr(scheme.size() + 1);
  if (scheme == "file") {
    if (rest.starts_with("//localhost/")) rest.remove_prefix(rest.find('/', 2));
    if (rest.starts_with("//") && !rest.starts_with("///")) {
      throw Error(ErrorCode::kInvalidArgument, "{} names a file on another host", text)
          .WithHint("a local folder has three slashes, as in file:///data/table");
    }
    return LocalUrl(rest);
  }
  rest = WithoutTrailingSlashes(rest);
  if (!rest.starts_with("//") || rest.starts_with("///")) {
    throw Error(ErrorCode::kInvalidArgument, "{} names no bucket", text)
        .WithHint(fmt::format("write it like {}://bucket/folder", scheme));
  }
  if (scheme == "abfs") return fmt::format("abfss:{}", rest);
  return fmt::format("{}:{}", scheme == "s3a" || scheme == "s3n" ? "s3" : scheme, rest);
}

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  decoded.reserve(text.size());
  for (size_t percent = 0; (percent = text.find('%')) != std::string_view::npos;) {
    const std::string_view digits = text.substr(percent + 1, 2);
    const auto byte = digits.size() == 2 ? ParseInteger<uint8_t>(digits, 16) : std::nullopt;
    decoded += text.substr(0, percent);
    decoded += byte ? static_cast<char>(*byte) : '%';
    text.remove_prefix(percent + (byte ? 3 : 1));
  }
  return decoded += text;
}

UrlParts SplitUrl(std::string_view url) {
  const size_t colon = url.find("://");
  if (colon == std::string_view::npos) {
    throw Error(ErrorCode::kInvalidArgument, "{} is not a URL", url);
  }
  const std::string_view rest = url.substr(colon + 3);
  const size_t slash = std::min(rest.find('/'), rest.size());
  return {.scheme = url.substr(0, colon),
          .authority = rest.substr(0, slash),
          .path = rest.substr(slash)};
}

std::string JoinUrl(std::string_view folder, std::string_view name) {
  std::string url;
  url.reserve(folder.size() + 1 + name.size());
  url += folder;
  url += '/';
  url += name;
  return url;
}

std::string_view ParentUrl(std::string_view url) { return url.substr(0, url.rfind('/')); }

std::string_view BaseName(std::string_view url) { return url.substr(url.rfind('/') + 1); }

bool IsWithin(std::string_view url, std::string_view folder) {
  if (!url.starts_with(folder)) return false;
  const std::string_view rest = url.substr(folder.size());
  const bool climbs = rest.find("/../") != std::string_view::npos || rest.ends_with("/..");
  return (rest.empty() || rest.front() == '/') && !climbs;
}

}  // namespace tarn
