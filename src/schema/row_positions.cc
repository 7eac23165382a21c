#include "schema/row_positions.h"

#include <libdeflate.h>
#include <roaring/roaring.h>
#include <roaring/roaring64.h>

#include <algorithm>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

namespace tarn {
namespace {

constexpr uint32_t kPortableMagic = 1681511377;
constexpr uint32_t kNativeMagic = 1681511376;

struct FreeBitmap {
  void operator()(roaring64_bitmap_t* bitmap) const { roaring64_bitmap_free(bitmap); }
};
using OwnedBitmap = std::unique_ptr<roaring64_bitmap_t, FreeBitmap>;

[[noreturn]] void ThrowDamaged(std::string_view problem) {
  throw Error(ErrorCode::kCorrupt, "the deletion vector {}", problem);
}

std::string_view Take(std::string_view& bytes, size_t count) {
  if (bytes.size() < count) ThrowDamaged("is cut short");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

// The native form is a count and that many 32-bit bitmaps, each after its size, with the keys 0, 1,
// and so on. `load` reads its own numbers.
std::string NativeToPortable(std::string_view bytes, uint32_t (*load)(const char*)) {
  const uint32_t count = load(Take(bytes, 4).data());
  std::string portable;
  AppendLittleEndian(uint64_t{count}, portable);
  for (uint32_t key = 0; key < count; ++key) {
    const uint32_t size = load(Take(bytes, 4).data());
    AppendLittleEndian(key, portable);
    portable += Take(bytes, size);
  }
  return portable;
}

OwnedBitmap ParsePortable(std::string_view bytes) {
  OwnedBitmap bitmap(roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size()));
  const char* reason = nullptr;
  if (!bitmap || !roaring64_bitmap_internal_validate(bitmap.get(), &reason)) {
    ThrowDamaged("is not a valid Roaring bitmap");
  }
  if (!std::in_range<int64_t>(roaring64_bitmap_maximum(bitmap.get()))) {
    ThrowDamaged("holds a negative position");
  }
  return bitmap;
}

uint32_t Crc32(std::string_view bytes) { return libdeflate_crc32(0, bytes.data(), bytes.size()); }

}  // namespace

struct RowPositions::Bitmap {
  OwnedBitmap owned{roaring64_bitmap_create()};
  roaring64_bitmap_t* get() const { return owned.get(); }
};

RowPositions::RowPositions() : bitmap_(std::make_unique<Bitmap>()) {}
RowPositions::RowPositions(RowPositions&&) noexcept = default;
RowPositions& RowPositions::operator=(RowPositions&&) noexcept = default;
RowPositions::~RowPositions() = default;

RowPositions RowPositions::Parse(std::string_view bytes) {
  const char* magic = Take(bytes, 4).data();
  RowPositions rows;
  if (LoadLittleEndian<uint32_t>(magic) == kPortableMagic) {
    rows.bitmap_->owned = ParsePortable(bytes);
  } else if (LoadLittleEndian<uint32_t>(magic) == kNativeMagic) {  // as Delta's writers have it
    rows.bitmap_->owned = ParsePortable(NativeToPortable(bytes, LoadLittleEndian<uint32_t>));
  } else if (LoadBigEndian<uint32_t>(magic) == kNativeMagic) {  // as its protocol's example has it
    rows.bitmap_->owned = ParsePortable(NativeToPortable(bytes, LoadBigEndian<uint32_t>));
  } else {
    ThrowDamaged("starts with an unknown magic number");
  }
  return rows;
}

RowPositions RowPositions::ParseFramed(std::string_view bytes) {
  const auto size = LoadBigEndian<uint32_t>(Take(bytes, 4).data());
  if (bytes.size() != size_t{size} + 4) ThrowDamaged("is not as long as it says");
  const std::string_view body = Take(bytes, size);
  if (LoadBigEndian<uint32_t>(bytes.data()) != Crc32(body)) ThrowDamaged("fails its checksum");
  return Parse(body);
}

std::string RowPositions::SerializeFramed() const {
  const OwnedBitmap compact(roaring64_bitmap_copy(bitmap_->get()));
  roaring64_bitmap_run_optimize(compact.get());
  const size_t size = roaring64_bitmap_portable_size_in_bytes(compact.get());
  std::string framed;
  AppendBigEndian(static_cast<uint32_t>(4 + size), framed);
  AppendLittleEndian(kPortableMagic, framed);
  framed.resize(8 + size);
  roaring64_bitmap_portable_serialize(compact.get(), &framed[8]);
  AppendBigEndian(Crc32(std::string_view(framed).substr(4)), framed);
  return framed;
}

void RowPositions::Add(int64_t position) { roaring64_bitmap_add(bitmap_->get(), position); }

bool RowPositions::Contains(int64_t position) const {
  return roaring64_bitmap_contains(bitmap_->get(), position);
}

bool RowPositions::IsSubsetOf(const RowPositions& other) const {
  return roaring64_bitmap_is_subset(bitmap_->get(), other.bitmap_->get());
}

int64_t RowPositions::Count() const {
  return static_cast<int64_t>(roaring64_bitmap_get_cardinality(bitmap_->get()));
}

int64_t RowPositions::Last() const {
  if (roaring64_bitmap_is_empty(bitmap_->get())) return -1;
  return static_cast<int64_t>(roaring64_bitmap_maximum(bitmap_->get()));
}

void RowPositions::ForEachRun(const std::function<void(std::span<const int64_t>)>& visit) const {
  const std::unique_ptr<roaring64_iterator_t, void (*)(roaring64_iterator_t*)> iterator(
      roaring64_iterator_create(bitmap_->get()), roaring64_iterator_free);
  std::vector<int64_t> run(std::clamp<int64_t>(Count(), 1, 8192));
  auto* into = reinterpret_cast<uint64_t*>(run.data());
  while (const size_t count = roaring64_iterator_read(iterator.get(), into, run.size())) {
    visit({run.data(), count});
  }
}

bool RowPositions::operator==(const RowPositions& other) const {
  return roaring64_bitmap_equals(bitmap_->get(), other.bitmap_->get());
}

}  // namespace tarn
