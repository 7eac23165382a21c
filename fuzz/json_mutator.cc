#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <vector>

#include "fuzz/targets.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace tarn::fuzz {
namespace {

// clang-format off
constexpr auto kEdges = std::to_array<std::string_view>({
    "null", "true", "false", "[]", "{}", "\"\"", "0", "1", "2", "3", "-1", "-2", "1000", "0.5",
    "1e400", "2147483647", "-2147483648", "2147483648", "9223372036854775807",
    "-9223372036854775808", "18446744073709551615", "\"NaN\"", "\"\\u0000\"", "\"9223372036854775807\""});
// clang-format on

// Every string, number, word, array and object, keys included.
std::vector<std::string_view> FindValues(std::string_view text) {
  std::vector<std::string_view> values;
  std::vector<size_t> open;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    end = at + 1;
    const char first = text[at];
    if (first == '[' || first == '{') {
      open.push_back(at);
    } else if ((first == ']' || first == '}') && !open.empty()) {
      values.push_back(text.substr(open.back(), end - open.back()));
      open.pop_back();
    } else if (first == '"') {
      while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
      values.push_back(text.substr(at, ++end - at));
    } else if (first != ',' && first != ':' && first > ' ') {
      end = text.find_first_of(",]}\n", end);
      values.push_back(text.substr(at, end - at));
    }
  }
  return values;
}

std::string MutateScalar(std::string_view value) {
  const std::string quote = value.size() >= 2 && value.front() == '"' ? "\"" : "";
  std::string bytes(value.substr(quote.size(), value.size() - (2 * quote.size())));
  const size_t size = bytes.size();
  bytes.resize(size + 16);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  return quote + bytes + quote;
}

}  // namespace

size_t MutateJson(char* data, size_t size, size_t max_size, unsigned seed) {
  const std::vector<std::string_view> values = FindValues({data, size});
  if (values.empty()) return LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(data), size, max_size);
  std::mt19937 random(seed);
  const auto pick = [&](const auto& from) { return from[random() % from.size()]; };
  const std::string_view old = pick(values);
  std::string_view alike = pick(values);
  for (int tries = 0; tries < 8 && alike.front() != old.front(); ++tries) alike = pick(values);

  std::string value(alike);
  if (const unsigned choice = random() % 3; choice == 0) {
    value = pick(kEdges);
  } else if (choice == 1 && old.front() == '[' && old.size() > 2) {
    value = fmt::format("[{},{}", alike.substr(1, alike.size() - 2), old.substr(1));
  } else if (choice == 1 && old.front() != '{') {
    value = MutateScalar(old);
  }
  std::string text(data, size);
  text.replace(old.data() - data, old.size(), value);
  return text.copy(data, max_size);
}

}  // namespace tarn::fuzz
