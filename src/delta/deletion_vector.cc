#include "delta/deletion_vector.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/error.h"

namespace tarn::delta {
namespace {

constexpr size_t kEncodedUuidLength = 20;
constexpr int64_t kFrameBytes = 8;  // a length before the vector, and a checksum after it
constexpr int64_t kMaxVectorBytes = 512 << 20;
constexpr int64_t kMaxOffset = int64_t{1} << 40;
// Memory for a larger vector is taken only once its file is known to be that large.
constexpr int64_t kTrustedBytes = 1 << 20;

constexpr std::string_view kFormatVersion = "\x01";
constexpr std::string_view kAlphabet =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

// `bytes` is whole words of four.
std::string EncodeZ85(std::string_view bytes) {
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(4)) {
    const auto word = LoadBigEndian<uint32_t>(bytes.data());
    for (uint32_t unit = 85 * 85 * 85 * 85; unit > 0; unit /= 85)
      text += kAlphabet[word / unit % 85];
  }
  return text;
}

std::string DecodeZ85(std::string_view text) {
  bool valid = text.size() % 5 == 0 && text.find_first_not_of(kAlphabet) == std::string_view::npos;
  std::string bytes;
  for (; valid && !text.empty(); text.remove_prefix(5)) {
    uint64_t word = 0;
    for (const char c : text.substr(0, 5)) word = (word * 85) + kAlphabet.find(c);
    valid = std::in_range<uint32_t>(word);
    AppendBigEndian(static_cast<uint32_t>(word), bytes);
  }
  if (!valid) throw Error(ErrorCode::kCorrupt, "a deletion vector's descriptor is not Z85 text");
  return bytes;
}

RowPositions Load(ObjectStore& store, const std::optional<std::string>& url,
                  const DeletionVector& vector) {
  if (vector.size_in_bytes < 0 || vector.size_in_bytes > kMaxVectorBytes ||
      vector.offset.value_or(0) < 0 || vector.offset > kMaxOffset) {
    throw Error(ErrorCode::kCorrupt, "its size or offset is out of range");
  }
  if (!url)
    return RowPositions::Parse(DecodeZ85(vector.path_or_inline).substr(0, vector.size_in_bytes));
  int64_t length = vector.size_in_bytes + kFrameBytes;
  if (length > kTrustedBytes)
    length = std::min(length, store.Stat(*url).value_or(ObjectInfo()).size);
  std::string bytes(length, '\0');
  // The protocol says that no offset means 0, but a file's first byte is its format version, and
  // Delta's own readers start after it.
  const auto count = store.ReadAt(*url, vector.offset.value_or(1), bytes);
  if (!count) {
    throw Error(ErrorCode::kNotFound, "deletion vector file {} is missing", *url)
        .WithHint("restore it from a backup");
  }
  bytes.resize(*count);
  return RowPositions::ParseFramed(bytes);
}

}  // namespace

std::optional<std::string> VectorUrl(std::string_view table, const DeletionVector& vector) {
  const std::string_view text = vector.path_or_inline;
  if (vector.storage_type == 'i') return std::nullopt;
  if (vector.storage_type == 'p') return ResolvePath(table, text);
  if (vector.storage_type != 'u' || text.size() < kEncodedUuidLength) {
    throw Error(ErrorCode::kCorrupt, "a deletion vector's descriptor is malformed");
  }
  const std::string_view prefix = text.substr(0, text.size() - kEncodedUuidLength);
  return fmt::format("{}/{}{}deletion_vector_{}.bin", table, prefix, prefix.empty() ? "" : "/",
                     FormatUuid(DecodeZ85(text.substr(prefix.size()))));
}

void VisitUrls(std::string_view table, const FileAction& file,
               const std::function<void(std::string_view url)>& visit) {
  visit(file.url);
  if (!file.deletion_vector) return;
  if (const auto url = VectorUrl(table, *file.deletion_vector)) visit(*url);
}

RowPositions LoadDeletedRows(ObjectStore& store, std::string_view table,
                             const DeletionVector& vector) {
  const std::optional<std::string> url = VectorUrl(table, vector);
  try {
    RowPositions rows = Load(store, url, vector);
    if (rows.Count() != vector.cardinality) {
      throw Error(ErrorCode::kCorrupt, "it holds {} rows, and the log says {}", rows.Count(),
                  vector.cardinality);
    }
    return rows;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kCorrupt) throw;
    throw error.In(fmt::format("the deletion vector in {} is damaged", url.value_or("the log")))
        .WithHint("restore that file from a backup");
  }
}

VectorFile::VectorFile(std::string_view folder)
    : name_(std::string(folder) + EncodeZ85(RandomBytes(16))), bytes_(kFormatVersion) {}

DeletionVector VectorFile::Add(const RowPositions& rows, ActionBatch& batch) {
  const int64_t offset = std::ssize(bytes_);
  bytes_ += rows.SerializeFramed();
  return {.storage_type = 'u',
          .path_or_inline = batch.Keep(name_),
          .offset = offset,
          .size_in_bytes = std::ssize(bytes_) - offset - kFrameBytes,
          .cardinality = rows.Count()};
}

void VectorFile::Write(ObjectStore& store, std::string_view table) const {
  if (bytes_ == kFormatVersion) return;
  store.Put(VectorUrl(table, {.storage_type = 'u', .path_or_inline = name_}).value(), bytes_);
}

}  // namespace tarn::delta
