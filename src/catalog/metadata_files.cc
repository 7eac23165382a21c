#include "catalog/metadata_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>

#include "avro/compression.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/url.h"

namespace tarn::catalog {
namespace {

using metastore::Connection;
using metastore::UnsyncedFile;

constexpr std::string_view kLocal = "file://";
// A larger file costs more to write twice than to sync.
constexpr size_t kLargestKeptFile = 256 << 10;
// More files than this are cheaper to sync with all else on their file system.
constexpr size_t kMostFilesSyncedSingly = 64;
constexpr size_t kFilesPerRewrite = 256;

const char* PathOf(const std::string& url) { return url.c_str() + kLocal.size(); }

Error TooLarge(std::string_view location) {
  return Error(ErrorCode::kLimitExceeded, "the metadata of {} is over {}", location,
               FormatByteSize(kMaxMetadataBytes))
      .WithHint("expire the table's old snapshots");
}

std::string Gunzip(std::string_view bytes, std::string_view location) {
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(bytes.data()),
                  .avail_in = static_cast<uInt>(bytes.size())};
  int status = inflateInit2(&stream, MAX_WBITS + 16);
  std::string text;
  std::array<Bytef, 64 << 10> piece{};
  while (status == Z_OK && text.size() <= kMaxMetadataBytes) {
    stream.next_out = piece.data();
    stream.avail_out = piece.size();
    status = inflate(&stream, Z_NO_FLUSH);
    text.append(piece.data(), stream.next_out);
  }
  inflateEnd(&stream);
  if (text.size() > kMaxMetadataBytes) throw TooLarge(location);
  if (status != Z_STREAM_END) throw Error(ErrorCode::kCorrupt, "{} is not valid gzip", location);
  return text;
}

bool WriteUnsynced(const std::string& url, std::string_view bytes) {
  const int file = open(PathOf(url), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return false;
  const bool written = write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  if (close(file) == 0 && written) return true;
  unlink(PathOf(url));
  return false;
}

// What has been deleted since needs no sync.
template <typename Action>
bool WithOpen(const std::string& url, const Action& action) {
  const int file = open(PathOf(url), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return errno == ENOENT;
  const bool done = action(file) == 0;
  close(file);
  return done;
}

bool Flush(std::span<const UnsyncedFile> files) {
  std::set<std::string> folders;
  for (const UnsyncedFile& file : files) folders.emplace(ParentUrl(file.url));
  if (files.size() <= kMostFilesSyncedSingly) {
    return std::ranges::all_of(files, [](const auto& file) { return WithOpen(file.url, fsync); }) &&
           std::ranges::all_of(folders, [](const auto& url) { return WithOpen(url, fsync); });
  }
  std::set<dev_t> synced;
  const auto sync_device = [&](int folder) {
    struct stat status{};
    if (fstat(folder, &status) != 0) return -1;
    return synced.insert(status.st_dev).second ? syncfs(folder) : 0;
  };
  return std::ranges::all_of(folders, [&](const auto& url) { return WithOpen(url, sync_device); });
}

}  // namespace

bool IsKnownToExist(const std::string& url) {
  if (!url.starts_with(kLocal)) return false;
  const open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_CACHED};
  const auto file = static_cast<int>(syscall(SYS_openat2, AT_FDCWD, PathOf(url), &how, sizeof how));
  return file >= 0 && close(file) == 0;
}

MetadataFiles::MetadataFiles(ObjectStore& store, metastore::Metastore& metastore)
    : store_(store), metastore_(metastore) {
  std::vector<UnsyncedFile> files;
  metastore_.Read([&](Connection& db) { files = ListUnsyncedFiles(db); });
  if (!files.empty()) last_number_ = files.back().number;
  Rewrite(files, /*only_if_damaged=*/true);
}

std::string MetadataFiles::Load(std::string_view location) {
  const std::string url = NormalizeUrl(location);
  const std::optional<ObjectInfo> info = store_.Stat(url);
  if (info && std::cmp_greater(info->size, kMaxMetadataBytes)) throw TooLarge(location);
  std::optional<std::string> bytes = info ? store_.Get(url) : std::nullopt;
  if (!bytes) {
    // Iceberg's own words, which its compatibility kit looks for.
    throw Error(ErrorCode::kNotFound, "Failed to open input stream for file: {}", location)
        .WithHint("the metadata file is not there: restore it, or register another");
  }
  return bytes->starts_with("\x1f\x8b") ? Gunzip(*bytes, location) : *std::move(bytes);
}

std::optional<std::string> MetadataFiles::Write(const std::string& url, std::string_view json) {
  if (json.size() > kMaxMetadataBytes) throw TooLarge(ParentUrl(url));
  // Another replica would need the file before this one had restarted to restore it.
  const bool may_wait = !metastore_.shared() && url.starts_with(kLocal);
  if (may_wait && json.size() <= kLargestKeptFile && WriteUnsynced(url, json)) {
    // The metastore writes each page twice, so compressing costs less than it saves.
    std::string scratch;
    return std::string(avro::Deflate(json, scratch));
  }
  // This also makes a new table's folders, or says what is wrong with the disk.
  store_.Put(url, json);
  return std::nullopt;
}

void MetadataFiles::Keep(Connection& db, const std::string& url, std::string_view copy) {
  InsertUnsyncedFile(db, {.number = ++last_number_, .url = url}, copy);
}

void MetadataFiles::Sync() {
  const std::scoped_lock lock(sync_mutex_);
  std::vector<UnsyncedFile> files;
  metastore_.Read([&](Connection& db) { files = ListUnsyncedFiles(db); });
  if (files.empty()) return;
  // After a failed sync the kernel may take the pages for clean, so a second one proves nothing.
  flush_failed_ = flush_failed_ || !Flush(files);
  if (flush_failed_) Rewrite(files, /*only_if_damaged=*/false);
  flush_failed_ = false;
  metastore_.Write([&](Connection& db) { DeleteUnsyncedFiles(db, files.back().number); });
}

void MetadataFiles::Rewrite(std::span<const UnsyncedFile> files, bool only_if_damaged) {
  for (size_t first = 0; first < files.size(); first += kFilesPerRewrite) {
    const size_t count = std::min(kFilesPerRewrite, files.size() - first);
    std::vector<std::string> kept;
    metastore_.Read([&](Connection& db) {
      kept = LoadUnsyncedBytes(db, files[first].number - 1, static_cast<int64_t>(count));
    });
    // After a restore, another replica may have finished with them meanwhile.
    for (size_t i = 0; i < kept.size(); ++i) {
      const std::string& url = files[first + i].url;
      std::string scratch;
      const std::string_view json =
          Decompress(avro::Codec::kDeflate, kept[i], kMaxMetadataBytes, scratch);
      if (only_if_damaged && store_.Get(url) == json) continue;
      store_.Put(url, json);
      Log(LogLevel::kWarning, "restored a metadata file").With("url", url);
    }
  }
}

}  // namespace tarn::catalog
