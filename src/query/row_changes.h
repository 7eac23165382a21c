// What every statement that changes rows comes to: some rows are picked from the table's files, to
// be deleted or replaced, and others are added. This turns that into files, as the layout says.
#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "query/query.h"
#include "table/change.h"

namespace tarn::query {

struct Modified {
  table::Change change;
  int64_t inserted = 0;
  int64_t updated = 0;
  int64_t deleted = 0;
  int64_t copied = 0;  // unchanged, but moved to a new file
};

// Picked() also has each column that holds a variant under this name, sealed: see
// engine/variants.h.
std::string SealedColumn(const Field& column);

// Its SQL is DuckDB's, unless it says otherwise. Every call blocks.
class RowChanges {
 public:
  RowChanges(Query& query, const table::Snapshot& snapshot)
      : query_(query), snapshot_(snapshot), layout_(snapshot.layout()) {}

  // Call one of these two at most once, before the rest. DeleteWhere does its own picking, and
  // reads no file whose metadata shows that all of its rows go. Its condition is in Tarn's dialect,
  // and an empty one takes every row.
  void Consider(Predicate filter);
  void DeleteWhere(std::string_view condition, const std::string& alias);

  // The rows of the files that Consider found, with engine::kFileColumn and kPositionColumn.
  std::string Scan();
  // Runs a SELECT of those two columns, then whether the row is deleted rather than replaced, and
  // then any others. It must give no row twice.
  void Pick(std::string_view select);
  // The picked rows as they are now, with those other columns and engine::kRowIdColumn.
  std::string Picked();

  // Each takes a SELECT from Conform, and may be called many times. A replacement carries
  // engine::kRowIdColumn.
  void Replace(std::string select) { replacements_.push_back(std::move(select)); }
  void Insert(std::string select) { insertions_.push_back(std::move(select)); }

  // If it throws it leaves no file.
  Modified Write();

 private:
  using FileNumbers = std::vector<size_t>;  // positions in files_

  const std::string& ScanOf(const FileNumbers& numbers, bool sealed);
  void CountDropped();
  std::string Gather(const std::vector<std::string>& selects, bool keep);
  void WriteKept(const std::string& replacements);
  void WriteChangeData(const std::string& replacements, const std::string& insertions);
  void MarkRows();

  Query& query_;
  const table::Snapshot& snapshot_;
  const table::Layout& layout_;

  std::vector<table::DataFile> files_;
  FileNumbers considered_;
  FileNumbers dropped_;  // every row is deleted, and none is picked
  FileNumbers touched_;  // some row is picked
  FileNumbers partial_;  // touched, and some row may not be picked
  std::map<std::pair<FileNumbers, bool>, std::string> scans_;
  std::vector<std::string> replacements_;
  std::vector<std::string> insertions_;
  int tables_ = 0;
  Modified result_;
};

}  // namespace tarn::query
