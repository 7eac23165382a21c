// How far a streaming table or a materialized view has got.
//
// A refresh writes its record to a folder of its own under <table>/_tarn_progress, and its commit
// then swaps the table's progress (table/feed.h) for that folder's number. So the rows and the
// record take effect together or not at all, and of two refreshes from one record only one commits.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "derived/refresh_definition.h"
#include "query/read_files.h"
#include "storage/object_store.h"
#include "table/feed.h"

namespace tarn::derived {

// A part of a set that is too large to write whole each time. It never changes.
struct Run {
  std::string name;  // beneath _tarn_progress
  int64_t size = 0;
  int64_t count = 0;
};

// Takes out, and returns, the newest runs that `count` new entries should be merged with. That
// leaves a logarithmic number of runs, and writes each entry a logarithmic number of times.
std::vector<Run> TakeRunsToMerge(std::vector<Run>& runs, int64_t count);

// How far a table has been read.
struct Place {
  table::Bookmark bookmark;
  // Of that version's commit, if it is Delta's. A log that is restored from a backup keeps its id,
  // and gives the same numbers to other commits.
  std::string witness;
};

struct WatchedFiles {
  query::FileCall call;
  std::string reader_id;  // the definer of the view that holds the call; empty for the query's own
};

struct Progress {
  int64_t number = 0;  // 0 if there is none
  int64_t refreshed_ms = 0;
  RefreshDefinition definition;

  std::map<std::string, Place> tables;  // by key
  StringMap learned;                    // the columns of files: see query::FileRows
  std::vector<Run> files;               // those that have been read, oldest first
  std::vector<Run> keys;                // the sequence that each has reached
  std::string basis;                    // all else that a view's rows depend on

  // What to watch for changes: the keys of tables and views, and files.
  std::vector<std::string> watched;
  std::vector<WatchedFiles> watched_files;
};

// Every call blocks.
class ProgressFolder {
 public:
  ProgressFolder(ObjectStore& store, std::string_view table_location);

  // A number that follows this one, and that no other refresh will choose.
  static int64_t NumberAfter(int64_t number);

  ObjectStore& store() const { return store_; }
  const std::string& url() const { return url_; }

  // Nullopt if it is gone, as it is soon after the next commit.
  std::optional<Progress> Load(int64_t number) const;
  void Save(const Progress& progress) const;
  // Once it is committed: deletes what earlier refreshes, and those that lost to it, have left.
  void Tidy(const Progress& progress) const;

 private:
  ObjectStore& store_;
  const std::string url_;
};

}  // namespace tarn::derived
