// AUTO CDC of type 1: each key keeps the event of the highest sequence, in whatever order they
// come.
//
// The table need not hold the sequence, and holds nothing of a deleted key. So each key's sequence
// is kept beside it, in the runs of Progress::keys, under a hash of the key.
#pragma once
#include "derived/refresh_sources.h"
#include "query/row_changes.h"

namespace tarn::derived {

struct UpsertBatch {
  query::Query& query;
  Sources& sources;
  const RefreshDefinition& definition;
  // The definition's query as it was just translated, and its columns.
  std::string select;
  Type columns;
  bool source_is_protected = false;
};

// Of the columns of the definition's query, those that the table has.
Type UpsertedColumns(Type columns);

// Writes the files of the change to `base`, and brings `next.keys` up to date. With `afresh`, the
// rows of `base` do not count. Blocks.
query::Modified ApplyUpserts(const UpsertBatch& batch, const table::Snapshot& base, bool afresh,
                             const ProgressFolder& folder, Progress& next);

}  // namespace tarn::derived
