// HTTP for the requests to a cloud that its SDK does not send itself.
#pragma once
#include <limits>

#include "base/environment.h"
#include "base/http_client.h"
#include "storage/request_failure.h"

namespace tarn {

// One attempt, which may last as long as bytes move. Throws a RequestFailure if no reply comes.
inline HttpReply SendToCloud(HttpClient& client, HttpRequest request, const Patience& patience) {
  request.ca_file = FindVariable({"SSL_CERT_FILE"}).value_or("");
  request.timeout_ms = 0;
  request.stall_timeout_ms = patience.stall_timeout_ms;
  request.max_reply_bytes = std::numeric_limits<size_t>::max();
  bool sent = false;
  try {
    return client.Send(request, sent);
  } catch (const Error& error) {
    throw RequestFailure(RequestFailure::kUnanswered, error.message(), "", sent);
  }
}

}  // namespace tarn
