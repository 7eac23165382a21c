// Avro's binary encoding of single values.
#pragma once
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace tarn::avro {

inline constexpr size_t kMaxLongSize = 10;

// The Write functions fill memory that the caller has made room in, and return the end of what
// they wrote. An int, a union's branch and an array's count are all written as longs.
inline char* WriteLong(int64_t value, char* out) {
  uint64_t bits = (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
  for (; bits >= 0x80; bits >>= 7) *out++ = static_cast<char>(bits | 0x80);
  *out++ = static_cast<char>(bits);
  return out;
}

inline char* WriteFixed(std::string_view bytes, char* out) {
  if (!bytes.empty()) std::memcpy(out, bytes.data(), bytes.size());
  return out + bytes.size();
}

inline char* WriteBytes(std::string_view bytes, char* out) {
  return WriteFixed(bytes, WriteLong(static_cast<int64_t>(bytes.size()), out));
}

void AppendLong(int64_t value, std::string& out);
void AppendBytes(std::string_view bytes, std::string& out);

// Throws kCorrupt: "its Avro data `problem`".
[[noreturn]] void ThrowCorrupt(std::string_view problem);

// Reads values off the front of some bytes, which it does not own. Everything throws kCorrupt.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  int64_t ReadLong() {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && at_ != end_; shift += 7) {
      const auto byte = static_cast<uint8_t>(*at_++);
      bits |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return static_cast<int64_t>((bits >> 1) ^ (0 - (bits & 1)));
    }
    ThrowCorrupt("has a number that does not end");
  }

  int32_t ReadInt();

  std::string_view ReadFixed(int64_t size) {
    if (static_cast<uint64_t>(size) > remaining()) ThrowCorrupt("ends in the middle of a value");
    at_ += size;
    return {at_ - size, at_};
  }

  std::string_view ReadBytes() { return ReadFixed(ReadLong()); }

  // Calls `read_item` for each item of an array or map. So that a count cannot ask for endless
  // work, there may be no more items than bytes left.
  template <typename ReadItem>
  void ReadItems(ReadItem&& read_item) {
    for (size_t count = 0; (count = ReadItemCount()) > 0;) {
      while (count-- > 0) read_item();
    }
  }

  size_t remaining() const { return static_cast<size_t>(end_ - at_); }
  const char* position() const { return at_; }

 private:
  size_t ReadItemCount();

  const char* at_;
  const char* end_;
};

}  // namespace tarn::avro
