#include "storage/s3_request.h"

#include <aws/core/utils/xml/XmlSerializer.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/split.h"
#include "base/text.h"
#include "base/url.h"

namespace tarn {
namespace {

using Aws::Utils::Xml::XmlNode;

// S3 reads a parameter such as "acl" or "policy" as another operation altogether.
struct Operation {
  std::string_view method;
  bool on_bucket;
  std::string_view parameters;  // between spaces
};
constexpr auto kOperations = std::to_array<Operation>({
    {"GET", false, " partNumber "},
    {"HEAD", false, " partNumber "},
    {"PUT", false, " partNumber uploadId "},
    {"POST", false, " uploads uploadId "},
    {"DELETE", false, " uploadId "},
    {"GET", true,
     " list-type prefix delimiter continuation-token start-after marker max-keys encoding-type "
     "fetch-owner "},
    {"POST", true, " delete "},
});

// None of these copies from another key, unpacks into one, or grants anything.
constexpr auto kHeaderPrefixes = std::to_array<std::string_view>(
    {"x-amz-checksum-", "x-amz-sdk-checksum-algorithm", "x-amz-server-side-encryption",
     "x-amz-storage-class", "x-amz-tagging", "x-amz-mp-object-size", "x-amz-te", "x-amz-user-agent",
     "x-amz-trailer", "x-amz-decoded-content-length"});

template <typename... Args>
Error Refusal(fmt::format_string<Args...> reason, Args&&... args) {
  return {ErrorCode::kForbidden, "cannot sign the request: {:.1200}",
          fmt::format(reason, std::forward<Args>(args)...)};
}

// Returns the bucket that the host names, or "" if the path names it. Only a scope's bucket is
// looked for, since other names in that place can be access points.
std::string BucketInHost(std::string_view origin, const Scope& scope, std::string_view endpoint,
                         std::string_view region) {
  const std::string domain = region.starts_with("cn-") ? "amazonaws.com.cn" : "amazonaws.com";
  std::vector<std::string> services = {std::string(endpoint)};
  if (endpoint.empty()) {
    services = {fmt::format("https://s3.{}.{}", region, domain), "https://s3." + domain};
  }
  for (const std::string& service : services) {
    const UrlParts server = SplitUrl(service);
    if (origin == fmt::format("{}://{}", server.scheme, server.authority)) return "";
    // Another store may take such a host for its own name, and the key's start for the bucket.
    if (!endpoint.empty()) continue;
    for (const auto* prefixes : {&scope.write, &scope.read}) {
      for (const std::string& prefix : *prefixes) {
        const std::string_view bucket = SplitUrl(prefix).authority;
        if (origin == fmt::format("https://{}.{}", bucket, server.authority)) {
          return std::string(bucket);
        }
      }
    }
  }
  throw Refusal("it goes to {}, and the table is on {}", origin, services.front());
}

// `key` may end in a slash, as a folder's does.
void CheckKey(std::string_view bucket, std::string_view key, bool writes, const Scope& scope) {
  const std::string url = fmt::format("s3://{}/{}", bucket, key);
  if (!IsPlainKey(key.substr(0, key.size() - (key.ends_with('/') ? 1 : 0)))) {
    throw Refusal("stores differ on what {} means", url);
  }
  const auto holds = [&](const std::string& prefix) { return url.starts_with(prefix + '/'); };
  if (std::ranges::any_of(scope.write, holds)) return;
  if (!std::ranges::any_of(scope.read, holds)) throw Refusal("{} is outside the table", url);
  if (writes) throw Refusal("{} may only be read", url);
}

// The keys in a DeleteObjects body, which must be so plain that every parser finds the same.
std::vector<std::string> KeysToDelete(const std::string& body) {
  const auto document = Aws::Utils::Xml::XmlDocument::CreateFromXmlString(body);
  const bool plain = body.find("<!") == body.npos && body.find("&#") == body.npos &&
                     body.find("<?", 1) == body.npos && body.find('\0') == body.npos;
  if (!plain || !document.WasParseSuccessful() || document.GetRootElement().IsNull()) {
    throw Refusal("its body is not a plain list of keys to delete");
  }
  std::vector<std::string> keys;
  for (XmlNode object = document.GetRootElement().FirstChild(); !object.IsNull();
       object = object.NextNode()) {
    if (object.GetName() == "Quiet" && object.FirstChild().IsNull()) continue;
    XmlNode key = object.FirstChild();
    if (object.GetName() != "Object" || key.IsNull() || key.GetName() != "Key" ||
        key.HasNextNode() || !key.FirstChild().IsNull()) {
      throw Refusal("its body holds more than the keys to delete");
    }
    keys.push_back(Aws::Utils::Xml::DecodeEscapedXmlText(key.GetText()));
  }
  if (keys.empty()) throw Refusal("its body names no key to delete");
  return keys;
}

std::map<std::string, std::string> CheckQuery(std::string_view text, const Operation& operation) {
  std::map<std::string, std::string> query;
  for (const std::string_view pair : Split(text, '&')) {
    const std::string_view name = pair.substr(0, pair.find('='));
    const bool known =
        name == "x-id" || (name.find(' ') == name.npos &&
                           operation.parameters.find(fmt::format(" {} ", name)) != name.npos);
    const std::string_view value = pair.substr(std::min(name.size() + 1, pair.size()));
    if (!known || !query.emplace(name, PercentDecode(value)).second) {
      throw Refusal("its parameter '{}' is not allowed there", name);
    }
  }
  return query;
}

std::map<std::string, std::string> HeadersToSign(const StorageRequest& request) {
  std::map<std::string, std::string> headers;
  for (const auto& [name, value] : request.headers) {
    // The signer sets the last two itself.
    if (!name.starts_with("x-amz-") || name == "x-amz-date" || name == "x-amz-content-sha256") {
      continue;
    }
    const auto begins = [&](std::string_view prefix) { return name.starts_with(prefix); };
    const auto is_control = [](uint8_t c) { return c < ' '; };
    if (std::ranges::none_of(kHeaderPrefixes, begins) || name.find_first_of(":; ") != name.npos ||
        std::ranges::any_of(name + value, is_control)) {
      throw Refusal("its header '{}' is not allowed", name);
    }
    headers.emplace(name, value);
  }
  return headers;
}

}  // namespace

bool IsPlainKey(std::string_view key) {
  // MinIO trims the spaces around a part before it looks for dots.
  const auto is_odd = [](std::string_view part) {
    return part.empty() || Trim(part) == "." || Trim(part) == "..";
  };
  return !key.empty() && std::ranges::none_of(Split(key, '/'), is_odd) &&
         std::ranges::none_of(key, [](uint8_t c) { return c < ' ' || c == '\\'; });
}

CheckedS3Request CheckS3Request(const StorageRequest& request, const Scope& scope,
                                std::string_view endpoint, std::string_view region) {
  const std::string_view uri = request.uri;
  const std::string_view address = uri.substr(0, uri.find('?'));
  if (address.find("://") == uri.npos) throw Refusal("'{}' is not a URL", uri);
  const std::string_view raw_path = SplitUrl(address).path;
  CheckedS3Request checked{
      .origin = std::string(address.substr(0, address.size() - raw_path.size())),
      .path = raw_path.empty() ? "/" : PercentDecode(raw_path),
      .headers = HeadersToSign(request)};
  std::string bucket = BucketInHost(checked.origin, scope, endpoint, region);
  std::string_view key = std::string_view(checked.path).substr(1);
  if (bucket.empty()) {
    bucket = key.substr(0, key.find('/'));
    key.remove_prefix(std::min(bucket.size() + 1, key.size()));
  }
  const auto* operation = std::ranges::find_if(kOperations, [&](const Operation& known) {
    return known.method == request.method && known.on_bucket == key.empty();
  });
  if (operation == kOperations.end()) throw Refusal("{} is not allowed there", request.method);
  checked.query = CheckQuery(uri.substr(std::min(address.size() + 1, uri.size())), *operation);

  const bool writes = request.method != "GET" && request.method != "HEAD";
  if (!operation->on_bucket) {
    CheckKey(bucket, key, writes, scope);
  } else if (!writes && checked.query.contains("prefix")) {
    CheckKey(bucket, checked.query["prefix"], false, scope);
  } else if (writes && checked.query.contains("delete")) {
    for (const std::string& doomed : KeysToDelete(request.body))
      CheckKey(bucket, doomed, true, scope);
    checked.signs_body = true;  // or the client could send another list
  } else {
    throw Refusal("it concerns the whole bucket {}", bucket);
  }
  return checked;
}

}  // namespace tarn
