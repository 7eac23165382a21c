// Files on local disk. A write fills a hidden file beside its target, syncs it, and renames it.
#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <set>
#include <system_error>

#include "base/error.h"
#include "base/ids.h"
#include "base/parallel.h"
#include "base/url.h"
#include "storage/move_file.h"
#include "storage/stores.h"

namespace tarn {
namespace {

constexpr std::string_view kScheme = "file://";

const char* HintFor(int error) {
  switch (error) {
    case ENOSPC:
    case EDQUOT:
      return "the disk is full: free some space and try again";
    case EACCES:
    case EPERM:
      return "check the permissions of the file and its folders";
    case EMFILE:
      return "raise the limit on open files with ulimit -n";
    default:
      return "";
  }
}

// Reports errno.
[[noreturn]] void Fail(std::string_view verb, std::string_view url,
                       ErrorCode code = ErrorCode::kStorage) {
  const int error = errno;
  throw Error(code, "cannot {} {}: {}", verb, url, std::generic_category().message(error))
      .WithHint(HintFor(error));
}

bool ErrnoMeansAbsent() { return errno == ENOENT || errno == ENOTDIR || errno == EISDIR; }

// A URL's path as a C string, made without allocating.
class Path {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): clearing it would slow every read.
  explicit Path(std::string_view url) {
    const std::string_view path = url.size() > kScheme.size() ? url.substr(kScheme.size()) : "/";
    if (path.size() >= text_.size() || path.find('\0') != std::string_view::npos) {
      errno = path.size() >= text_.size() ? ENAMETOOLONG : EINVAL;
      Fail("reach", url);
    }
    text_[path.copy(text_.data(), path.size())] = '\0';
  }

  const char* c_str() const { return text_.data(); }

 private:
  std::array<char, PATH_MAX> text_;
};

class Descriptor {
 public:
  // O_NONBLOCK keeps a named pipe from hanging the caller.
  Descriptor(int folder, const char* path, int flags)
      : fd_(openat(folder, path, flags | O_CLOEXEC | O_NONBLOCK, 0666)) {}
  Descriptor(std::string_view url, int flags) : Descriptor(AT_FDCWD, Path(url).c_str(), flags) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    const int error = errno;
    if (is_open()) close(fd_);
    errno = error;
  }

  bool is_open() const { return fd_ >= 0; }
  int fd() const { return fd_; }

 private:
  int fd_;
};

bool SyncFolder(std::string_view url) {
  const Descriptor folder(url, O_RDONLY | O_DIRECTORY);
  return folder.is_open() && fsync(folder.fd()) == 0;
}

void MakeFolder(std::string_view url) {
  if (access(Path(url).c_str(), F_OK) == 0) return;
  if (errno != ENOENT) Fail("make the folder", url);
  MakeFolder(ParentUrl(url));
  const bool exists = mkdir(Path(url).c_str(), 0777) == 0 || errno == EEXIST;
  if (!exists || !SyncFolder(ParentUrl(url))) Fail("make the folder", url);
}

// Returns nullopt if the file is absent or a folder.
std::optional<size_t> ReadFully(const Descriptor& file, std::string_view url, int64_t offset,
                                std::span<char> into) {
  size_t done = 0;
  while (file.is_open()) {
    if (done == into.size()) return done;
    const ssize_t count = pread(file.fd(), into.data() + done, into.size() - done, offset);
    if (count == 0) return done;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) break;
    done += count;
    offset += count;
  }
  if (!ErrnoMeansAbsent()) Fail("read", url);
  return std::nullopt;
}

void WriteFully(const Descriptor& file, std::string_view url, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.fd(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) Fail("write", url);
    if (count > 0) bytes.remove_prefix(count);
  }
}

ObjectInfo Describe(std::string_view name, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) return {.name = std::string(name), .is_folder = true};
  const timespec& time = status.st_mtim;
  return {.name = std::string(name),
          .size = status.st_size,
          .modified_ms = (time.tv_sec * 1000) + (time.tv_nsec / 1'000'000),
          .tag = fmt::format("{:x}-{:x}-{:x}.{:x}", status.st_ino, status.st_size, time.tv_sec,
                             time.tv_nsec)};
}

