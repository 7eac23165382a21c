// Requests to other HTTP servers.
#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace tarn {

struct HttpRequest {
  std::string url;                   // http or https
  std::vector<std::string> headers;  // each as "Name: value"
  std::optional<std::string> body;   // makes it a POST
  std::string ca_file;               // PEM certificates to trust, in place of the usual ones
  int64_t timeout_ms = kMinuteMs;
  size_t max_reply_bytes = 16 << 20;
};

struct HttpReply {
  int status = 0;
  std::string body;
};

// Blocks, and follows no redirect. Throws kUnavailable if no whole reply arrives.
HttpReply SendHttp(const HttpRequest& request);

// True for an https URL, and for an http one whose host is this machine.
bool IsPrivateChannel(const std::string& url);

}  // namespace tarn
