// Fixed-width numbers in byte strings.
#pragma once
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string>

namespace tarn {

static_assert(std::endian::native == std::endian::little);

template <typename T>
T LoadLittleEndian(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename T>
T LoadBigEndian(const char* bytes) {
  std::array<char, sizeof(T)> reversed{};
  std::reverse_copy(bytes, bytes + sizeof(T), reversed.begin());
  return std::bit_cast<T>(reversed);
}

template <typename T>
void AppendLittleEndian(T value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename T>
void AppendBigEndian(T value, std::string& out) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  out.append(bytes.rbegin(), bytes.rend());
}

}  // namespace tarn
