#include "base/error.h"

namespace tarn {

void Error::Describe(std::string message, std::string hint) {
  message_ = std::move(message);
  hint_ = std::move(hint);
  what_ = hint_.empty() ? message_ : fmt::format("{} ({})", message_, hint_);
}

Error Error::WithHint(std::string hint) const {
  Error error = *this;
  error.Describe(message_, std::move(hint));
  return error;
}

Error Error::In(std::string_view context) const {
  Error error = *this;
  error.Describe(fmt::format("{}: {}", context, message_), hint_);
  return error;
}

ErrorStatus StatusOf(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
      return {.http = 400, .exit_code = 2};
    case ErrorCode::kNotFound:
      return {.http = 404, .exit_code = 3};
    case ErrorCode::kUnsupported:
    case ErrorCode::kLimitExceeded:
      return {.http = 400, .exit_code = 4};
    case ErrorCode::kCorrupt:
      // Not a 500: engines retry those for minutes, and a damaged file does not heal.
      return {.http = 400, .exit_code = 5};
    case ErrorCode::kStorage:
    case ErrorCode::kOutcomeUnknown:
      return {.http = 500, .exit_code = 6};
    case ErrorCode::kUnavailable:
      return {.http = 503, .exit_code = 6};
    case ErrorCode::kAlreadyExists:
    case ErrorCode::kConflict:
      return {.http = 409, .exit_code = 7};
    case ErrorCode::kUnauthenticated:
      return {.http = 401, .exit_code = 8};
    case ErrorCode::kForbidden:
      return {.http = 403, .exit_code = 8};
    case ErrorCode::kInternal:
      break;
  }
  return {.http = 500, .exit_code = 70};
}

}  // namespace tarn
