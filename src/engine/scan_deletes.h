// The joins that take deleted rows out of a scan.
#pragma once
#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "engine/projection.h"
#include "table/snapshot.h"

namespace tarn::engine {

struct DeleteJoin {
  std::string join;     // to follow the item that ReadFiles gives
  std::string is_live;  // a condition
};

// `files` are in the order of file_index, and each has `stored` in its place. Blocks.
DeleteJoin JoinPositionDeletes(Worker& worker, const table::Snapshot& snapshot,
                               std::span<const table::DataFile* const> files,
                               std::span<const StoredFile> stored);

// The equality deletes of a whole scan. There is one join for each set of columns, however many
// delete files there are and whichever apply to each data file.
class EqualityJoins {
 public:
  // Blocks. The references must outlive it.
  EqualityJoins(Worker& worker, const table::Layout& layout,
                std::span<const table::DataFile> files);

  // Which delete files apply to a data file, as the text of a BIT string.
  std::string Applicable(const table::DataFile& file) const;
  // `applicable` is an expression of that string.
  std::vector<DeleteJoin> Join(Projection& data, const std::string& applicable) const;

 private:
  struct Keys {
    std::vector<Field> fields;
    std::string table;  // of k0, k1 and so on, and the numbers of the files that hold those values
  };

  void Load(Worker& worker, const std::vector<int32_t>& field_ids, std::vector<StoredFile> files);

  const table::Layout& layout_;
  std::map<std::string_view, size_t> numbers_;  // of delete files, by URL
  std::vector<Keys> keys_;
};

}  // namespace tarn::engine