class LocalUpload final : public Upload {
 public:
  explicit LocalUpload(std::string_view url)
      : url_(url),
        temporary_(NewTemporaryUrl(url)),
        file_(temporary_, O_WRONLY | O_CREAT | O_EXCL) {
    if (!file_.is_open()) Fail("write", url_);
  }
  LocalUpload(const LocalUpload&) = delete;
  LocalUpload& operator=(const LocalUpload&) = delete;
  ~LocalUpload() override {
    if (!renamed_) unlink(&temporary_[kScheme.size()]);
  }

  void Append(std::string_view bytes) override { WriteFully(file_, url_, bytes); }

  void Commit() override {
    SyncFile();
    renamed_ = rename(Path(temporary_).c_str(), Path(url_).c_str()) == 0;
    if (!renamed_) Fail("write", url_);
    SyncName();
  }

  PutOutcome CommitIfAbsent() {
    SyncFile();
    const Path from(temporary_);
    const Path to(url_);
    renamed_ = renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0;
    // NFS lacks that flag, but has hard links.
    if (!renamed_ && (errno != EINVAL || link(from.c_str(), to.c_str()) != 0)) {
      if (errno == EEXIST) return PutOutcome::kAlreadyExists;
      Fail("write", url_);
    }
    SyncName();
    return PutOutcome::kCreated;
  }

 private:
  static std::string NewTemporaryUrl(std::string_view url) {
    MakeFolder(ParentUrl(url));
    return fmt::format("{}/.tarn-{:x}.tmp", ParentUrl(url), RandomId());
  }

  void SyncFile() {
    // The kernel's own stamp moves in ticks and inode numbers are reused, so only an exact time
    // keeps the tags of two quick writes apart. A file system may refuse it, at no other cost.
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    futimens(file_.fd(), std::array{now, now}.data());
    if (fsync(file_.fd()) != 0) Fail("write", url_);
  }

  void SyncName() {
    if (!SyncFolder(ParentUrl(url_))) Fail("sync the folder of", url_, ErrorCode::kOutcomeUnknown);
  }

  std::string url_;
  std::string temporary_;
  Descriptor file_;
  bool renamed_ = false;
};

class LocalStore final : public ObjectStore {
 public:
  std::optional<std::string> Get(std::string_view url) override {
    const Descriptor file(url, O_RDONLY);
    struct stat status{};
    if (file.is_open() && fstat(file.fd(), &status) != 0) Fail("read", url);
    if (S_ISDIR(status.st_mode)) return std::nullopt;
    std::string bytes(status.st_size, '\0');
    const std::optional<size_t> size = ReadFully(file, url, 0, bytes);
    if (!size) return std::nullopt;
    bytes.resize(*size);
    return bytes;
  }

  std::optional<size_t> ReadAt(std::string_view url, int64_t offset,
                               std::span<char> into) override {
    return ReadFully(Descriptor(url, O_RDONLY), url, offset, into);
  }

  // Walking a path from the root is a sixth of the cost of reading a footer.
  RangeReader ReaderBeneath(std::string_view folder) override {
    const auto base = std::make_shared<Descriptor>(folder, O_PATH | O_DIRECTORY);
    return [this, base, prefix = JoinUrl(folder, "")](std::string_view url, int64_t offset,
                                                      std::span<char> into) {
      if (!base->is_open() || !url.starts_with(prefix)) return ReadAt(url, offset, into);
      const Path path(url);
      const char* rest = path.c_str() + prefix.size() - kScheme.size();
      return ReadFully(Descriptor(base->fd(), rest + std::strspn(rest, "/"), O_RDONLY), url, offset,
                       into);
    };
  }

  std::optional<ObjectInfo> Stat(std::string_view url) override {
    struct stat status{};
    if (stat(Path(url).c_str(), &status) != 0) {
      if (!ErrnoMeansAbsent()) Fail("look at", url);
      return std::nullopt;
    }
    if (S_ISDIR(status.st_mode)) return std::nullopt;
    return Describe(BaseName(url), status);
  }

