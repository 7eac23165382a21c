// Storage URLs. Tarn keeps them in the form that Iceberg stores: a scheme, then a literal path with
// nothing escaped and no trailing slash, such as file:///data/t or s3://bucket/t.
#pragma once
#include <string>
#include <string_view>

namespace tarn {

// True if `text` starts with a scheme and a slash, as in "s3://b" and "file:/a".
bool HasScheme(std::string_view text);

// Brings a path or URL to the stored form: a relative path is taken from the working folder,
// file:/a becomes file:///a, and s3a:// becomes s3://. Nothing is percent-decoded. Throws
// kInvalidArgument.
std::string NormalizeUrl(std::string_view text);

// Decodes each %XX once. Anything else, `+` and a stray `%` included, stays as it is.
std::string PercentDecode(std::string_view text);

struct UrlParts {
  std::string_view scheme;
  std::string_view authority;  // the bucket; empty for a local file
  std::string_view path;       // starts with a slash, unless it is empty
};
// `url` must be in the stored form.
UrlParts SplitUrl(std::string_view url);

std::string JoinUrl(std::string_view folder, std::string_view name);
std::string_view ParentUrl(std::string_view url);
std::string_view BaseName(std::string_view url);

// True if `url` is `folder` or lies beneath it. A path with a ".." in it lies nowhere.
bool IsWithin(std::string_view url, std::string_view folder);

}  // namespace tarn
