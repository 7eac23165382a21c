// The files in a table's folders, narrowed step by step to those that may be deleted.
#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "maintain/file_set.h"
#include "storage/object_store.h"

namespace tarn::maintain {

struct StoredFile {
  std::string url;
  int64_t size = 0;
  int64_t modified_ms = 0;
  bool has_checksum = false;  // Hadoop's .name.crc lies beside it
};

// Throws kUnavailable once a stop is requested.
void CheckRunning(const std::stop_token& stop);

// Every call blocks.
class Garbage {
 public:
  // Lists the folders. It passes over hidden names, linked folders and other tables. What a table
  // needs must be read after this, so that it covers every listed file that has been committed.
  Garbage(ObjectStore& store, std::string location, std::span<const std::string> other_folders,
          std::stop_token stop);

  const std::string& location() const { return location_; }
  const std::vector<StoredFile>& files() const { return files_; }
  // Whether the table's own folder has a subfolder of this name.
  bool HasFolder(std::string_view name) const;

  // Leaves the files that the table has let go of, and, given a time, those in its own folder that
  // were written before then. A younger file that it never held may be part of a write in flight.
  void Narrow(const FileSet& released, std::optional<int64_t> orphans_before_ms);
  // These return how many files they take out.
  int64_t Spare(const FileSet& needed);
  int64_t Spare(const std::function<bool(const StoredFile&)>& is_needed);

  // Calls `recheck` before each few thousand files, to spare any that have come back into use.
  // Returns those that it deleted.
  std::vector<StoredFile> Delete(const std::function<void()>& recheck);

 private:
  // Returns the subfolders to list next.
  std::vector<std::string> Take(const std::string& folder, const std::vector<ObjectInfo>& listing);
  size_t Threads() const;

  ObjectStore& store_;
  const std::string location_;
  const std::stop_token stop_;
  std::vector<std::string> roots_;
  std::vector<std::string> top_folders_;
  std::vector<StoredFile> files_;
};

}  // namespace tarn::maintain
