// Small string helpers, and the sizes and durations that users type.
#pragma once
#include <charconv>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace tarn {

using StringMap = std::map<std::string, std::string, std::less<>>;

std::optional<std::string_view> Lookup(const StringMap& map, std::string_view key);

// Returns nullopt unless all of `text` is one number that fits.
template <typename T = int64_t>
std::optional<T> ParseInteger(std::string_view text, int base = 10) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  return error == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

std::string AsciiLower(std::string_view text);
std::string_view Trim(std::string_view text);

// Reads "0", "500MB" or "10 GiB", in any letter case. Throws kInvalidArgument.
int64_t ParseByteSize(std::string_view text);
// Rounds up, so that the result is a size that ParseByteSize reads as at least `bytes`.
std::string FormatByteSize(int64_t bytes);

// Reads "30s", "1h 30m" or "interval 7 days", in any letter case. Throws kInvalidArgument.
int64_t ParseDurationMs(std::string_view text);

}  // namespace tarn
