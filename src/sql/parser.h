// A cursor over the tokens of one statement.
#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "catalog/names.h"
#include "sql/lexer.h"
#include "sql/like.h"

namespace tarn::sql {

// A dotted name, as it was written. Session resolves it.
using Path = std::vector<std::string>;

// A message says where, and what was expected there. It never quotes the statement, since with
// one quote out of place any token may be part of a secret.
class SyntaxError : public Error {
 public:
  SyntaxError(Position position, std::string_view problem);
};

// A `phrase` is keywords and symbols with spaces between them, and `|` between the choices for one
// place: "IF NOT EXISTS", "SHOW SCHEMAS|DATABASES", "(". Calls that need something throw
// SyntaxError, which lists everything that was tried at the furthest place reached.
class Parser {
 public:
  // `parameters` holds the values of :name markers, and must outlive the parser.
  Parser(const Source& source, const StringMap& parameters);

  // Takes all of the phrase, or nothing.
  bool Accept(std::string_view phrase);
  void Expect(std::string_view phrase);
  // As Accept, but takes nothing.
  bool Sees(std::string_view phrase);
  // As Sees, for syntax that is only recognised in order to be refused: no error suggests it.
  bool SeesUnlisted(std::string_view choices) const;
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

  // ( key [=] value, ... ). A key is a dotted name or a string, and keeps its letter case; a value
  // is a string, a number, or true or false.
  StringMap Options();
  // ( key, ... )
  std::vector<std::string> OptionKeys();
  // [[LIKE] 'pattern']
  LikePattern Like();

  // Fails with what has been tried so far.
  [[noreturn]] void Fail() const;
  // Fails at the token that was taken last. `problem` must not quote the statement.
  [[noreturn]] void Reject(std::string_view problem);

  // Goes back to the first token, to try another statement's syntax.
  void Rewind() { at_ = 0; }

 private:
  const Token& Peek() const { return tokens_[at_]; }
  void Tried(std::string_view what);
  bool AcceptOne(std::string_view choices);
  std::string OptionKey();
  std::string OptionValue();

  const StringMap& parameters_;
  std::vector<Token> tokens_;  // the last is kEnd
  size_t at_ = 0;

  size_t furthest_ = 0;
  std::vector<std::string> expected_;     // at `furthest_`
  std::optional<SyntaxError> rejection_;  // just before `furthest_`
};

}  // namespace tarn::sql
