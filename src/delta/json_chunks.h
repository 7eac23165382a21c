// A run of JSON log files, cut into pieces that threads can read side by side.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "delta/actions.h"
#include "storage/object_store.h"

namespace tarn::delta {

class JsonChunks {
 public:
  struct Chunk {
    std::string url;
    int64_t version = 0;
    int64_t file_size = 0;
    int64_t offset = 0;
    int64_t length = 0;
    std::optional<std::string> text;  // kept from the first reading, within a budget
  };

  JsonChunks(ObjectStore& store, std::string table) : store_(store), table_(std::move(table)) {}

  void Append(const ObjectInfo& file, int64_t version);
  const std::vector<Chunk>& chunks() const { return chunks_; }

  // Reads from the front until it has both actions, or all chunks are read.
  TableActions FindTableActions();
  // Reads the table actions and sidecars of the chunks from `first` on.
  ActionBatch LoadAllButFiles(size_t first) const;

  ActionBatch Load(size_t index, Wanted wanted) const;

 private:
  std::string LoadText(const Chunk& chunk) const;
  void Parse(const Chunk& chunk, Wanted wanted, ActionBatch& batch) const;

  ObjectStore& store_;
  std::string table_;
  std::vector<Chunk> chunks_;
};

}  // namespace tarn::delta
