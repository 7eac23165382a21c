#include "base/fold.h"

#include <algorithm>
#include <array>
#include <climits>
#include <clocale>
#include <cstdint>
#include <cwchar>
#include <cwctype>

#include "base/text.h"

namespace tarn {

std::string FoldCase(std::string_view name) {
  if (std::ranges::all_of(name, [](uint8_t c) { return c < 0x80; })) return AsciiLower(name);
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t usual = uselocale(kUtf8);
  std::string folded;
  while (!name.empty()) {
    wchar_t letter = 0;
    std::mbstate_t state{};
    size_t length = std::mbrtowc(&letter, name.data(), name.size(), &state);
    if (length == 0 || length > name.size()) {  // not a character, so it stays as it is
      length = 1;
      folded += name.front();
    } else {
      std::array<char, MB_LEN_MAX> bytes{};
      // By way of upper case, where Greek's two small sigmas meet.
      const auto lower = static_cast<wchar_t>(std::towlower(std::towupper(letter)));
      folded.append(bytes.data(), std::wcrtomb(bytes.data(), lower, &state));
    }
    name.remove_prefix(length);
  }
  uselocale(usual);
  return folded;
}

}  // namespace tarn
