#include "avro/binary.h"

#include <array>
#include <utility>

#include "base/error.h"

namespace tarn::avro {

void AppendLong(int64_t value, std::string& out) {
  std::array<char, kMaxLongSize> bytes{};
  out.append(bytes.data(), static_cast<size_t>(WriteLong(value, bytes.data()) - bytes.data()));
}

void AppendBytes(std::string_view bytes, std::string& out) {
  AppendLong(static_cast<int64_t>(bytes.size()), out);
  out += bytes;
}

void ThrowCorrupt(std::string_view problem) {
  throw Error(ErrorCode::kCorrupt, "its Avro data {}", problem);
}

int32_t Decoder::ReadInt() {
  const int64_t value = ReadLong();
  if (!std::in_range<int32_t>(value)) ThrowCorrupt("has an int of more than 32 bits");
  return static_cast<int32_t>(value);
}

size_t Decoder::ReadItemCount() {
  const int64_t count = ReadLong();
  if (count < 0) ReadLong();  // a negative count is followed by the items' size in bytes
  const auto bits = static_cast<uint64_t>(count);
  const uint64_t items = count < 0 ? 0 - bits : bits;
  if (items > remaining()) ThrowCorrupt("has an array longer than the file");
  return items;
}

}  // namespace tarn::avro
