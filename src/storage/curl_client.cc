#include "storage/curl_client.h"

#include <curl/curl.h>

#include <memory>

#include "base/environment.h"
#include "base/text.h"
#include "storage/request_failure.h"

namespace tarn {
namespace {

using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

HeaderList ListOf(const CurlClient::Headers& headers) {
  curl_slist* list = curl_slist_append(nullptr, "Expect:");
  bool has_type = false;
  for (const auto& [name, value] : headers) {
    has_type = has_type || AsciiLower(name) == "content-type";
    const std::string line = value.empty() ? name + ';' : fmt::format("{}: {}", name, value);
    list = curl_slist_append(list, line.c_str());
  }
  // The one that curl would add is not among those that were signed.
  return {has_type ? list : curl_slist_append(list, "Content-Type:"), curl_slist_free_all};
}

size_t Receive(char* bytes, size_t /*one*/, size_t count, void* body) {
  static_cast<std::string*>(body)->append(bytes, count);
  return count;
}

// When a kept connection dies unanswered, curl would send the request again and say nothing.
int AllowOnce(void* sent, char* /*ip*/, char* /*local_ip*/, int /*port*/, int /*local_port*/) {
  return std::exchange(*static_cast<bool*>(sent), true) ? CURL_PREREQFUNC_ABORT
                                                        : CURL_PREREQFUNC_OK;
}

void SetRequest(CURL* curl, const std::string& method, std::string_view body) {
  if (method == "HEAD") curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  if (method == "PUT" || method == "POST") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size is set above
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
  }
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
}

void SetConnection(CURL* curl, int stall_timeout_ms) {
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, long{kConnectTimeoutMs});
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, stall_timeout_ms / 1000L);
  if (const auto file = FindVariable({"SSL_CERT_FILE"})) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, file->c_str());
  }
}

}  // namespace

CurlClient::~CurlClient() {
  for (CURL* curl : idle_) curl_easy_cleanup(curl);
}

void* CurlClient::TakeHandle() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return curl_easy_init();
  CURL* curl = idle_.back();
  idle_.pop_back();
  return curl;
}

CurlClient::Reply CurlClient::Send(const std::string& method, const std::string& url,
                                   const Headers& headers, std::string_view body) {
  const auto put_back = [this](CURL* curl) {
    curl_easy_reset(curl);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(curl);
  };
  const std::unique_ptr<CURL, decltype(put_back)> handle(TakeHandle(), put_back);
  CURL* curl = handle.get();
  const HeaderList list = ListOf(headers);
  Reply reply;
  bool sent = false;
  SetRequest(curl, method, body);
  SetConnection(curl, stall_timeout_ms_);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, list.get());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Receive);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply.body);
  curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, AllowOnce);
  curl_easy_setopt(curl, CURLOPT_PREREQDATA, &sent);
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    throw RequestFailure(
        RequestFailure::kUnanswered,
        curl_easy_strerror(code == CURLE_ABORTED_BY_CALLBACK ? CURLE_GOT_NOTHING : code), "", sent);
  }
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(curl, CURLH_HEADER, -1, header)) != nullptr;) {
    reply.headers.emplace_back(header->name, header->value);
  }
  return reply;
}

std::string PercentEncode(std::string_view text) {
  if (text.empty()) return "";
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size follows
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

}  // namespace tarn
