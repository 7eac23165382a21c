#include "engine/failure.h"

#include <ranges>
#include <vector>

#include "base/text.h"

namespace tarn::engine {
namespace {

constexpr std::string_view kMark = "\x1f\x1e";

}  // namespace

bool IsOutOfMemory(std::string_view message) {
  return message.starts_with("Out of Memory Error") || message.starts_with("malloc of size") ||
         message.starts_with("realloc of size") ||
         (message.size() < 64 && message.ends_with("std::bad_alloc"));
}

Error OutOfMemory(int64_t limit_bytes) {
  return Error(ErrorCode::kLimitExceeded, "the statement needs more than its {} of memory",
               FormatByteSize(limit_bytes))
      .WithHint("ask for less at once, or raise the server's --statement-memory");
}

// The code, the message and the hint, each after a mark.
std::string PassThroughDuckDb(const Error& error) {
  std::string text = fmt::format("{0}{1}{0}{2}{0}{3}{0}", kMark, static_cast<int>(error.code()),
                                 error.message(), error.hint());
  std::erase(text, '\0');
  return text;
}

Error ParseFailure(std::string_view message) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(message, kMark))
    parts.emplace_back(part.begin(), part.end());
  if (parts.size() == 5 && (parts[0] == "Invalid Input Error: " || parts[0] == "Binder Error: ")) {
    // A user's raise_error can say the same, so it cannot claim that a write's outcome is unknown.
    const auto code = static_cast<ErrorCode>(ParseInteger<uint8_t>(parts[1]).value_or(0));
    const bool is_plain = code == ErrorCode::kStorage || code == ErrorCode::kLimitExceeded;
    return Error(is_plain ? code : ErrorCode::kInvalidArgument, "{}", parts[2])
        .WithHint(std::string(parts[3]));
  }
  constexpr std::pair<std::string_view, ErrorCode> kCodes[] = {
      {"IO Error", ErrorCode::kStorage},           {"HTTP Error", ErrorCode::kStorage},
      {"Permission Error", ErrorCode::kForbidden}, {"Not implemented", ErrorCode::kUnsupported},
      {"Limit Error", ErrorCode::kLimitExceeded},  {"INTERNAL Error", ErrorCode::kInternal},
      {"FATAL Error", ErrorCode::kInternal},
  };
  if (message.starts_with("Invalid Input Error: Can't convert VARIANT DECIMAL")) {
    return Error(ErrorCode::kUnsupported,
                 "Tarn cannot copy a variant that holds a decimal of fewer than 5 digits")
        .WithHint("write parse_json(to_json(column)), which makes its fractions DOUBLE");
  }
  ErrorCode code = ErrorCode::kInvalidArgument;
  for (const auto& [start, its_code] : kCodes) {
    if (message.starts_with(start)) code = its_code;
  }
  for (const std::string_view tail :
       {"\nLINE ", "\nStack Trace:", " when casting from source column",
        "\n\tCandidate functions:"}) {
    message = message.substr(0, message.find(tail));
  }
  // It may quote an expression, which is Tarn's SQL and not the user's.
  const size_t open = message.find('"');
  if (message.starts_with("Binder Error") && open < message.find("__") &&
      message.find("__") < message.rfind('"')) {
    return {code, "{}(an expression){}", message.substr(0, open),
            message.substr(message.rfind('"') + 1)};
  }
  return {code, "{}", Trim(message)};
}

}  // namespace tarn::engine
