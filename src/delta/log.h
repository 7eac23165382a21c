// The files of a _delta_log folder, and which of them make up a version.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "storage/object_store.h"

namespace tarn::delta {

std::string LogFolder(std::string_view table);
std::string CommitUrl(std::string_view table, int64_t version);

// Names the log file in an error that came from parsing it, and gives the cure.
Error InLogFile(const Error& error, std::string_view url);

// A commit, or a compaction of the commits up to `version`.
struct JsonFile {
  int64_t version = 0;
  ObjectInfo object;
};

// The files to replay for one version.
struct Segment {
  int64_t version = 0;
  std::vector<ObjectInfo> checkpoint;  // all of its parts, or empty
  std::vector<JsonFile> commits;       // those after the checkpoint, oldest first
};

class Log {
 public:
  // `files` is a listing of the folder. Incomplete checkpoints and unknown names are passed over.
  explicit Log(const std::vector<ObjectInfo>& files);

  // The newest version, or nullopt if the listing has none.
  std::optional<int64_t> Head() const;
  const ObjectInfo* FindCommit(int64_t version) const;
  // The file whose time and identity stand for `version`: its commit, or else its checkpoint.
  const ObjectInfo* FindWitness(int64_t version) const;
  bool HasCheckpoint() const { return !checkpoints_.empty(); }
  const std::map<int64_t, ObjectInfo>& commits() const { return commits_; }
  const std::map<int64_t, std::vector<ObjectInfo>>& checkpoints() const { return checkpoints_; }

  // The oldest version from which each later one, up to the head, can be reached commit by commit.
  int64_t OldestReachable() const;

  // Throws kCorrupt if a commit is missing.
  Segment SegmentFor(int64_t version) const;

 private:
  std::map<int64_t, ObjectInfo> commits_;
  std::map<int64_t, std::vector<ObjectInfo>> checkpoints_;
  std::multimap<int64_t, JsonFile> compactions_;  // by their first version
};

// Lists the versions from `first` on.
Log ListLogFrom(ObjectStore& store, std::string_view table, int64_t first);

// Lists enough to read the head. Throws kNotFound if there is no Delta table.
Log ListRecentLog(ObjectStore& store, std::string_view table);

}  // namespace tarn::delta
