#include "query/lexer.h"

#include <cctype>

#include "base/characters.h"
#include "base/text.h"

namespace tarn::query {
namespace {

using enum Token::Kind;

bool IsWordCharacter(char c) { return std::isalnum(static_cast<uint8_t>(c)) != 0 || c == '_'; }
bool IsQuote(char c) { return c == '\'' || c == '"'; }
bool IsContinuation(char c) { return (static_cast<uint8_t>(c) & 0xC0U) == 0x80; }
bool IsSemicolon(const Token& token) { return token.kind == kSymbol && token.text == ";"; }

void AppendCharacter(char32_t code, std::string& out) {
  if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) code = 0xFFFD;
  AppendUtf8(code, out);
}

}  // namespace

char Lexer::Peek(size_t ahead) const {
  return offset_ + ahead < text_.size() ? text_[offset_ + ahead] : '\0';
}

char Lexer::Take() {
  const char c = text_[offset_++];
  if (c == '\n') {
    position_ = {.line = position_.line + 1};
  } else if (!IsContinuation(c)) {
    ++position_.column;
  }
  return c;
}

// Block comments nest. Returns false if this one never ends.
bool Lexer::SkipBlockComment() {
  for (size_t depth = 0; !AtEnd();) {
    const char c = Take();
    if (c == '/' && Peek() == '*') {
      Take();
      ++depth;
    } else if (c == '*' && Peek() == '/') {
      Take();
      if (--depth == 0) return true;
    }
  }
  return false;
}

std::string Lexer::TakeWord() {
  std::string word;
  while (IsWordCharacter(Peek())) word += Take();
  return word;
}

std::optional<char32_t> Lexer::TakeCode(size_t skip, size_t digits, int base) {
  if (offset_ + skip + digits > text_.size()) return std::nullopt;
  const auto code = ParseInteger<uint32_t>(text_.substr(offset_ + skip, digits), base);
  for (size_t i = 0; code && i < skip + digits; ++i) Take();
  return code;
}

// The backslash has been taken, and something follows it.
void Lexer::TakeEscape(std::string& out) {
  const char mark = Peek();
  std::optional<char32_t> code;
  if (mark == 'u' || mark == 'U') code = TakeCode(1, mark == 'u' ? 4 : 8, 16);
  if (mark == '0' || mark == '1') code = TakeCode(0, 3, 8);
  if (code) {
    if (*code >= 0xD800 && *code < 0xDC00 && Peek() == '\\' && Peek(1) == 'u') {
      const char32_t low = TakeCode(2, 4, 16).value_or(0) - 0xDC00;
      if (low < 0x400) code = 0x10000 + ((*code - 0xD800) << 10U) + low;
    }
    return AppendCharacter(*code, out);
  }
  Take();
  using namespace std::string_view_literals;
  if (const size_t i = "0bnrtZ"sv.find(mark); i != std::string_view::npos) {
    return out.push_back("\0\b\n\r\t\x1a"sv[i]);
  }
  if (mark == '%' || mark == '_') out += '\\';  // kept for LIKE
  out += mark;
}

std::optional<std::string> Lexer::TakeQuoted(bool escapes, bool doubling) {
  const char quote = Take();
  std::string value;
  while (!AtEnd()) {
    const char c = Take();
    if (c == '\\' && escapes && !AtEnd()) {
      TakeEscape(value);
    } else if (c != quote) {
      value += c;
    } else if (doubling && Peek() == quote) {
      value += Take();
    } else {
      return value;
    }
  }
  return std::nullopt;
}

Token Lexer::Next() {
  while (true) {
    Token token{.position = position_, .offset = offset_};
    const auto as = [&](Token::Kind kind, std::string text) {
      token.kind = kind;
      token.end = offset_;
      token.text = std::move(text);
      return std::move(token);
    };
    if (AtEnd()) return token;
    const char c = Peek();
    const bool raw = (c == 'r' || c == 'R') && IsQuote(Peek(1));
    if (std::isspace(static_cast<uint8_t>(c)) != 0) {
      Take();
    } else if (c == '\xC2' && Peek(1) == '\xA0') {  // a no-break space, as pasted from a page
      Take();
      Take();
    } else if (c == '-' && Peek(1) == '-') {
      while (!AtEnd() && Peek() != '\n' && Peek() != '\r') Take();
    } else if (c == '/' && Peek(1) == '*') {
      if (!SkipBlockComment()) return as(kUnclosed, "comment");
    } else if (raw || IsQuote(c)) {
      if (raw) Take();
      auto value = TakeQuoted(/*escapes=*/!raw, /*doubling=*/!raw);
      return value ? as(kString, *std::move(value)) : as(kUnclosed, "string");
    } else if (c == '`') {
      auto name = TakeQuoted(/*escapes=*/false, /*doubling=*/true);
      return name ? as(kQuotedName, *std::move(name)) : as(kUnclosed, "quoted name");
    } else if (c == ':' && Peek(1) == ':') {
      Take();
      Take();
      return as(kSymbol, "::");
    } else if (c == ':' && IsWordCharacter(Peek(1))) {
      Take();
      return as(kParameter, TakeWord());
    } else {
      return IsWordCharacter(c) ? as(kWord, TakeWord()) : as(kSymbol, std::string(1, Take()));
    }
  }
}

std::optional<Source> Script::Next() {
  Token first = lexer_.Next();
  while (IsSemicolon(first)) first = lexer_.Next();
  if (first.kind == kEnd) return std::nullopt;
  Token last = lexer_.Next();
  while (last.kind != kEnd && !IsSemicolon(last)) last = lexer_.Next();
  return Source{.text = text_.substr(first.offset, last.offset - first.offset),
                .start = first.position,
                .ended = last.kind != kEnd};
}

}  // namespace tarn::query
