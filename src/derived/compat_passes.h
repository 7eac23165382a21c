// What a long refresh of a Compatibility Mode copy has written and not yet committed, so that the
// next one goes on from there. Committing each pass would show readers part of a table.
//
//   files/passes/<goal>-<uuid>    for each source file's key, the names of its parts
#pragma once
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "storage/object_store.h"
#include "table/change.h"

namespace tarn::derived {

// A source file's key, and its files in the copy. Iceberg can list one file twice.
using Parts = std::pair<std::string, std::vector<table::NewFile>>;
using PartsByKey = std::multimap<std::string, std::vector<table::NewFile>>;

// Its calls block.
class CopyPasses {
 public:
  // `goal` differs for each version of the copy and set of columns. `target` must outlive it.
  CopyPasses(ObjectStore& store, const table::Layout& target, std::string_view goal);

  // What earlier refreshes with this goal noted, where it is still whole.
  PartsByKey Load();
  // From now on another server may take these files, so a failure must not delete them.
  void Note(const std::vector<Parts>& made);
  // Deletes the notes, and those of their files that are not in `kept`. Call it once nobody can
  // reach the goal any more. What it cannot delete is left for a vacuum.
  void Finish(const std::vector<table::NewFile>& kept);

  static std::string FolderIn(std::string_view data_folder);

 private:
  ObjectStore& store_;
  const table::Layout& target_;
  const std::string prefix_;
  std::vector<std::string> notes_;
  std::vector<std::string> files_;  // that those name
};

}  // namespace tarn::derived
