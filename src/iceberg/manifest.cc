#include "iceberg/manifest.h"

#include <algorithm>
#include <iterator>

namespace tarn::iceberg {

std::string_view EntryBatch::Keep(std::string_view bytes) {
  if (bytes.empty()) return {};
  if (buffers_.empty() || buffers_.back()->capacity() - buffers_.back()->size() < bytes.size()) {
    // Buffers grow with the batch: a table may have one small batch for each of its partitions.
    constexpr size_t kLargestBuffer = size_t{64} << 10;
    const size_t size = std::max(bytes.size(), std::min(buffer_bytes_ / 2, kLargestBuffer));
    buffers_.emplace_back(std::make_unique<std::string>())->reserve(size);
    buffer_bytes_ += buffers_.back()->capacity();
  }
  std::string& buffer = *buffers_.back();
  buffer += bytes;  // within its capacity, so nothing moves
  return std::string_view(buffer).substr(buffer.size() - bytes.size());
}

const EntryExtras* EntryBatch::KeepExtras(const EntryExtras& extras) {
  if (extras == kNoExtras) return &kNoExtras;
  if (extras_.empty() || extras_.back().size() == extras_.back().capacity()) {
    const size_t count = std::clamp<size_t>(entries.size() / 2, 1, 512);
    extras_.emplace_back().reserve(count);
    buffer_bytes_ += count * sizeof(EntryExtras);
  }
  return &extras_.back().emplace_back(extras);  // within its capacity, so nothing moves
}

std::string_view EntryBatch::Adopt(std::string bytes) {
  buffer_bytes_ += bytes.capacity();
  return *buffers_.emplace_back(std::make_unique<std::string>(std::move(bytes)));
}

void EntryBatch::Absorb(EntryBatch other) {
  entries.insert(entries.end(), other.entries.begin(), other.entries.end());
  std::ranges::move(other.buffers_, std::back_inserter(buffers_));
  std::ranges::move(other.extras_, std::back_inserter(extras_));
  buffer_bytes_ += other.buffer_bytes_;
}

size_t EntryBatch::ByteSize() const {
  return (buffers_.empty() ? 0 : buffer_bytes_) + (entries.size() * sizeof(ManifestEntry));
}

}  // namespace tarn::iceberg
