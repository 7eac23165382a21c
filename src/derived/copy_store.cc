#include "derived/copy_store.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <unordered_set>

#include "base/error.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/url.h"
#include "storage/delete_folder.h"

namespace tarn::derived {
namespace {

// A pass over several files sorts its output by file, which a large file is spared.
constexpr size_t kMostFilesInPass = 500;
constexpr int64_t kMostBytesInPass = int64_t{32} << 20;

// The rows of a mixed pass are sorted, so it is split, but never into few files.
constexpr size_t kLeastMixedFiles = 16;
constexpr int64_t kMixedBytes = int64_t{1} << 30;

CopyPtr CopyOf(std::span<const table::DataFile> sources, const CopyKeys& keys,
               std::vector<CopyFile> files, int64_t now_ms) {
  const auto copy = std::make_shared<Copy>();
  std::string all;
  for (const table::DataFile& source : sources) {
    all += copy->sources.emplace_back(keys.Of(source), source.url).key.Hex();
  }
  copy->key = sources.size() == 1 ? copy->sources.front().key : Fingerprint::Of(all);
  copy->files = std::move(files);
  copy->used_ms = now_ms;
  return copy;
}

// For each key, the copy of several files that serves it, if any. The largest are tried first.
std::vector<CopyPtr> MatchMixed(std::span<const Fingerprint> keys, std::vector<CopyPtr> mixed) {
  std::vector<CopyPtr> found(keys.size());
  if (mixed.empty()) return found;
  std::ranges::sort(mixed, std::greater(),
                    [](const CopyPtr& copy) { return std::pair(copy->sources.size(), copy->key); });
  std::unordered_map<Fingerprint, CopyPtr> served;
  for (const Fingerprint key : keys) served.emplace(key, nullptr);
  const auto is_open = [&](const Copy::Source& source) {
    const auto place = served.find(source.key);
    return place != served.end() && !place->second;
  };
  for (const CopyPtr& copy : mixed) {
    if (!std::ranges::all_of(copy->sources, is_open)) continue;
    for (const Copy::Source& source : copy->sources) served[source.key] = copy;
  }
  for (size_t i = 0; i < keys.size(); ++i) found[i] = served[keys[i]];
  return found;
}

}  // namespace

size_t FilesInNextPass(std::span<const table::DataFile> files, bool mixed) {
  const int64_t most_bytes = mixed ? kMixedBytes : kMostBytesInPass;
  size_t count = 1;
  for (int64_t bytes = files[0].size; count < std::min(files.size(), kMostFilesInPass); ++count) {
    if ((bytes += files[count].size) > most_bytes) break;
  }
  if (!mixed) return count;
  count = std::max(count, kLeastMixedFiles);
  return files.size() < count + kLeastMixedFiles ? files.size() : count;
}

void DeleteFiles(ObjectStore& store, const std::string& folder,
                 const std::function<bool(const std::string&, const ObjectInfo&)>& is_doomed) {
  std::vector<std::string> urls;
  for (const ObjectInfo& object : store.List(folder, "")) {
    std::string url = JoinUrl(folder, object.name);
    if (!object.is_folder && is_doomed(url, object)) urls.push_back(std::move(url));
  }
  ParallelFor(urls.size(), store.RequestsPerCore(folder),
              [&](size_t i, size_t) { store.Delete(urls[i]); });
}

CopyStore::CopyStore(ObjectStore& store, const Clock& clock, std::string data_folder,
                     std::string index_folder, bool shared)
    : store_(store),
      clock_(clock),
      data_folder_(std::move(data_folder)),
      index_folder_(std::move(index_folder)),
      shared_(shared) {}

std::unique_lock<std::timed_mutex> CopyStore::TakeTurn(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::unique_lock turn(turn_, std::chrono::milliseconds(50));
    if (turn) return turn;
  }
  throw Error(ErrorCode::kUnavailable, "cancelled while waiting for sanitised copies");
}

// With the mutex held.
void CopyStore::LoadIndex() {
  if (!loaded_) ReloadIndex();
}

// With the mutex held. Returns the index files that it read.
std::vector<ObjectInfo> CopyStore::ReloadIndex() {
  std::vector<ObjectInfo> objects;
  std::vector<std::optional<std::string>> texts;
  do {  // a file that is gone has been merged into a new one
    objects = store_.List(index_folder_, "");
    std::erase_if(objects, [](const ObjectInfo& object) { return object.is_folder; });
    texts.assign(objects.size(), std::nullopt);
    ParallelFor(objects.size(), store_.RequestsPerCore(index_folder_), [&](size_t i, size_t) {
      texts[i] = store_.Get(JoinUrl(index_folder_, objects[i].name));
    });
  } while (shared_ && std::ranges::count(texts, std::optional<std::string>()) > 0);
  // Whatever is lost or damaged is made again.
  std::unordered_set<std::string> unclaimed;
  for (const ObjectInfo& object : store_.List(data_folder_, "")) {
    unclaimed.insert(JoinUrl(data_folder_, object.name));
  }
  const auto is_there = [&](const CopyFile& file) { return unclaimed.contains(file.url); };
  copies_.clear();
  twins_.clear();
  for (const auto& text : texts) {
    try {
      for (const CopyPtr& copy : ParseCopies(text.value_or(""))) {
        if (!std::ranges::all_of(copy->files, is_there)) continue;
        for (const CopyFile& file : copy->files) unclaimed.erase(file.url);
        copy->used_ms = clock_.NowMs();
        const bool is_first = copies_.emplace(copy->key, copy).second;
        if (!is_first && !copy->files.empty()) twins_.push_back(copy);
      }
    } catch (const Error&) {
      Log(LogLevel::kWarning, "an index of copies is damaged").With("folder", index_folder_);
    }
  }
  loaded_ = true;
  return objects;
}

