// HTTP/1.1, with or without TLS.
#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "server/http.h"

namespace tarn::server {

// An upload has this limit in place of `body_bytes`.
inline constexpr int64_t kMaxFileBytes = int64_t{128} << 20;
inline constexpr std::string_view kUploadPath = "/api/2.0/fs/files/";

struct HttpLimits {
  uint32_t header_bytes = 64 << 10;
  uint64_t body_bytes = 16 << 20;
  size_t connections = 10'000;
  // For a new connection's handshake and first head, and for a later head once it has begun.
  int64_t head_timeout_ms = 10 * kSecondMs;
  // For the whole of a request's body, or of a response.
  int64_t transfer_timeout_ms = kMinuteMs;
  // Between requests. Longer than load balancers' usual minute, so that they close first.
  int64_t idle_timeout_ms = 2 * kMinuteMs;
};

struct HttpSettings {
  std::string listen;  // HOST:PORT, where port 0 picks a free one
  // PEM files: both, or neither for plain HTTP.
  std::string tls_certificate;
  std::string tls_key;
  bool allow_plain_http = false;  // beyond loopback
  HttpLimits limits;
};

// Runs one network thread for each core. A connection stays on one of them.
class HttpServer {
 public:
  // Takes the port, or throws kInvalidArgument. Connections queue until Start.
  explicit HttpServer(const HttpSettings& settings);
  // Every Responder must be gone by now.
  ~HttpServer();

  // Such as http://127.0.0.1:8181.
  const std::string& url() const;

  void Start(Service& service);

  // Refuses new connections, closes idle ones, and waits for the requests in hand to be answered,
  // for `timeout_ms` at most.
  void Drain(int64_t timeout_ms);

  // After this the service is not called again, and responses are dropped.
  void Stop();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tarn::server
