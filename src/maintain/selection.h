// Which files are worth rewriting together, for compaction and for clustering alike. No I/O.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "table/snapshot.h"

namespace tarn::maintain {

enum class Effort : uint8_t {
  kThrifty,  // only what repays its cost: for work that nobody asked for
  kNormal,
  kFull,  // with keys, also the files that were clustered before
};

struct Goal {
  int64_t file_bytes = 0;
  int32_t spec_id = 0;
  // How the tag of a file starts if it is clustered by today's keys. Empty for compaction alone.
  std::string keys_tag;
  Effort effort = Effort::kNormal;
};

// Files that are rewritten in one pass and swapped in one commit.
struct Batch {
  std::vector<table::DataFile> files;
  int64_t bytes = 0;
};

// The files that one pass clustered share a tag, and move together or not at all. Such a cluster,
// or a small file, is merged only with at least its own size of others, so however a table grows, a
// row is rewritten a logarithmic number of times.
std::vector<Batch> SelectBatches(std::vector<table::DataFile> files, const Goal& goal);

}  // namespace tarn::maintain
