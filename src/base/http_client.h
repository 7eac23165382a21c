// Requests to other HTTP servers.
#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"

namespace tarn {

struct HttpRequest {
  std::string url;                   // http or https
  std::vector<std::string> headers;  // each as "Name: value"
  std::optional<std::string> body;   // makes it a POST
  std::string ca_file;               // PEM certificates to trust, in place of the usual ones
  int64_t timeout_ms = kMinuteMs;    // 0 for none
  size_t max_reply_bytes = 16 << 20;
  std::string method;            // in place of GET or POST
  int64_t stall_timeout_ms = 0;  // with no byte moving; 0 for none
  // Asked about once a second, and ends the request by returning true.
  std::function<bool()> is_abandoned;
};

struct HttpReply {
  int status = 0;
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;
};

// Keeps its connections open. Safe to share between threads.
class HttpClient {
 public:
  HttpClient() = default;
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  // Blocks, sends the request at most once, and follows no redirect. Throws kUnavailable if no
  // whole reply arrives; `sent` then says whether the server may have seen it.
  HttpReply Send(const HttpRequest& request, bool& sent);

 private:
  void* TakeHandle();

  std::mutex mutex_;
  std::vector<void*> idle_;  // curl's handles, each with its connections
};

// The same on a connection of its own.
HttpReply SendHttp(const HttpRequest& request);

// Escapes every byte but ASCII's letters, digits and "-._~".
std::string PercentEncode(const std::string& text);

// True for an https URL, and for an http one whose host is this machine.
bool IsPrivateChannel(const std::string& url);

}  // namespace tarn
