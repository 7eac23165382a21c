#include "storage/request_failure.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/ids.h"

namespace tarn {
namespace {

constexpr int kMaxAttempts = 6;
constexpr int kMaxUnansweredAttempts = 4;  // each may have waited for a time-out

int MaxAttempts(RequestFailure::Kind kind) {
  if (kind == RequestFailure::kUnanswered) return kMaxUnansweredAttempts;
  return kind == RequestFailure::kPassing ? kMaxAttempts : 1;
}

RequestFailure::Kind KindOf(int status) {
  if (status == 404) return RequestFailure::kAbsent;
  if (status == 412) return RequestFailure::kUnmet;
  if (status == 416) return RequestFailure::kPastEnd;
  const bool passing = status == 408 || status == 429 || status >= 500;
  return passing ? RequestFailure::kPassing : RequestFailure::kLasting;
}

}  // namespace

RequestFailure RequestFailure::OfStatus(int status, std::string_view detail) {
  const bool refused = status >= 300 && status < 500;
  return {KindOf(status), fmt::format("HTTP {}{}{}", status, detail.empty() ? "" : " ", detail), "",
          !refused};
}

Error RequestFailure::OfRead(std::string_view verb, std::string_view url) const {
  return Error(ErrorCode::kStorage, "cannot {} {}: {}", verb, url, cause).WithHint(hint);
}

Error RequestFailure::OfWrite(std::string_view verb, std::string_view url) const {
  if (!in_doubt) return OfRead(verb, url);
  return Error(ErrorCode::kOutcomeUnknown, "cannot {} {}: {}", verb, url, cause).WithHint(hint);
}

std::optional<RequestFailure> Retry(const Patience& patience,
                                    const std::function<void()>& attempt) {
  bool in_doubt = false;
  for (int count = 1;; ++count) {
    try {
      attempt();
      return std::nullopt;
    } catch (RequestFailure& failure) {
      in_doubt = failure.in_doubt = in_doubt || failure.in_doubt;
      if (count >= MaxAttempts(failure.kind)) return std::move(failure);
    }
    BackOff(patience, count - 1);
  }
}

void BackOff(const Patience& patience, int attempt) {
  const int64_t longest_ms = int64_t{patience.first_backoff_ms} << std::min(attempt, 5);
  std::this_thread::sleep_for(std::chrono::milliseconds(RandomId() % longest_ms));
}

}  // namespace tarn
