// The one exception type. Ordinary outcomes, such as an absent object, are return values.
#pragma once
#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace tarn {

enum class ErrorCode : uint8_t {
  kInvalidArgument,  // the caller's input is wrong
  kNotFound,
  kAlreadyExists,
  kConflict,  // another writer got there first
  kUnauthenticated,
  kForbidden,
  kUnsupported,  // well formed, but Tarn or the target format cannot express it
  kCorrupt,      // a stored file breaks its format's rules
  kLimitExceeded,
  kStorage,         // storage failed, and nothing was changed
  kOutcomeUnknown,  // a write may or may not have landed
  kUnavailable,     // worth trying again shortly
  kInternal,
};

// Names the object and the obstacle in its message, and the next step in its hint.
class Error : public std::exception {
 public:
  template <typename... Args>
  Error(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) : code_(code) {
    Describe(fmt::vformat(format, fmt::make_format_args(args...)), "");
  }

  [[nodiscard]] Error WithHint(std::string hint) const;

  // Returns the same error with "`context`: " before its message.
  [[nodiscard]] Error In(std::string_view context) const;

  ErrorCode code() const { return code_; }
  const std::string& message() const { return message_; }
  const std::string& hint() const { return hint_; }

  // The message and the hint on one line.
  const char* what() const noexcept override { return what_.c_str(); }

 private:
  void Describe(std::string message, std::string hint);

  ErrorCode code_;
  std::string message_;
  std::string hint_;
  std::string what_;
};

// How an error leaves the program.
struct ErrorStatus {
  int http;
  int exit_code;
};
ErrorStatus StatusOf(ErrorCode code);

}  // namespace tarn
