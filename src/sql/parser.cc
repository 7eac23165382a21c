#include "sql/parser.h"

#include <fmt/ranges.h>
#include <strings.h>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <span>

namespace tarn::sql {
namespace {

using enum Token::Kind;

constexpr size_t kMaxTokens = 100'000;

auto Split(std::string_view text, char mark) {
  return std::views::split(text, mark) | std::views::transform([](auto part) {
           return std::string_view(part.begin(), part.end());
         });
}

bool IsName(const Token& token) { return token.kind == kWord || token.kind == kQuotedName; }

bool Is(const Token& token, std::string_view word) {
  return (token.kind == kWord || token.kind == kSymbol) && token.text.size() == word.size() &&
         strncasecmp(token.text.c_str(), word.data(), word.size()) == 0;
}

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

SyntaxError::SyntaxError(Position position, std::string_view problem)
    : Error(ErrorCode::kInvalidArgument, "Syntax error at line {}, column {}: {}", position.line,
            position.column, problem) {}

Parser::Parser(const Source& source, const StringMap& parameters) : parameters_(parameters) {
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

void Parser::Tried(std::string_view what) {
  if (at_ < furthest_) return;
  if (at_ > furthest_) {
    furthest_ = at_;
    expected_.clear();
    rejection_.reset();
  }
  if (std::ranges::find(expected_, what) == expected_.end()) expected_.emplace_back(what);
}

void Parser::Fail() const {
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

void Parser::Reject(std::string_view problem) {
  if (at_ >= furthest_) {
    furthest_ = at_;
    rejection_.emplace(tokens_[at_ == 0 ? 0 : at_ - 1].position, problem);
  }
  Fail();
}

bool Parser::AcceptOne(std::string_view choices) {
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

bool Parser::Accept(std::string_view phrase) {
  const size_t start = at_;
  for (const std::string_view choices : Split(phrase, ' ')) {
    if (AcceptOne(choices)) continue;
    at_ = start;
    return false;
  }
  return true;
}

void Parser::Expect(std::string_view phrase) {
  if (!Accept(phrase)) Fail();
}

bool Parser::Sees(std::string_view phrase) {
  const size_t start = at_;
  const bool seen = Accept(phrase);
  at_ = start;
  return seen;
}

bool Parser::SeesUnlisted(std::string_view choices) const {
  return std::ranges::any_of(Split(choices, '|'), [&](auto word) { return Is(Peek(), word); });
}

bool Parser::AtEnd() {
  if (Peek().kind == kEnd) return true;
  Tried("the end of the statement");
  return false;
}

std::string Parser::Name(std::string_view what) { return DottedName(1, what).front(); }

Path Parser::DottedName(size_t max_parts, std::string_view what) {
  if (Is(Peek(), "IDENTIFIER") && Is(tokens_[at_ + 1], "(")) {
    at_ += 2;
    Path path = PathIn(String());
    if (path.empty() || path.size() > max_parts) Reject(fmt::format("this is not {}", what));
    Expect(")");
    return path;
  }
  Path path;
  while (path.empty() || (path.size() < max_parts && Accept("."))) {
    if (!IsName(Peek())) {
      Tried(what);
      Fail();
    }
    path.push_back(tokens_[at_++].text);
    if (path.back().empty()) Reject("a name cannot be empty");
  }
  return path;
}

std::optional<std::string> Parser::AcceptString() {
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

std::string Parser::String() {
  auto value = AcceptString();
  if (!value) Fail();
  return *std::move(value);
}

int64_t Parser::Integer() {
  if (Peek().kind != kWord && Peek().kind != kParameter) {
    Tried("a whole number");
    Fail();
  }
  const auto number = ParseInteger(Peek().kind == kWord ? tokens_[at_++].text : String());
  if (!number) Reject("expected a whole number");
  return *number;
}

std::optional<std::string> Parser::StringAfter(std::string_view phrase) {
  return Accept(phrase) ? std::optional(String()) : std::nullopt;
}

std::string Parser::OptionKey() {
  // One token only, or a key and its value would be joined.
  if (Peek().kind == kString) return tokens_[at_++].text;
  return fmt::to_string(fmt::join(DottedName(kMaxTokens, "a key"), "."));
}

std::string Parser::OptionValue() {
  if (auto text = AcceptString()) return *std::move(text);
  if (Accept("TRUE")) return "true";
  if (Accept("FALSE")) return "false";
  const auto digits = [this] {
    if (Peek().kind == kWord && ParseInteger<uint64_t>(Peek().text)) return tokens_[at_++].text;
    Tried("a number");
    Fail();
  };
  const std::string whole = digits();
  return Accept(".") ? whole + '.' + digits() : whole;
}

StringMap Parser::Options() {
  StringMap options;
  Expect("(");
  while (options.empty() || Accept(",")) {
    std::string key = OptionKey();
    if (options.contains(key)) Reject("this key is given twice");
    Accept("=");
    options.emplace(std::move(key), OptionValue());
  }
  Expect(")");
  return options;
}

std::vector<std::string> Parser::OptionKeys() {
  std::vector<std::string> keys;
  Expect("(");
  while (keys.empty() || Accept(",")) keys.push_back(OptionKey());
  Expect(")");
  return keys;
}

LikePattern Parser::Like() {
  const auto pattern = Accept("LIKE") ? String() : AcceptString();
  return pattern ? LikePattern(*pattern) : LikePattern();
}

}  // namespace tarn::sql
