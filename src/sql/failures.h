// How the Statement Execution API names each kind of failure.
#pragma once
#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.h"

namespace tarn::sql {

struct Failure {
  ErrorCode code;
  std::string_view error_code;  // one of the few that the API has
  std::string_view sql_state;   // each different, so that a client can recover `code`
};

inline constexpr std::array kFailures{
    Failure{ErrorCode::kInvalidArgument, "BAD_REQUEST", "42000"},
    Failure{ErrorCode::kNotFound, "NOT_FOUND", "42704"},
    Failure{ErrorCode::kAlreadyExists, "ALREADY_EXISTS", "42710"},
    Failure{ErrorCode::kConflict, "ABORTED", "55000"},
    Failure{ErrorCode::kUnauthenticated, "UNAUTHENTICATED", "28000"},
    Failure{ErrorCode::kForbidden, "BAD_REQUEST", "42501"},
    Failure{ErrorCode::kUnsupported, "BAD_REQUEST", "0A000"},
    Failure{ErrorCode::kCorrupt, "IO_ERROR", "XX001"},
    Failure{ErrorCode::kLimitExceeded, "RESOURCE_EXHAUSTED", "54000"},
    Failure{ErrorCode::kStorage, "IO_ERROR", "58030"},
    Failure{ErrorCode::kOutcomeUnknown, "UNKNOWN", "40003"},
    Failure{ErrorCode::kUnavailable, "TEMPORARILY_UNAVAILABLE", "57000"},
    Failure{ErrorCode::kInternal, "INTERNAL_ERROR", "XX000"},
};

// Finds a row by one of its fields. What is not there is an internal error.
template <typename Field>
const Failure& FailureBy(Field Failure::* field, const Field& value) {
  const auto found = std::ranges::find(kFailures, value, field);
  return found == kFailures.end() ? kFailures.back() : *found;
}

}  // namespace tarn::sql
