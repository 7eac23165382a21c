#include "delta/discovery.h"

#include <algorithm>
#include <mutex>

#include "base/parallel.h"
#include "base/url.h"
#include "base/worker_pool.h"
#include "delta/log.h"

namespace tarn::delta {

bool IsDeltaTable(ObjectStore& store, std::string_view url) {
  // Nearly every log has one of these, which spares listing a long one.
  if (store.Stat(CommitUrl(url, 0))) return true;
  if (store.Stat(JoinUrl(LogFolder(url), "_last_checkpoint"))) return true;
  return ListLogFrom(store, url, 0).Head().has_value();
}

Finds FindTables(ObjectStore& store, std::string_view folder) {
  constexpr int kDeepest = 32;
  std::mutex mutex;
  Finds finds;
  std::vector<std::string> next = {std::string(folder)};
  for (int depth = 0; !next.empty(); ++depth) {
    if (depth > kDeepest) {
      throw Error(ErrorCode::kLimitExceeded, "{} lies more than {} folders deep", next.front(),
                  kDeepest)
          .WithHint("remove any link that loops, or give a folder nearer to the tables");
    }
    const std::vector<std::string> level = std::exchange(next, {});
    ParallelFor(level.size(), CoreCount() * store.RequestsPerCore(folder), [&](size_t i, size_t) {
      bool is_table = false;
      std::vector<ObjectInfo> children;
      const std::optional<Error> error = Attempt([&] {
        is_table = IsDeltaTable(store, level[i]);
        if (!is_table) children = store.List(level[i], "");
      });
      if (error && depth == 0) throw Error(*error);
      const std::scoped_lock lock(mutex);
      if (error) finds.unreadable.emplace(level[i], *error);
      if (is_table) finds.tables.push_back(level[i]);
      for (const ObjectInfo& child : children) {
        if (child.is_folder) next.push_back(JoinUrl(level[i], child.name));
      }
    });
  }
  std::ranges::sort(finds.tables);
  return finds;
}

}  // namespace tarn::delta
