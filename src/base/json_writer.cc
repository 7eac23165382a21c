#include "base/json_writer.h"

#include <fmt/format.h>

#include <array>
#include <charconv>

#include "base/bytes.h"

namespace tarn {
namespace {

constexpr uint64_t InEachByte(uint8_t byte) { return uint64_t{0x0101010101010101} * byte; }

// The length of the leading run that is ASCII and needs no escape, found eight bytes at a time.
size_t PlainLength(std::string_view text) {
  size_t length = 0;
  for (; length + sizeof(uint64_t) <= text.size(); length += sizeof(uint64_t)) {
    const auto word = LoadLittleEndian<uint64_t>(text.data() + length);
    // Each term sets the top bit of a byte that is, in turn: not ASCII, a control, a quote, a
    // backslash.
    const uint64_t special = word | (word - InEachByte(' ')) |
                             ((word ^ InEachByte('"')) - InEachByte(1)) |
                             ((word ^ InEachByte('\\')) - InEachByte(1));
    if ((special & InEachByte(0x80)) != 0) break;
  }
  const auto plain = [](uint8_t c) { return c >= ' ' && c < 0x80 && c != '"' && c != '\\'; };
  while (length < text.size() && plain(text[length])) ++length;
  return length;
}

// The length of the multi-byte character that starts `text`, or 0 if RFC 3629 forbids it.
size_t Utf8Length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) return 0;
    code = code << 6 | (c & 0x3f);
  }
  constexpr std::array<uint32_t, 3> kSmallest = {0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kSmallest[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

// Appends the character that starts `text`, which is not plain, and returns its length.
size_t AppendSpecial(std::string_view text, std::string& out) {
  const auto c = static_cast<uint8_t>(text.front());
  if (c < ' ') {
    out += fmt::format("\\u{:04x}", c);
  } else if (c < 0x80) {
    out += {'\\', text.front()};
  } else if (const size_t length = Utf8Length(text)) {
    out += text.substr(0, length);
    return length;
  } else {
    out += "\xef\xbf\xbd";
  }
  return 1;
}

}  // namespace

JsonWriter& JsonWriter::Value(std::string_view text) {
  Separate();
  text_ += '"';
  while (true) {
    const size_t plain = PlainLength(text);
    text_.append(text.data(), plain);
    if (plain == text.size()) return Close('"');
    text.remove_prefix(plain);
    text.remove_prefix(AppendSpecial(text, text_));
  }
}

JsonWriter& JsonWriter::Value(int64_t number) {
  std::array<char, 20> digits{};
  return Raw({digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

JsonWriter& JsonWriter::Value(const StringMap& map) {
  BeginObject();
  for (const auto& [key, value] : map) Member(key, value);
  return EndObject();
}

JsonWriter& JsonWriter::MembersOf(std::string_view object_json) {
  const std::string_view object = Trim(object_json);
  if (object.empty()) return *this;
  const std::string_view members = Trim(object.substr(1, object.size() - 2));
  return members.empty() ? *this : Raw(members);
}

}  // namespace tarn
