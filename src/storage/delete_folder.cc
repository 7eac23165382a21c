#include "storage/delete_folder.h"

#include <filesystem>

#include "base/parallel.h"
#include "base/url.h"

namespace tarn {

void DeleteFolder(ObjectStore& store, const std::string& folder,
                  const std::function<void()>& before_each) {
  if (const UrlParts parts = SplitUrl(folder); parts.scheme == "file") {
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

}  // namespace tarn
