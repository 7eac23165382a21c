#include "publish/sweep.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "base/url.h"
#include "publish/retention.h"

namespace tarn::publish {
namespace {

using iceberg::ManifestContent;
using Urls = std::set<std::string, std::less<>>;

// A write that has not moved for so long was killed.
constexpr int64_t kAbandonedMs = kHourMs;

struct Garbage {
  int64_t swept_ms = 0;
  int64_t swept_number = 0;  // the version of the metadata then
  std::map<std::string, int64_t> first_seen_ms;

  bool IsDone(const View& view) const {
    return swept_number == view.file.number && first_seen_ms.empty();
  }
};

// A damaged record only makes files wait a new grace period.
Garbage LoadGarbage(const Context& context) {
  try {
    const Json json = ParseJson(context.store.Get(context.output.GarbageUrl()).value_or(""));
    Garbage garbage{.swept_ms = GetInt64(json, "swept-ms"),
                    .swept_number = GetInt64(json, "swept-version")};
    for (const Json& file : GetArray(json, "files")) {
      garbage.first_seen_ms[JoinUrl(context.output.url(), GetString(file, "path"))] =
          GetInt64(file, "seen-ms");
    }
    return garbage;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) throw;
    return {};
  }
}

void SaveGarbage(const Context& context, const Garbage& garbage) {
  Json files = Json::array();
  for (const auto& [url, seen_ms] : garbage.first_seen_ms) {
    files.push_back({{"path", url.substr(context.output.url().size() + 1)}, {"seen-ms", seen_ms}});
  }
  context.store.Put(context.output.GarbageUrl(), ToText({{"swept-ms", garbage.swept_ms},
                                                         {"swept-version", garbage.swept_number},
                                                         {"files", std::move(files)}}));
}

// Everything that the view's snapshots reference, in the output folder.
class References {
 public:
  References(const Context& context, const View& view)
      : context_(context), urls_{view.definition_url} {
    const auto& snapshots = view.metadata.snapshots;
    ParallelFor(snapshots.size(), context.OutputThreads(), [&](size_t i, size_t) {
      const auto files = LoadManifestList(context, snapshots[i]->manifest_list);
      const std::scoped_lock lock(mutex_);
      urls_.insert(snapshots[i]->manifest_list);
      for (const iceberg::ManifestFile& file : files) {
        if (urls_.insert(file.path).second) manifests_.push_back(file);
      }
    });
  }

  void AddEntries(ManifestContent content) {
    ParallelFor(manifests_.size(), CoreCount(), [&](size_t i, size_t) {
      if (manifests_[i].content != content) return;
      const iceberg::EntryBatch batch = LoadLiveEntries(context_, manifests_[i]);
      const std::scoped_lock lock(mutex_);
      for (const iceberg::ManifestEntry& entry : batch.entries) {
        if (IsWithin(entry.file_path, context_.output.url())) urls_.emplace(entry.file_path);
      }
    });
  }

  bool Has(std::string_view url) const { return urls_.contains(url); }

 private:
  const Context& context_;
  std::mutex mutex_;
  Urls urls_;
  std::vector<iceberg::ManifestFile> manifests_;
};

// A copy is shared by name with any publisher that needs it again, so one that is merely
// unreferenced stays until its source goes. Only one that another has replaced is garbage.
void FindReplacedCopies(const Context& context, References& references, Urls& unreferenced) {
  std::map<std::string, std::vector<std::string>> by_source;
  const std::string folder = context.output.CopyFolder();
  for (const ObjectInfo& object : context.store.List(folder, "")) {
    if (!object.name.ends_with(".parquet")) continue;
    by_source[object.name.substr(0, Fingerprint::kHexLength)].push_back(
        JoinUrl(folder, object.name));
  }
  std::erase_if(by_source, [](const auto& source) { return source.second.size() < 2; });
  if (by_source.empty()) return;
  references.AddEntries(ManifestContent::kData);
  for (const auto& [source, copies] : by_source) {
    const auto referenced = [&](const std::string& url) { return references.Has(url); };
    if (std::ranges::none_of(copies, referenced)) continue;
    std::ranges::remove_copy_if(copies, std::inserter(unreferenced, unreferenced.end()),
                                referenced);
  }
}

Urls FindUnreferenced(const Context& context, const View& view) {
  References references(context, view);
  references.AddEntries(ManifestContent::kDeletes);
  Urls unreferenced;
  for (const std::string& folder :
       {context.output.ManifestFolder(), context.output.DeleteFolder()}) {
    for (const ObjectInfo& object : context.store.List(folder, "")) {
      // One for a later version may be another publisher's, about to be committed.
      const std::optional<int64_t> number = OutputFolder::NumberOfName(object.name);
      std::string url = JoinUrl(folder, object.name);
      if (number && *number <= view.file.number && !references.Has(url))
        unreferenced.insert(std::move(url));
    }
  }
  FindReplacedCopies(context, references, unreferenced);
  return unreferenced;
}

// Returns whether some writes are still too young to tell.
bool DeleteAbandonedWrites(const Context& context, int64_t now_ms) {
  const OutputFolder& output = context.output;
  if (SplitUrl(output.url()).scheme != "file") return false;
  bool some_remain = false;
  for (const std::string& folder : {output.url(), output.MetadataFolder(), output.ManifestFolder(),
                                    output.DeleteFolder(), output.CopyFolder()}) {
    for (const ObjectInfo& object : context.store.List(folder, "")) {
      if (!object.name.starts_with(".tarn-")) continue;
      if (object.modified_ms + kAbandonedMs < now_ms) {
        context.store.Delete(JoinUrl(folder, object.name));
      } else {
        some_remain = true;
      }
    }
  }
  return some_remain;
}

}  // namespace

std::optional<int64_t> Sweep(const Context& context, const View& view) {
  const int64_t grace_ms = ReadRetention(view.metadata.properties).grace_ms;
  const int64_t now_ms = context.clock.NowMs();
  const Garbage before = LoadGarbage(context);
  if (before.IsDone(view)) return std::nullopt;
  const int64_t due_ms = before.swept_ms + (grace_ms / 4);
  if (before.swept_ms <= now_ms && now_ms < due_ms) return due_ms;

  Garbage after{.swept_ms = now_ms, .swept_number = view.file.number};
  std::vector<std::string> doomed;
  for (const std::string& url : FindUnreferenced(context, view)) {
    const auto found = before.first_seen_ms.find(url);
    const int64_t seen_ms =
        found == before.first_seen_ms.end() ? now_ms : std::min(found->second, now_ms);
    if (seen_ms + grace_ms <= now_ms) {
      doomed.push_back(url);
    } else {
      after.first_seen_ms[url] = seen_ms;
    }
  }
  ParallelFor(doomed.size(), context.OutputThreads(),
              [&](size_t i, size_t) { context.store.Delete(doomed[i]); });
  // Half of a copy may hold erased rows, so the sweep is not done while one is there.
  if (DeleteAbandonedWrites(context, now_ms)) after.swept_number = 0;
  SaveGarbage(context, after);
  if (after.IsDone(view)) return std::nullopt;
  return now_ms + std::max(grace_ms / 4, kSecondMs);
}

}  // namespace tarn::publish
