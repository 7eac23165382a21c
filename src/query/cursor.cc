#include "query/cursor.h"

#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>
#include <cctype>
#include <span>

#include "base/split.h"

namespace tarn::query {
namespace {

using enum Token::Kind;

// The name that IDENTIFIER() makes of a string, or nothing if the string is not one.
Path PathIn(std::string_view text) {
  Lexer lexer(text);
  Path path;
  for (Token part = lexer.Next(); IsName(part); part = lexer.Next()) {
    path.push_back(std::move(part.text));
    const Token next = lexer.Next();
    if (next.kind == kEnd) return path;
    if (!Is(next, ".")) break;
  }
  return {};
}

}  // namespace

bool Is(const Token& token, std::string_view word) {
  return (token.kind == kWord || token.kind == kSymbol) && token.text.size() == word.size() &&
         strncasecmp(token.text.c_str(), word.data(), word.size()) == 0;
}

bool IsOneOf(const Token& token, std::string_view choices) {
  return std::ranges::any_of(Split(choices, '|'), [&](auto word) { return Is(token, word); });
}

SyntaxError::SyntaxError(Position position, std::string_view problem)
    : Error(ErrorCode::kInvalidArgument, "Syntax error at line {}, column {}: {}", position.line,
            position.column, problem) {}

Cursor::Cursor(const Source& source, const StringMap& parameters)
    : text_(source.text), parameters_(parameters) {
  Lexer lexer(source.text, source.start);
  while (tokens_.emplace_back(lexer.Next()).kind != kEnd) {
    const Token& token = tokens_.back();
    if (token.kind == kUnclosed) {
      throw SyntaxError(token.position, fmt::format("this {} is never closed", token.text));
    }
    if (tokens_.size() > kMaxTokens) {
      throw Error(ErrorCode::kLimitExceeded, "a statement has at most {} tokens", kMaxTokens);
    }
  }
}

void Cursor::Tried(std::string_view what) {
  if (at_ < furthest_) return;
  if (at_ > furthest_) {
    furthest_ = at_;
    expected_.clear();
    rejection_.reset();
  }
  if (std::ranges::find(expected_, what) == expected_.end()) expected_.emplace_back(what);
}

void Cursor::Fail() const {
  if (rejection_) throw SyntaxError(*rejection_);
  const Token& token = tokens_[furthest_];
  std::string choices = expected_.empty() ? "something else" : expected_.back();
  if (expected_.size() > 1) {
    const auto others = std::span(expected_).first(expected_.size() - 1);
    choices = fmt::format("{} or {}", fmt::join(others, ", "), choices);
  }
  std::string_view note = token.kind == kEnd ? ", but the statement ends" : "";
  if (Is(token, "-") || Is(token, "@")) note = " (put a name with such a character in `backticks`)";
  throw SyntaxError(token.position, fmt::format("expected {}{}", choices, note));
}

void Cursor::Reject(std::string_view problem) {
  if (at_ >= furthest_) {
    furthest_ = at_;
    rejection_.emplace(tokens_[at_ == 0 ? 0 : at_ - 1].position, problem);
  }
  Fail();
}

bool Cursor::AcceptOne(std::string_view choices) {
  for (const std::string_view word : Split(choices, '|')) {
    if (!Is(Peek(), word)) continue;
    ++at_;
    return true;
  }
  // The other choices are synonyms.
  const std::string_view word = choices.substr(0, choices.find('|'));
  Tried(std::isalpha(word.front()) != 0 ? std::string(word) : fmt::format("'{}'", word));
  return false;
}

bool Cursor::Accept(std::string_view phrase) {
  const size_t start = at_;
  for (const std::string_view choices : Split(phrase, ' ')) {
    if (AcceptOne(choices)) continue;
    at_ = start;
    return false;
  }
  return true;
}

void Cursor::Expect(std::string_view phrase) {
  if (!Accept(phrase)) Fail();
}

bool Cursor::Sees(std::string_view phrase) {
  const size_t start = at_;
  const bool seen = Accept(phrase);
  at_ = start;
  return seen;
}

bool Cursor::SeesUnlisted(std::string_view choices) const { return IsOneOf(Peek(), choices); }

bool Cursor::AcceptUnlisted(std::string_view choices) {
  if (!SeesUnlisted(choices)) return false;
  ++at_;
  return true;
}

const Token& Cursor::Take() {
  const Token& token = Peek();
  if (token.kind != kEnd) ++at_;
  return token;
}

std::string_view Cursor::TextSince(size_t mark) const {
  if (mark == at_) return {};
  return text_.substr(tokens_[mark].offset, tokens_[at_ - 1].end - tokens_[mark].offset);
}

void Cursor::Want(std::string_view what) {
  Tried(what);
  Fail();
}

bool Cursor::AtEnd() {
  if (Peek().kind == kEnd) return true;
  Tried("the end of the statement");
  return false;
}

std::string Cursor::Name(std::string_view what) { return DottedName(1, what).front(); }

Path Cursor::DottedName(size_t max_parts, std::string_view what) {
  if (Is(Peek(), "IDENTIFIER") && Is(tokens_[at_ + 1], "(")) {
    at_ += 2;
    Path path = PathIn(String());
    if (path.empty() || path.size() > max_parts) Reject(fmt::format("this is not {}", what));
    Expect(")");
    return path;
  }
  Path path;
  while (path.empty() || (path.size() < max_parts && Accept("."))) {
    if (!IsName(Peek())) Want(what);
    path.push_back(tokens_[at_++].text);
    if (path.back().empty()) Reject("a name cannot be empty");
  }
  return path;
}

std::optional<std::string> Cursor::AcceptString() {
  if (Peek().kind == kParameter) {
    const auto value = Lookup(parameters_, tokens_[at_++].text);
    if (!value) Reject("no value was given for this parameter");
    return std::string(*value);
  }
  if (Peek().kind != kString) {
    Tried("a string in quotes");
    return std::nullopt;
  }
  std::string value;
  while (Peek().kind == kString) value += tokens_[at_++].text;
  return value;
}

std::string Cursor::String() {
  auto value = AcceptString();
  if (!value) Fail();
  return *std::move(value);
}

int64_t Cursor::Integer() {
  if (Peek().kind != kWord && Peek().kind != kParameter) Want("a whole number");
  const auto number = ParseInteger(Peek().kind == kWord ? tokens_[at_++].text : String());
  if (!number) Reject("expected a whole number");
  return *number;
}

std::optional<std::string> Cursor::StringAfter(std::string_view phrase) {
  return Accept(phrase) ? std::optional(String()) : std::nullopt;
}

}  // namespace tarn::query
