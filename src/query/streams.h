// What a refresh puts behind STREAM, and behind any read_files of its query.
#pragma once
#include "catalog/caller.h"
#include "catalog/names.h"
#include "query/read_files.h"
#include "query/syntax.h"
#include "table/snapshot.h"

namespace tarn::query {

// Every call blocks.
class Streams {
 public:
  virtual ~Streams() = default;

  // If so the query must be a stream, and otherwise it may have none.
  virtual bool Flows() const = 0;
  // The rows that are new, before any policy. The table has been authorised.
  virtual table::SnapshotPtr OpenTable(const catalog::RelationName& name, OnChange on_change) = 0;
  // With `stream`, the rows that are new, and otherwise all of them.
  virtual FileRows OpenFiles(catalog::Caller& rights, const FileCall& call, bool stream,
                             engine::Worker& worker) = 0;
};

}  // namespace tarn::query
