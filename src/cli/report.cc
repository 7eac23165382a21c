#include "cli/report.h"

#include <cstdio>

#include "schema/string_bounds.h"

namespace tarn::cli {

std::string Printable(std::string_view text) {
  const bool is_utf8 = IsUtf8(text);
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<uint8_t>(text[i]);
    if (c >= 0x80 && !is_utf8) {
      shown += fmt::format("\\x{:02x}", c);
    } else if (c == 0xC2 && static_cast<uint8_t>(text[i + 1]) < 0xA0) {
      // U+0080 to U+009F are controls too.
      shown += fmt::format("\\u{:04x}", static_cast<uint8_t>(text[++i]));
    } else if (c < ' ' || c == 0x7F) {
      shown += c == '\n' ? "\\n" : fmt::format("\\u{:04x}", c);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

int Report(const Error& error) {
  fmt::print(stderr, "error: {}\n", Printable(error.message()));
  if (!error.hint().empty()) fmt::print(stderr, "hint: {}\n", Printable(error.hint()));
  return StatusOf(error.code()).exit_code;
}

}  // namespace tarn::cli
