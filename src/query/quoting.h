// Any text as one token of Tarn's SQL.
#pragma once
#include <span>
#include <string>
#include <string_view>

namespace tarn::query {

inline std::string StringToken(std::string_view text) {
  std::string token = "'";
  for (const char c : text) {
    if (c == '\\' || c == '\'') token += '\\';
    token += c;
  }
  return token + '\'';
}

// Always in backticks, so that it is never taken for a keyword.
inline std::string NameToken(std::string_view name) {
  std::string token = "`";
  for (const char c : name) token.append(c == '`' ? 2 : 1, c);
  return token + '`';
}

inline std::string DottedTokens(std::span<const std::string> path) {
  std::string text;
  for (const std::string& part : path) text += (text.empty() ? "" : ".") + NameToken(part);
  return text;
}

}  // namespace tarn::query
