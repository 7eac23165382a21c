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

// When a kept connection dies unanswered, curl would send the request again and say nothing.
int AllowOnce(bool* sent, char* /*ip*/, char* /*local_ip*/, int /*port*/, int /*local_port*/) {
  return std::exchange(*sent, true) ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

int Abandon(const HttpRequest* request, curl_off_t /*to_receive*/, curl_off_t /*received*/,
            curl_off_t /*to_send*/, curl_off_t /*sent*/) {
  return request->is_abandoned() ? 1 : 0;
}

Owned<curl_slist> HeadersOf(const HttpRequest& request) {
  // curl would add these two, and a signed request must not gain a header.
  curl_slist* list = curl_slist_append(curl_slist_append(nullptr, "Expect:"), "Content-Type:");
  for (const std::string& header : request.headers) list = curl_slist_append(list, header.c_str());
  return {list, curl_slist_free_all};
}

void Configure(CURL* curl, const HttpRequest& request) {
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, request.timeout_ms);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, request.stall_timeout_ms);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, request.stall_timeout_ms / kSecondMs);
  if (IsLoopback(PartOf(request.url, CURLUPART_HOST))) curl_easy_setopt(curl, CURLOPT_PROXY, "");
  if (!request.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, request.ca_file.c_str());
  if (request.is_abandoned) {
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Abandon);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &request);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  }
  if (request.body) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, curl_off_t{std::ssize(*request.body)});
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body->data());
  }
  if (request.method == "HEAD") curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  if (!request.method.empty())
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
}

HttpReply ReplyOf(CURL* curl, std::string body) {
  int64_t status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  HttpReply reply{.status = static_cast<int>(status), .body = std::move(body)};
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;) {
    reply.headers.emplace_back(header->name, header->value);
  }
  return reply;
}

}  // namespace

HttpClient::~HttpClient() {
  for (CURL* curl : idle_) curl_easy_cleanup(curl);
}

void* HttpClient::TakeHandle() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return curl_easy_init();
  CURL* curl = idle_.back();
  idle_.pop_back();
  return curl;
}

HttpReply HttpClient::Send(const HttpRequest& request, bool& sent) {
  const Owned<curl_slist> headers = HeadersOf(request);
  Sink sink{.limit = request.max_reply_bytes};
  std::array<char, CURL_ERROR_SIZE> cause{};
  const auto put_back = [this](CURL* curl) {
    curl_easy_reset(curl);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(curl);
  };
  const std::unique_ptr<CURL, decltype(put_back)> handle(TakeHandle(), put_back);
  CURL* curl = handle.get();
  Configure(curl, request);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &sink);
  curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, AllowOnce);
  curl_easy_setopt(curl, CURLOPT_PREREQDATA, &sent);
  sent = false;
  const CURLcode code = curl_easy_perform(curl);
  if (code == CURLE_OK) return ReplyOf(curl, std::move(sink.text));
  const char* reason = code == CURLE_WRITE_ERROR ? "the reply is too large" : cause.data();
  throw Error(ErrorCode::kUnavailable, "no answer from {}: {}",
              request.url.substr(0, request.url.find('?')),
              code == CURLE_ABORTED_BY_CALLBACK ? "the connection was closed" : reason);
}

HttpReply SendHttp(const HttpRequest& request) {
  bool sent = false;
  return HttpClient().Send(request, sent);
}

std::string PercentEncode(const std::string& text) {
  char* escaped = curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size()));
  const Owned<void> owned(escaped, curl_free);
  return escaped;
}

bool IsPrivateChannel(const std::string& url) {
  const std::string scheme = PartOf(url, CURLUPART_SCHEME);
  return scheme == "https" || (scheme == "http" && IsLoopback(PartOf(url, CURLUPART_HOST)));
}

}  // namespace tarn
