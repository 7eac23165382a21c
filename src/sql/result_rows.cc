#include "sql/result_rows.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace tarn::sql {
namespace {

constexpr size_t kFirstChunkBytes = 128 << 10;
constexpr size_t kChunkBytes = 2 << 20;
constexpr size_t kMaxRowBytes = 16 << 20;
constexpr int64_t kMaxFileBytes = int64_t{16} << 30;
// The metastore may be on the same disk.
constexpr uint64_t kMinFreeBytes = 256 << 20;

[[noreturn]] void Fail() {
  throw Error(ErrorCode::kStorage, "cannot keep the result on the server's disk: {}",
              std::generic_category().message(errno));
}

[[noreturn]] void TooLarge(std::string_view problem) {
  throw Error(ErrorCode::kLimitExceeded, "{}", problem)
      .WithHint("ask for less, or store it with CREATE TABLE ... AS SELECT");
}

}  // namespace

void CheckRowSize(size_t bytes) {
  if (bytes > kMaxRowBytes)
    TooLarge("a row of a result is at most " + FormatByteSize(kMaxRowBytes));
}

ResultRows::~ResultRows() {
  if (file_ >= 0) close(file_);
}

bool ResultRows::Add(std::string_view json_array, size_t value_bytes) {
  value_bytes_ += static_cast<int64_t>(value_bytes);
  truncated_ = truncated_ || row_count_ == row_limit_ || value_bytes_ > byte_limit_;
  if (truncated_) return false;
  CheckRowSize(json_array.size());
  const size_t room = chunks_.empty() ? kFirstChunkBytes : kChunkBytes;
  if (!pending_.empty() && pending_.size() + json_array.size() > room) EndChunk();
  if (!pending_.empty()) pending_ += ',';
  pending_ += json_array;
  ++row_count_;
  return true;
}

void ResultRows::Finish() {
  if (chunks_.empty() || !pending_.empty()) EndChunk();
  std::string().swap(pending_);
}

void ResultRows::EndChunk() {
  const int64_t offset = chunks_.empty() ? 0 : chunks_.back().row_offset + chunks_.back().row_count;
  chunks_.push_back({offset, row_count_ - offset, file_bytes_, pending_.size()});
  if (chunks_.size() == 1) {
    first_ = pending_;
  } else {
    Append(pending_);
  }
  pending_.clear();
}

void ResultRows::Append(std::string_view bytes) {
  if (file_ < 0) {
    std::string path = folder_ + "/result-XXXXXX";
    file_ = mkostemp(path.data(), O_CLOEXEC);
    if (file_ < 0 || unlink(path.c_str()) != 0) Fail();
  }
  struct statvfs disk{};
  if (fstatvfs(file_, &disk) != 0) Fail();
  if (disk.f_bavail * disk.f_frsize < kMinFreeBytes)
    TooLarge("the server's disk has no room for the result");
  file_bytes_ += std::ssize(bytes);
  if (file_bytes_ > kMaxFileBytes) TooLarge("a result is at most " + FormatByteSize(kMaxFileBytes));
  while (!bytes.empty()) {
    const ssize_t written = write(file_, bytes.data(), bytes.size());
    if (written < 0) Fail();
    bytes.remove_prefix(static_cast<size_t>(written));
  }
}

std::string ResultRows::Read(size_t chunk) const {
  if (chunk == 0) return first_;
  const Chunk& place = chunks_.at(chunk);
  std::string text(place.size, '\0');
  if (pread(file_, text.data(), text.size(), place.file_offset) != std::ssize(text)) Fail();
  return text;
}

}  // namespace tarn::sql
