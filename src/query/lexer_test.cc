#include "query/lexer.h"

#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "catalog/securable.h"

namespace tarn::query {
namespace {

using namespace std::string_view_literals;

std::string TextOf(const std::string& alphabet) {
  return *rc::gen::container<std::string>(rc::gen::elementOf(alphabet));
}

TEST(Lexer, ResolvesEscapesAsSparkDoes) {
  const struct {
    std::string_view literal, want;
  } cases[] = {
      {R"('\0\b\n\r\t\Z')", "\0\b\n\r\t\x1a"sv},
      {R"('\%\_\q\\')", R"(\%\_q\)"},
      {R"('\101\18\277')", "A18277"},
      {R"('\u20AC\u12')", "€u12"},
      {R"('\uD83D\uDE00\uDE00\UFFFFFFFF')", "😀\uFFFD\uFFFD"},
      {R"(R"\")", R"(\)"},
      {R"('--/*;')", "--/*;"},
  };
  for (const auto& c : cases) {
    const Token token = Lexer(c.literal).Next();
    EXPECT_EQ(token.kind, Token::Kind::kString) << c.literal;
    EXPECT_EQ(token.text, c.want) << c.literal;
  }
}

RC_GTEST_PROP(Lexer, ReadsBackAnyQuotedName, (const std::string& name)) {
  const std::string quoted = catalog::QuoteName(name);
  Lexer lexer(quoted);
  RC_ASSERT(lexer.Next().text == name);
  RC_ASSERT(lexer.Next().kind == Token::Kind::kEnd);
}

// The client cuts a script, and the server reads each piece on its own.
RC_GTEST_PROP(Script, CutsWithoutChangingAnyToken, ()) {
  const std::string text = TextOf("ar;;;'\"`\\-/*: \n");
  const auto add_tokens = [](Lexer lexer, std::vector<std::string>& tokens) {
    for (Token t = lexer.Next(); t.kind != Token::Kind::kEnd; t = lexer.Next()) {
      if (t.kind == Token::Kind::kSymbol && t.text == ";") continue;
      tokens.push_back(fmt::format("{}:{} {}", t.position.line, t.position.column, t.text));
    }
  };
  std::vector<std::string> whole;
  std::vector<std::string> pieces;
  add_tokens(Lexer(text), whole);
  Script script(text);
  while (const auto source = script.Next()) add_tokens(Lexer(source->text, source->start), pieces);
  RC_ASSERT(whole == pieces);
}

}  // namespace
}  // namespace tarn::query
