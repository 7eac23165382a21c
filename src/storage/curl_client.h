// HTTP requests over kept connections, each sent at most once.
#pragma once
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tarn {

// Safe to share between threads. SSL_CERT_FILE names the certificates to trust.
class CurlClient {
 public:
  using Headers = std::vector<std::pair<std::string, std::string>>;
  struct Reply {
    int status = 0;
    Headers headers;
    std::string body;
  };

  explicit CurlClient(int stall_timeout_ms) : stall_timeout_ms_(stall_timeout_ms) {}
  CurlClient(const CurlClient&) = delete;
  CurlClient& operator=(const CurlClient&) = delete;
  ~CurlClient();

  // Throws a RequestFailure if no whole reply comes. It never quotes the URL, which may be a secret.
  Reply Send(const std::string& method, const std::string& url, const Headers& headers,
             std::string_view body);

 private:
  void* TakeHandle();

  int stall_timeout_ms_;
  std::mutex mutex_;
  std::vector<void*> idle_;  // curl's handles, each with its connections
};

// Escapes every byte but ASCII's letters, digits and "-._~".
std::string PercentEncode(std::string_view text);

}  // namespace tarn
