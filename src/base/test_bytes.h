// Byte strings for tests of binary formats.
#pragma once
#include <string>
#include <string_view>

#include "base/ids.h"
#include "base/text.h"

namespace tarn {

// The inverse of ToHex. Spaces between bytes are ignored.
inline std::string Unhex(std::string_view hex) {
  std::string bytes;
  for (; !(hex = Trim(hex)).empty(); hex.remove_prefix(2)) {
    bytes += static_cast<char>(ParseInteger<uint8_t>(hex.substr(0, 2), 16).value());
  }
  return bytes;
}

}  // namespace tarn
