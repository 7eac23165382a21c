// Requests to one remote catalog: signed in, repeated where that may help, and bounded in time.
#pragma once
#include <nlohmann/json_fwd.hpp>

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/http_client.h"
#include "federation/endpoint.h"
#include "storage/s3_signature.h"

namespace tarn::federation {

// Counts the servers that a request has passed through, so that a loop of catalogs ends.
inline constexpr std::string_view kHopsHeader = "Tarn-Hops";
inline constexpr int kMaxHops = 4;

// While it lives, this thread serves a request that came with that header, and is one of its
// catalog's own. Any other thread is shared, so few of them are let wait for a silent remote.
class OwnThread {
 public:
  explicit OwnThread(std::string_view hops_header);
  OwnThread(const OwnThread&) = delete;
  OwnThread& operator=(const OwnThread&) = delete;
  ~OwnThread();
};

// When an operation gives up, however many requests it takes. On the clock of SteadyMs.
struct Deadline {
  int64_t ms = 0;
};

inline constexpr size_t kMaxReplyBytes = 64 << 20;

// Throws kCorrupt unless the body is a JSON object of a bounded number of values.
nlohmann::json ParseReply(const HttpReply& reply);

// Empty if there is none. `name` is in lower case.
std::string_view HeaderOf(const HttpReply& reply, std::string_view name);

// Safe to share between threads. Its calls block.
class Session {
 public:
  // Once `is_stopping` returns true, its calls end within a second or so.
  Session(Endpoint endpoint, std::function<bool()> is_stopping);

  const Endpoint& endpoint() const { return endpoint_; }

  // `path` follows the endpoint's URI. Both are encoded, and `query` is in order of name. Returns a
  // reply of any status. Throws kUnavailable if none comes, and kForbidden if it cannot sign in.
  HttpReply Get(std::string_view path, std::string_view query, Deadline deadline,
                std::string_view etag = "");

  // Words a reply that is not the one hoped for.
  Error Failure(const HttpReply& reply) const;
  // A remote's text, fit for a message or a log: short, on one line, and free of secrets.
  std::string Quote(std::string text) const;

 private:
  std::string Token(Deadline deadline, std::string_view refused);
  void Sign(HttpRequest& request, std::string_view path, std::string_view query) const;
  HttpReply SendPatiently(HttpRequest request, Deadline deadline);
  HttpReply Send(HttpRequest& request, int64_t not_before_ms, Deadline deadline);
  void Enter(int64_t not_before_ms, Deadline deadline);
  void Leave(bool answered);
  Error TimedOut() const;

  const Endpoint endpoint_;
  const std::function<bool()> is_stopping_;
  const AwsSigner signer_;  // empty unless the endpoint has a region
  HttpClient http_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::string token_;
  int64_t renew_at_ms_ = 0;
  int in_flight_ = 0;
  int64_t answered_ms_ = 0;       // when the last reply came; negative if one timed out since
  int64_t waiting_since_ms_ = 0;  // for the next one
  int64_t paused_until_ms_ = 0;   // at the remote's request
};

}  // namespace tarn::federation
