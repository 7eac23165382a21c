#include "base/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "base/clock.h"
#include "base/error.h"

namespace tarn {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

constexpr double kKi = 1024;
constexpr auto kSizeUnits = std::to_array<Unit>({
    {"", 1},
    {"b", 1},
    {"byte", 1},
    {"kb", 1e3},
    {"k", kKi},
    {"kib", kKi},
    {"mb", 1e6},
    {"m", kKi * kKi},
    {"mib", kKi * kKi},
    {"gb", 1e9},
    {"g", kKi * kKi * kKi},
    {"gib", kKi * kKi * kKi},
    {"tb", 1e12},
    {"t", kKi * kKi * kKi * kKi},
    {"tib", kKi * kKi * kKi * kKi},
});
constexpr auto kTimeUnits = std::to_array<Unit>({
    {"microsecond", 1e-3},
    {"ms", 1},
    {"millisecond", 1},
    {"s", kSecondMs},
    {"sec", kSecondMs},
    {"second", kSecondMs},
    {"m", kMinuteMs},
    {"min", kMinuteMs},
    {"minute", kMinuteMs},
    {"h", kHourMs},
    {"hour", kHourMs},
    {"d", kDayMs},
    {"day", kDayMs},
    {"w", 7 * kDayMs},
    {"week", 7 * kDayMs},
});

// Takes one "<number> <unit>" from the front of lower-case `text`. Zero needs no unit.
std::optional<double> TakeQuantity(std::string_view& text, std::span<const Unit> units) {
  double number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  text = Trim({stop, end});
  const std::string_view name = text.substr(0, text.find_first_of(" .0123456789"));
  text = Trim(text.substr(name.size()));
  if (number == 0 && name.empty()) return 0;
  const bool plural = name.size() > 3 && name.ends_with('s');
  const auto unit =
      std::ranges::find(units, name.substr(0, name.size() - (plural ? 1 : 0)), &Unit::name);
  return unit == units.end() ? std::nullopt : std::optional(number * unit->scale);
}

constexpr double kLargestQuantity = 4e18;  // leaves room to add a timestamp

}  // namespace

std::optional<std::string_view> Lookup(const StringMap& map, std::string_view key) {
  const auto found = map.find(key);
  return found == map.end() ? std::nullopt : std::optional<std::string_view>(found->second);
}

std::string AsciiLower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string_view Trim(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

int64_t ParseByteSize(std::string_view text) {
  const std::string lower = AsciiLower(Trim(text));
  std::string_view rest = lower;
  const auto bytes = TakeQuantity(rest, kSizeUnits);
  if (!bytes || !rest.empty() || *bytes > kLargestQuantity) {
    throw Error(ErrorCode::kInvalidArgument, "'{}' is not a size", text)
        .WithHint("write it like 500MB or 10GiB");
  }
  return std::llround(*bytes);
}

std::string FormatByteSize(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{}B", bytes);
  constexpr std::array kNames = {"KiB", "MiB", "GiB", "TiB"};
  double size = static_cast<double>(bytes) / kKi;
  size_t unit = 0;
  for (; size >= kKi && unit + 1 < kNames.size(); ++unit) size /= kKi;
  return fmt::format("{}{}", std::ceil(size * 10) / 10, kNames[unit]);
}

int64_t ParseDurationMs(std::string_view text) {
  const std::string lower = AsciiLower(Trim(text));
  std::string_view rest = lower;
  if (rest.starts_with("interval ")) rest = Trim(rest.substr(rest.find(' ')));
  for (double total = 0; const auto ms = TakeQuantity(rest, kTimeUnits);) {
    total += *ms;
    if (rest.empty() && total <= kLargestQuantity) return std::llround(total);
  }
  throw Error(ErrorCode::kInvalidArgument, "'{}' is not a duration", text)
      .WithHint("write it like 30s, 5m or 7 days");
}

}  // namespace tarn
