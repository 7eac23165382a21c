// How tables are used, counted by the day: who reads and writes each, what is made from what, and
// which columns scans filter by. Lineage and maintenance are both drawn from it.
#pragma once
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "catalog/caller.h"
#include "catalog/names.h"
#include "metastore/metastore.h"
#include "metastore/usage_queries.h"
#include "schema/predicate.h"

namespace tarn::catalog {

using metastore::Tally;
using metastore::Use;

// Safe to share between threads.
class Usage {
 public:
  Usage(metastore::Metastore& metastore, const Clock& clock)
      : metastore_(metastore), clock_(clock) {}

  // These count in memory until the next Flush, and never block.
  void NoteRead(const Caller& caller, const RelationName& table);
  // `sources` are the tables and views that the written rows came from.
  void NoteWrite(const Caller& caller, const RelationName& table,
                 std::span<const RelationName> sources = {});
  void NoteFilter(const RelationName& table, const Type& columns, const Predicate& filter);

  // These block.
  void Flush();
  // Those last counted at or after `since_ms`, of one table unless `table_key` is empty.
  std::vector<Tally> Load(Use::Kind kind, int64_t since_ms, std::string_view table_key = "");

 private:
  void Count(Use use);

  metastore::Metastore& metastore_;
  const Clock& clock_;
  std::mutex flush_mutex_;
  std::mutex mutex_;
  std::map<Use, Tally> waiting_;
};

}  // namespace tarn::catalog
