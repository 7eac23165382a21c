#include "maintain/garbage.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/parallel.h"
#include "base/url.h"
#include "maintain/spark.h"
#include "storage/delete_folder.h"

namespace tarn::maintain {
namespace {

constexpr size_t kFilesPerRecheck = 5000;

// As in Delta and Iceberg Java, but for the uploads that a killed Tarn leaves. A partition column's
// name may start with anything.
bool IsHidden(const ObjectInfo& object) {
  const std::string& name = object.name;
  if (name.empty() || name == "version-hint.text") return true;
  if (!name.starts_with('_') && !name.starts_with('.')) return false;
  if (!object.is_folder) return !name.starts_with(".tarn-");
  return name != "_change_data" && name.find('=') == std::string::npos;
}

bool IsTable(const std::vector<ObjectInfo>& listing) {
  return std::ranges::any_of(listing, [](const ObjectInfo& object) {
    return object.is_folder && (object.name == "_delta_log" || object.name == "metadata");
  });
}

std::string ChecksumName(std::string_view name) { return fmt::format(".{}.crc", name); }

}  // namespace

void CheckRunning(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Error(ErrorCode::kUnavailable, "the cleaning was cancelled");
}

Garbage::Garbage(ObjectStore& store, std::string location,
                 std::span<const std::string> other_folders, std::stop_token stop)
    : store_(store), location_(std::move(location)), stop_(std::move(stop)), roots_{location_} {
  for (const std::string& folder : other_folders) {
    if (!IsWithin(folder, location_)) roots_.push_back(folder);
  }
  for (std::vector<std::string> level = roots_; !level.empty();) {
    std::vector<std::vector<ObjectInfo>> listings(level.size());
    ParallelFor(level.size(), Threads(), [&](size_t i, size_t) {
      CheckRunning(stop_);
      listings[i] = store_.List(level[i], "");
    });
    std::vector<std::string> next;
    for (size_t i = 0; i < level.size(); ++i) {
      std::ranges::move(Take(level[i], listings[i]), std::back_inserter(next));
    }
    level = std::move(next);
  }
}

size_t Garbage::Threads() const { return CoreCount() * store_.RequestsPerCore(location_); }

std::vector<std::string> Garbage::Take(const std::string& folder,
                                       const std::vector<ObjectInfo>& listing) {
  std::vector<std::string> folders;
  const auto is_root = [&](const std::string& url) { return std::ranges::count(roots_, url) != 0; };
  if (!is_root(folder) && IsTable(listing)) return folders;
  for (const ObjectInfo& object : listing) {
    if (object.is_folder && folder == location_) top_folders_.push_back(object.name);
    // A Spark job that was killed leaves its files in a folder with a hidden name.
    if (IsHidden(object) && !(object.is_folder && BaseName(folder) == kSparkOutput)) continue;
    std::string url = JoinUrl(folder, object.name);
    if (object.is_folder) {
      if (!is_root(url) && !IsLink(url)) folders.push_back(std::move(url));
      continue;
    }
    const bool has_checksum =
        std::ranges::binary_search(listing, ChecksumName(object.name), {}, &ObjectInfo::name);
    files_.push_back({std::move(url), object.size, object.modified_ms, has_checksum});
  }
  return folders;
}

bool Garbage::HasFolder(std::string_view name) const {
  return std::ranges::count(top_folders_, name) != 0;
}

// A folder outside the location may be shared with tables that the catalog does not know.
void Garbage::Narrow(const FileSet& released, std::optional<int64_t> orphans_before_ms) {
  Spare([&](const StoredFile& file) {
    const bool is_old = file.modified_ms < orphans_before_ms && IsWithin(file.url, location_);
    return !is_old && !released.Has(file.url);
  });
}

int64_t Garbage::Spare(const FileSet& needed) {
  return Spare([&](const StoredFile& file) { return needed.Has(file.url); });
}

int64_t Garbage::Spare(const std::function<bool(const StoredFile&)>& is_needed) {
  return static_cast<int64_t>(std::erase_if(files_, is_needed));
}

std::vector<StoredFile> Garbage::Delete(const std::function<void()>& recheck) {
  std::vector<StoredFile> deleted;
  while (!files_.empty()) {
    recheck();
    const auto batch = std::span(files_).last(std::min(files_.size(), kFilesPerRecheck));
    // Each thread takes a stretch of its own, as deletions in one local folder wait for each other.
    const size_t threads = std::min(Threads(), batch.size());
    ParallelFor(threads, Threads(), [&](size_t part, size_t) {
      for (size_t i = part * batch.size() / threads; i < (part + 1) * batch.size() / threads; ++i) {
        CheckRunning(stop_);
        const std::string& url = batch[i].url;
        if (batch[i].has_checksum)
          store_.Delete(JoinUrl(ParentUrl(url), ChecksumName(BaseName(url))));
        store_.Delete(url);
      }
    });
    std::ranges::move(batch, std::back_inserter(deleted));
    files_.resize(files_.size() - batch.size());
  }
  return deleted;
}

}  // namespace tarn::maintain