void CopyStore::WriteIndex(std::span<const CopyPtr> copies) {
  store_.Put(JoinUrl(index_folder_, RandomUuid()), EncodeCopies(copies));
}

std::vector<CopyPtr> CopyStore::Find(std::span<const Fingerprint> keys) {
  const int64_t now_ms = clock_.NowMs();
  const std::scoped_lock lock(mutex_);
  LoadIndex();
  std::vector<CopyPtr> mixed;
  for (const auto& [key, copy] : copies_) {
    if (copy->sources.size() > 1) mixed.push_back(copy);
  }
  std::vector<CopyPtr> found = MatchMixed(keys, std::move(mixed));
  for (size_t i = 0; i < keys.size(); ++i) {
    if (const auto own = copies_.find(keys[i]); !found[i] && own != copies_.end()) {
      found[i] = own->second;
    }
    if (found[i]) found[i]->used_ms = now_ms;
  }
  return found;
}

std::vector<CopyPtr> CopyStore::Cover(std::span<const table::DataFile> files, const CopyKeys& keys,
                                      const Make& make, const std::stop_token& stop) {
  std::vector<Fingerprint> wanted;
  for (const table::DataFile& file : files) wanted.push_back(keys.Of(file));
  std::vector<CopyPtr> found = Find(wanted);
  if (std::ranges::count(found, nullptr) == 0) return Distinct(std::move(found));

  const auto turn = TakeTurn(stop);
  Refresh();
  found = Find(wanted);
  std::vector<table::DataFile> lacking;
  for (size_t i = 0; i < files.size(); ++i) {
    if (!found[i]) lacking.push_back(files[i]);
  }
  // A table lists its files by partition. This order is unrelated, and the same each time, since
  // comparing two different groupings would tell the files apart.
  if (keys.mixed()) {
    std::ranges::sort(lacking, {}, [](const auto& file) { return Fingerprint::Of(file.url); });
  }
  for (std::span<const table::DataFile> rest = lacking; !rest.empty();) {
    const auto pass = rest.first(FilesInNextPass(rest, keys.mixed()));
    rest = rest.subspan(pass.size());
    std::vector<std::vector<CopyFile>> parts = make(pass);
    std::vector<CopyPtr> made;
    for (size_t i = 0; i < parts.size(); ++i) {
      made.push_back(CopyOf(keys.mixed() ? pass : pass.subspan(i, 1), keys, std::move(parts[i]),
                            clock_.NowMs()));
    }
    WriteIndex(made);
    const std::scoped_lock lock(mutex_);
    for (const CopyPtr& copy : made) copies_[copy->key] = copy;
  }
  return Distinct(Find(wanted));
}

void CopyStore::Refresh() {
  const std::scoped_lock lock(mutex_);
  if (shared_) ReloadIndex();
}

std::vector<CopyPtr> CopyStore::List() {
  const std::scoped_lock lock(mutex_);
  LoadIndex();
  std::vector<CopyPtr> all = twins_;
  for (const auto& [key, copy] : copies_) all.push_back(copy);
  return all;
}

size_t CopyStore::Remove(const std::function<bool(const Copy&)>& is_doomed,
                         const std::stop_token& stop) {
  const auto turn = TakeTurn(stop);
  const int64_t abandoned_ms = shared_ ? clock_.NowMs() - kSharedGraceMs : INT64_MAX;
  std::vector<ObjectInfo> index;
  std::unordered_set<std::string> doomed;
  size_t removed = 0;
  {
    const std::scoped_lock lock(mutex_);
    index = shared_ || !loaded_ ? ReloadIndex() : store_.List(index_folder_, "");
    const auto goes = [&](const CopyPtr& copy) {
      if (!is_doomed(*copy)) return false;
      for (const CopyFile& file : copy->files) doomed.insert(file.url);
      return true;
    };
    removed = std::erase_if(twins_, goes) +
              std::erase_if(copies_, [&](const auto& held) { return goes(held.second); });
  }
  const std::vector<CopyPtr> kept = List();
  if (removed > 0 || index.size() > 1) {
    WriteIndex(kept);
    DeleteFiles(store_, index_folder_, [&](const std::string&, const ObjectInfo& object) {
      return std::ranges::binary_search(index, object.name, {}, &ObjectInfo::name);
    });
  }
  std::unordered_set<std::string_view> urls;
  for (const CopyPtr& copy : kept) {
    for (const CopyFile& file : copy->files) urls.insert(file.url);
  }
  DeleteFiles(store_, data_folder_, [&](const std::string& url, const ObjectInfo& object) {
    return !urls.contains(url) && (doomed.contains(url) || object.modified_ms < abandoned_ms);
  });
  return removed;
}

void CopyStore::Clear(const std::stop_token& stop) {
  const auto turn = TakeTurn(stop);
  {
    const std::scoped_lock lock(mutex_);
    copies_.clear();
    twins_.clear();
    loaded_ = true;
  }
  DeleteFolder(store_, index_folder_);
  DeleteFolder(store_, data_folder_);
}

}  // namespace tarn::derived
