// Cuts SQL into tokens, and a script into statements, by the rules of Databricks SQL.
#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tarn::query {

// Columns count characters.
struct Position {
  int64_t line = 1;
  int64_t column = 1;
};

struct Token {
  enum class Kind : uint8_t {
    kWord,        // a keyword, a bare name, or digits
    kQuotedName,  // in backticks
    kString,
    kParameter,  // :name
    kSymbol,     // "::", or any other character
    kUnclosed,   // a quote or a comment that runs to the end; `text` says which
    kEnd,
  };

  Kind kind = Kind::kEnd;
  std::string text;  // without its quotes, and with escapes resolved
  Position position;
  size_t offset = 0;
  size_t end = 0;  // the offset just past it
};

// Never fails: what is no token is left to the parser, so the statements before it can run.
class Lexer {
 public:
  explicit Lexer(std::string_view text, Position start = {}) : text_(text), position_(start) {}

  Token Next();

 private:
  char Peek(size_t ahead = 0) const;
  bool AtEnd() const { return offset_ == text_.size(); }
  char Take();
  bool SkipBlockComment();
  std::string TakeWord();
  std::optional<std::string> TakeQuoted(bool escapes, bool doubling);
  void TakeEscape(std::string& out);
  std::optional<char32_t> TakeCode(size_t skip, size_t digits, int base);

  std::string_view text_;
  size_t offset_ = 0;
  Position position_;
};

// One statement of a script, from its first token up to its semicolon.
struct Source {
  std::string_view text;
  Position start;
  bool ended = false;  // by a semicolon
};

class Script {
 public:
  explicit Script(std::string_view text, Position start = {}) : text_(text), lexer_(text, start) {}

  // Skips empty statements, and returns nullopt at the end.
  std::optional<Source> Next();

 private:
  std::string_view text_;
  Lexer lexer_;
};

}  // namespace tarn::query
