#include "schema/string_bounds.h"

#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <string>

#include "base/characters.h"

namespace tarn {
namespace {

constexpr char32_t kLastCodePoint = 0x10FFFF;

size_t SequenceLength(char lead) {
  return std::max(1, std::countl_one(static_cast<uint8_t>(lead)));
}

char32_t TakeLastCodePoint(std::string_view& text) {
  size_t start = text.size() - 1;
  while (start > 0 && (text[start] & 0xC0) == 0x80) --start;
  const size_t length = text.size() - start;
  char32_t code = text[start] & (length == 1 ? 0x7F : 0x7F >> std::min<size_t>(length, 4));
  for (const char byte : text.substr(start + 1)) code = (code << 6) | (byte & 0x3F);
  text = text.substr(0, start);
  return code;
}

}  // namespace

bool IsUtf8(std::string_view text) { return simdjson::validate_utf8(text); }

std::string_view Utf16Prefix(std::string_view text, size_t units) {
  size_t end = 0;
  while (end < text.size()) {
    const size_t length = SequenceLength(text[end]);
    const size_t width = length == 4 ? 2 : 1;
    if (width > units) break;
    units -= width;
    end += length;
  }
  return text.substr(0, end);
}

Value StringAbove(std::string_view prefix) {
  while (!prefix.empty()) {
    const char32_t last = TakeLastCodePoint(prefix);
    if (last >= kLastCodePoint) continue;
    std::string above(prefix);
    AppendUtf8(last == 0xD7FF ? 0xE000 : last + 1, above);  // surrogates are not characters
    return above;
  }
  return {};
}

Value BytesAbove(std::string_view prefix) {
  const size_t last = prefix.find_last_not_of('\xFF');
  if (last == std::string_view::npos) return {};
  std::string above(prefix.substr(0, last + 1));
  above.back() = static_cast<char>(static_cast<uint8_t>(above.back()) + 1);
  return above;
}

}  // namespace tarn
