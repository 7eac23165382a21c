// Just enough of Thrift's compact protocol to pick values out of a Parquet footer. Parquet's own
// reader builds an object for every column chunk, which would take most of a publication's time.
#pragma once
#include <cstdint>
#include <string_view>

#include "base/error.h"

namespace tarn::publish {

// Everything throws kCorrupt.
class ThriftReader {
 public:
  enum class Kind : uint8_t {
    kStop,
    kTrue,
    kFalse,
    kByte,
    kI16,
    kI32,
    kI64,
    kDouble,
    kBinary,
    kList,
    kSet,
    kMap,
    kStruct,
    kUuid
  };

  explicit ThriftReader(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  const char* position() const { return at_; }

  int64_t ReadInteger() {
    const uint64_t bits = ReadVarint();
    return static_cast<int64_t>((bits >> 1) ^ (0 - (bits & 1)));
  }

  std::string_view ReadBinary() { return Take(ReadVarint()); }

  // Reads a field's header. `id` holds the previous field's.
  Kind NextField(int& id) {
    const uint8_t header = ReadByte();
    if (header != 0) id = static_cast<int16_t>(header >= 16 ? id + (header >> 4) : ReadInteger());
    return static_cast<Kind>(header & 15);
  }

  // Calls `read(id, kind)` for each field, and skips those for which it returns false.
  template <typename Read>
  void ReadStruct(const Read& read, int previous_id = 0) {
    for (Kind kind{}; (kind = NextField(previous_id)) != Kind::kStop;) {
      if (!read(previous_id, kind)) Skip(kind);
    }
  }

  // Calls `read(index, kind)` for each item.
  template <typename Read>
  void ReadList(const Read& read) {
    const uint8_t header = ReadByte();
    const uint64_t count = header >> 4 == 15 ? ReadVarint() : header >> 4;
    const auto kind = static_cast<Kind>(header & 15);
    // As an item, a boolean takes a byte. So every item does, which bounds the work.
    for (uint64_t i = 0; i < count; ++i) read(i, kind < Kind::kByte ? Kind::kByte : kind);
  }

  void Skip(Kind kind, int depth = 0) {
    if (kind >= Kind::kI16 && kind <= Kind::kI64) {
      ReadVarint();
    } else if (kind == Kind::kBinary) {
      ReadBinary();
    } else if (kind != Kind::kTrue && kind != Kind::kFalse) {
      SkipOther(kind, depth + 1);
    }
  }

  [[noreturn]] static void Fail() { throw Error(ErrorCode::kCorrupt, "its footer is malformed"); }

 private:
  static constexpr int kMaxDepth = 32;

  void SkipOther(Kind kind, int depth) {
    if (depth > kMaxDepth) Fail();
    if (kind == Kind::kStruct) {
      int id = 0;
      while ((kind = NextField(id)) != Kind::kStop) Skip(kind, depth);
    } else if (kind == Kind::kList || kind == Kind::kSet) {
      ReadList([&](uint64_t, Kind item) { Skip(item, depth); });
    } else if (kind == Kind::kByte || kind == Kind::kDouble) {
      Take(kind == Kind::kByte ? 1 : sizeof(double));
    } else {
      Fail();  // Parquet has no map and no UUID
    }
  }

  uint8_t ReadByte() {
    if (at_ == end_) Fail();
    return static_cast<uint8_t>(*at_++);
  }

  uint64_t ReadVarint() {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = ReadByte();
      bits |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return bits;
    }
    Fail();
  }

  std::string_view Take(uint64_t size) {
    if (size > static_cast<uint64_t>(end_ - at_)) Fail();
    at_ += size;
    return {at_ - size, at_};
  }

  const char* at_;
  const char* end_;
};

}  // namespace tarn::publish
