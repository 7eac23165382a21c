// What became of a request to a cloud, in terms that all of them share, and when to try it again.
#pragma once
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace tarn {

inline constexpr size_t kCloudRequestsPerCore = 32;

struct Patience {
  int stall_timeout_ms = 20'000;  // for a request with no byte moving
  int first_backoff_ms = 100;     // the longest wait before the first retry
};

// Thrown by one attempt at a request, and caught by Retry.
struct RequestFailure : std::exception {
  enum Kind : uint8_t {
    kAbsent,   // the object, not its bucket
    kUnmet,    // the condition of a write
    kPastEnd,  // the start of a range
    kLasting,
    kPassing,
    kUnanswered,
  };

  RequestFailure(Kind kind, std::string cause, std::string hint = "", bool in_doubt = false)
      : kind(kind), cause(std::move(cause)), hint(std::move(hint)), in_doubt(in_doubt) {}

  // A failure that means no more than its HTTP status says.
  static RequestFailure OfStatus(int status, std::string_view detail);

  // Says "cannot `verb` `url`", with the cause and the cure.
  Error OfRead(std::string_view verb, std::string_view url) const;
  // The same, as kOutcomeUnknown if it is in doubt.
  Error OfWrite(std::string_view verb, std::string_view url) const;

  Kind kind;
  std::string cause;
  std::string hint;
  bool in_doubt;  // the server may have acted
};

// Calls `attempt` until it returns, fails in a way that lasts, or fails once too often. Returns the
// last failure, which is in doubt if any was.
[[nodiscard]] std::optional<RequestFailure> Retry(const Patience& patience,
                                                  const std::function<void()>& attempt);

// Sleeps for a random time that doubles with each attempt.
void BackOff(const Patience& patience, int attempt);

}  // namespace tarn
