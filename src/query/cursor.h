// A cursor over the tokens of one statement.
#pragma once
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "catalog/names.h"
#include "query/lexer.h"

namespace tarn::query {

inline constexpr size_t kMaxTokens = 100'000;

// A dotted name, as it was written.
using Path = std::vector<std::string>;

inline bool IsName(const Token& token) {
  return token.kind == Token::Kind::kWord || token.kind == Token::Kind::kQuotedName;
}
// True if the token is this keyword or symbol.
bool Is(const Token& token, std::string_view word);
bool IsOneOf(const Token& token, std::string_view choices);  // with `|` between them

// A message says where, and what was expected there. It never quotes the statement, since with
// one quote out of place any token may be part of a secret.
class SyntaxError : public Error {
 public:
  SyntaxError(Position position, std::string_view problem);
};

// A `phrase` is keywords and symbols with spaces between them, and `|` between the choices for one
// place: "IF NOT EXISTS", "SHOW SCHEMAS|DATABASES", "(". Calls that need something throw
// SyntaxError, which lists everything that was tried at the furthest place reached.
class Cursor {
 public:
  // `parameters` holds the values of :name markers, and must outlive the cursor, as must the text.
  Cursor(const Source& source, const StringMap& parameters);

  // Takes all of the phrase, or nothing.
  bool Accept(std::string_view phrase);
  void Expect(std::string_view phrase);
  // As Accept, but takes nothing.
  bool Sees(std::string_view phrase);
  // As Sees, for syntax that is only recognised in order to be refused: no error suggests it.
  bool SeesUnlisted(std::string_view choices) const;
  bool AcceptUnlisted(std::string_view choices);
  bool AtEnd();

  bool IfExists() { return Accept("IF EXISTS"); }
  bool IfNotExists() { return Accept("IF NOT EXISTS"); }

  // One bare or backticked name, or IDENTIFIER(string). `what` is for errors: "a catalog's name".
  std::string Name(std::string_view what = "a name");
  Path DottedName(size_t max_parts, std::string_view what = "a name");
  Path SchemaName() { return DottedName(catalog::kMaxNamespaceLevels + 1, "a schema's name"); }
  Path TableName() { return DottedName(catalog::kMaxNamespaceLevels + 2, "a table's name"); }

  // Adjacent literals, joined, or a :name parameter.
  std::optional<std::string> AcceptString();
  std::string String();
  int64_t Integer();
  // The string after `phrase`, if that is next: StringAfter("COMMENT").
  std::optional<std::string> StringAfter(std::string_view phrase);

  // Fails with what has been tried so far.
  [[noreturn]] void Fail() const;
  // Fails for want of `what`, such as "a type".
  [[noreturn]] void Want(std::string_view what);
  // Fails at the token that was taken last. `problem` must not quote the statement.
  [[noreturn]] void Reject(std::string_view problem);

  // Past the end, these give the token kEnd.
  const Token& Peek(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const Token& Take();

  size_t Mark() const { return at_; }
  // Goes back to a mark, or to the first token, to try another syntax.
  void Rewind(size_t mark = 0) { at_ = mark; }
  // The tokens that were taken since the mark, as they were written.
  std::string_view TextSince(size_t mark) const;
  // All that has not been taken.
  std::string_view Rest() const { return text_.substr(Peek().offset); }

 private:
  void Tried(std::string_view what);
  bool AcceptOne(std::string_view choices);

  std::string_view text_;
  const StringMap& parameters_;
  std::vector<Token> tokens_;  // the last is kEnd
  size_t at_ = 0;

  size_t furthest_ = 0;
  std::vector<std::string> expected_;     // at `furthest_`
  std::optional<SyntaxError> rejection_;  // just before `furthest_`
};

}  // namespace tarn::query
