// Single characters, whatever the locale.
#pragma once
#include <string>

namespace tarn {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsLineEnd(char c) { return c == '\n' || c == '\r'; }

// Does not check that Unicode has such a character.
inline void AppendUtf8(char32_t code, std::string& out) {
  if (code < 0x80) return out.push_back(static_cast<char>(code));
  unsigned more = 1U + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
  out += static_cast<char>((0xFF80U >> more) | (code >> (6 * more)));
  while (more-- > 0) out += static_cast<char>(0x80U | ((code >> (6 * more)) & 0x3FU));
}

}  // namespace tarn
