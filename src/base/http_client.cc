#include "base/http_client.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <array>
#include <memory>

#include "base/error.h"

namespace tarn {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

struct Sink {
  std::string text;
  size_t limit;
};

size_t Append(char* bytes, size_t /*size*/, size_t count, Sink* sink) {
  if (sink->text.size() + count > sink->limit) return 0;
  sink->text.append(bytes, count);
  return count;
}

// As the client itself will read it. Empty if the URL is not valid.
std::string PartOf(const std::string& url, CURLUPart which) {
  const Owned<CURLU> parsed(curl_url(), curl_url_cleanup);
  char* part = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parsed.get(), which, &part, 0) != CURLUE_OK) {
    return "";
  }
  const Owned<void> owned(part, curl_free);
  return part;
}

bool IsLoopback(const std::string& host) {
  in_addr address{};
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &address) == 1);
}

}  // namespace

HttpReply SendHttp(const HttpRequest& request) {
  const Owned<CURL> owned(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = owned.get();
  Owned<curl_slist> headers(nullptr, curl_slist_free_all);
  for (const std::string& header : request.headers) {
    headers.reset(curl_slist_append(headers.release(), header.c_str()));
  }
  Sink sink{.limit = request.max_reply_bytes};
  std::array<char, CURL_ERROR_SIZE> cause{};
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, request.timeout_ms);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &sink);
  if (IsLoopback(PartOf(request.url, CURLUPART_HOST))) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  if (!request.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, request.ca_file.c_str());
  if (request.body) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body->size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body->data());
  }
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    throw Error(ErrorCode::kUnavailable, "no answer from {}: {}",
                request.url.substr(0, request.url.find('?')),
                code == CURLE_WRITE_ERROR ? "the reply is too large" : cause.data());
  }
  int64_t status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  return {.status = static_cast<int>(status), .body = std::move(sink.text)};
}

bool IsPrivateChannel(const std::string& url) {
  const std::string scheme = PartOf(url, CURLUPART_SCHEME);
  return scheme == "https" || (scheme == "http" && IsLoopback(PartOf(url, CURLUPART_HOST)));
}

}  // namespace tarn
