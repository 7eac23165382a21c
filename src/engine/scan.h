// Reads a table's files as rows.
#pragma once
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "engine/engine.h"
#include "table/snapshot.h"

namespace tarn::engine {

// The names of the columns that a scan can add, all BIGINT.
inline constexpr std::string_view kFileColumn = "__tarn_file";  // a position in `files`
inline constexpr std::string_view kPositionColumn = "__tarn_position";
inline constexpr std::string_view kRowIdColumn = "__tarn_row_id";
inline constexpr std::string_view kLastUpdatedColumn = "__tarn_last_updated";

struct ExtraColumns {
  bool position = false;  // the first two
  bool lineage = false;   // the last two, if the layout has row lineage
  // For rows that are only to be written again: no expression can read their variants.
  bool seals_variants = false;
  // The same for these columns alone, and only where their variants are not shredded.
  std::set<std::string> moved;
  // For rows that may be written. It reads every variant once more: see engine/variants.h.
  bool marks_binary = false;
};

// Returns a SELECT of the live rows of `files`: the snapshot's columns in order, by their logical
// names and of their SqlType, then any extra ones. It may be run any number of times on `worker`.
// Blocks.
std::string PrepareScan(Worker& worker, const table::Snapshot& snapshot,
                        std::span<const table::DataFile> files, ExtraColumns extra = {});

// Returns an expression of the number of those rows. It reads only footers where it can. Blocks.
std::string PrepareCount(Worker& worker, const table::Snapshot& snapshot,
                         std::span<const table::DataFile> files);

}  // namespace tarn::engine
