// The copies that one effective policy has of one table.
//
// A copy counts once an index file names it, and stops counting before it is deleted, so a crash
// leaves nothing worse than files for Remove to find. The index names raw files, so it lies outside
// the folder that readers are let into.
#pragma once
#include <functional>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/clock.h"
#include "derived/copy.h"
#include "storage/object_store.h"

namespace tarn::derived {

// How many of the first of `files`, which is not empty, one pass should copy.
size_t FilesInNextPass(std::span<const table::DataFile> files, bool mixed);

// How long a file that nothing names may be another replica's, and in use or half made.
inline constexpr int64_t kSharedGraceMs = kDayMs;

// Safe to share between threads. Its calls block. If it is `shared`, other replicas add to the same
// folders, and two may each copy the same file. Both copies stand, as either may be in use.
class CopyStore {
 public:
  CopyStore(ObjectStore& store, const Clock& clock, std::string data_folder,
            std::string index_folder, bool shared = false);

  bool shared() const { return shared_; }
  const std::string& data_folder() const { return data_folder_; }

  // Null for each key that has no copy. A copy of several files serves only if all are asked for.
  std::vector<CopyPtr> Find(std::span<const Fingerprint> keys);

  // Sanitises some files in one pass, and gives each one's part of the output, or just one part if
  // they are to be mixed.
  using Make = std::function<std::vector<std::vector<CopyFile>>(std::span<const table::DataFile>)>;
  // The copies that hold these files, made now if need be. What is done before a failure is kept.
  std::vector<CopyPtr> Cover(std::span<const table::DataFile> files, const CopyKeys& keys,
                             const Make& make, const std::stop_token& stop);

  // Learns of the copies that other replicas have made.
  void Refresh();
  std::vector<CopyPtr> List();
  // Deletes the copies that `is_doomed` picks, and any file that belongs to none. Returns how many.
  size_t Remove(const std::function<bool(const Copy&)>& is_doomed, const std::stop_token& stop);
  // Deletes everything.
  void Clear(const std::stop_token& stop);

 private:
  std::unique_lock<std::timed_mutex> TakeTurn(const std::stop_token& stop);
  void LoadIndex();
  std::vector<ObjectInfo> ReloadIndex();
  void WriteIndex(std::span<const CopyPtr> copies);

  ObjectStore& store_;
  const Clock& clock_;
  const std::string data_folder_;
  const std::string index_folder_;
  const bool shared_;

  // Held while the folders change, so that no file is sanitised twice or deleted half made.
  std::timed_mutex turn_;
  std::mutex mutex_;
  bool loaded_ = false;
  std::unordered_map<Fingerprint, CopyPtr> copies_;
  std::vector<CopyPtr> twins_;  // of those, and not given out
};

// Deletes the files directly in a folder that `is_doomed` picks.
void DeleteFiles(ObjectStore& store, const std::string& folder,
                 const std::function<bool(const std::string& url, const ObjectInfo&)>& is_doomed);

}  // namespace tarn::derived