  std::vector<ObjectInfo> List(std::string_view folder, std::string_view after) override {
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(Path(folder).c_str()), closedir);
    if (!listing) {
      if (!ErrnoMeansAbsent()) Fail("list", folder);
      return {};
    }
    std::vector<ObjectInfo> objects;
    while (true) {
      errno = 0;
      const dirent* entry = readdir(listing.get());  // NOLINT(concurrency-mt-unsafe): not shared
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name <= after || name == "." || name == "..") continue;
      struct stat status{};
      if (fstatat(dirfd(listing.get()), entry->d_name, &status, 0) == 0) {
        objects.push_back(Describe(name, status));
      } else if (!ErrnoMeansAbsent() && errno != ELOOP) {  // just deleted, or a link to nothing
        Fail("list", folder);
      }
    }
    if (errno != 0 && errno != ENOENT) Fail("list", folder);
    std::ranges::sort(objects, {}, &ObjectInfo::name);
    return objects;
  }

  void Put(std::string_view url, std::string_view bytes) override {
    LocalUpload upload(url);
    upload.Append(bytes);
    upload.Commit();
  }

  // With every file on its way to the disk, one commit of the journal serves them all.
  void Stage(std::string_view url, std::string_view bytes) override {
    MakeFolder(ParentUrl(url));
    const Descriptor file(url, O_WRONLY | O_CREAT | O_EXCL);
    if (!file.is_open()) Fail("write", url);
    WriteFully(file, url, bytes);
    sync_file_range(file.fd(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }

  void Flush(std::span<const std::string> urls) override {
    // The disk's cache is flushed once for all the syncs that wait together.
    constexpr size_t kFilesPerThread = 8;
    constexpr size_t kMostThreads = 16;
    const size_t threads = std::min(urls.size() / kFilesPerThread, kMostThreads);
    ParallelFor(urls.size(), threads, [&](size_t i, size_t) {
      const Descriptor file(urls[i], O_RDONLY);
      if (!file.is_open() || fsync(file.fd()) != 0) Fail("write", urls[i]);
    });
    std::set<std::string_view> folders;
    for (const std::string& url : urls) folders.insert(ParentUrl(url));
    for (const std::string_view folder : folders) {
      if (!SyncFolder(folder)) Fail("sync", folder);
    }
  }

  PutOutcome PutIfAbsent(std::string_view url, std::string_view bytes) override {
    LocalUpload upload(url);
    upload.Append(bytes);
    return upload.CommitIfAbsent();
  }

  void Update(std::string_view url, const Change& change) override {
    // The lock is on the folder, since each write replaces the file.
    MakeFolder(ParentUrl(url));
    const Descriptor folder(ParentUrl(url), O_RDONLY | O_DIRECTORY);
    while (!folder.is_open() || flock(folder.fd(), LOCK_EX) != 0) {
      if (!folder.is_open() || errno != EINTR) Fail("lock the folder of", url);
    }
    if (const std::optional<std::string> bytes = change(Get(url))) Put(url, *bytes);
  }

  std::unique_ptr<Upload> StartUpload(std::string_view url) override {
    return std::make_unique<LocalUpload>(url);
  }

  void Delete(std::string_view url) override {
    if (unlink(Path(url).c_str()) != 0 && !ErrnoMeansAbsent()) Fail("delete", url);
  }

  size_t RequestsPerCore(std::string_view /*url*/) override { return 1; }
};

}  // namespace

std::unique_ptr<ObjectStore> OpenLocalStore() { return std::make_unique<LocalStore>(); }

void MoveFile(ObjectStore& store, std::string_view local_url, std::string_view url) {
  const Descriptor file(local_url, O_RDONLY);
  if (!file.is_open()) Fail("read", local_url);
  if (url.starts_with(kScheme)) {
    MakeFolder(ParentUrl(url));
    if (rename(Path(local_url).c_str(), Path(url).c_str()) == 0) {
      sync_file_range(file.fd(), 0, 0, SYNC_FILE_RANGE_WRITE);
      return;
    }
    if (errno != EXDEV) Fail("write", url);
  }
  const std::unique_ptr<Upload> upload = store.StartUpload(url);
  std::string buffer(size_t{1} << 20, '\0');
  for (size_t count = buffer.size(), done = 0; count == buffer.size(); done += count) {
    count = ReadFully(file, local_url, static_cast<int64_t>(done), buffer).value();
    upload->Append({buffer.data(), count});
  }
  upload->Commit();
  unlink(Path(local_url).c_str());
}

}  // namespace tarn
