// Writes rows as a table's files.
#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/engine.h"
#include "table/table.h"

namespace tarn::engine {

inline constexpr int64_t kDefaultFileBytes = int64_t{128} << 20;

struct WriteOptions {
  int64_t file_bytes = kDefaultFileBytes;
  // Expressions over the query's columns. Each partition's files then hold successive runs.
  std::string order_by;
  bool along_curve = false;  // `order_by` is one integer: a place on a space-filling curve
  // Given to each file: see table::DataFile.
  std::string cluster_tag;
  // The query also has kRowIdColumn and kLastUpdatedColumn, which are stored. NULL means new.
  bool lineage = false;
  // The query also has _change_type, and the files are Delta's change data.
  bool change_data = false;
  // The partition of every row, if the caller knows that they share one. That saves a sort.
  std::optional<std::vector<Value>> partition;
};

// `select` has the layout's columns, by their logical names and of their SqlType; any others are
// left out. Returns durable files under the layout's data folder, none of them empty. If it throws
// it leaves none. It checks NOT NULL, and no other rule. Blocks.
std::vector<table::NewFile> WriteFiles(Worker& worker, const table::Layout& layout,
                                       std::string_view select, const WriteOptions& options = {});

// The size of file that the table asks for, by either format's property. Throws kInvalidArgument.
int64_t TargetFileBytes(const table::Layout& layout);

int64_t CountRows(std::span<const table::NewFile> files);

// Deletes files that no commit names. It never throws: what it cannot delete is left for VACUUM.
void DiscardFiles(ObjectStore& store, std::span<const table::NewFile> files);

// Commits, and discards the change's new files if that surely failed.
table::Committed CommitFiles(ObjectStore& store, table::Table& table, const table::Snapshot& base,
                             const table::Change& change);

}  // namespace tarn::engine
