#include "storage/delete_folder.h"

#include <filesystem>

#include "base/error.h"
#include "base/parallel.h"
#include "base/url.h"

namespace tarn {

void DeleteFolder(ObjectStore& store, const std::string& folder,
                  const std::function<void()>& before_each) {
  if (const UrlParts parts = SplitUrl(folder); parts.scheme == "file") {
    before_each();
    std::filesystem::remove_all(parts.path);
    return;
  }
  std::vector<std::string> urls;
  for (const ObjectInfo& entry : store.List(folder, "")) {
    std::string url = JoinUrl(folder, entry.name);
    if (!IsWithin(url, folder)) continue;  // a name such as ".."
    entry.is_folder ? DeleteFolder(store, url, before_each) : urls.push_back(std::move(url));
  }
  ParallelFor(urls.size(), store.RequestsPerCore(folder), [&](size_t i, size_t) {
    before_each();
    store.Delete(urls[i]);
  });
}

bool IsLink(std::string_view url) {
  if (!url.starts_with("file:")) return false;
  std::error_code error;
  const auto status = std::filesystem::symlink_status(SplitUrl(url).path, error);
  if (std::filesystem::status_known(status)) return std::filesystem::is_symlink(status);
  throw Error(ErrorCode::kStorage, "cannot look at {}: {}", url, error.message());
}

}  // namespace tarn
