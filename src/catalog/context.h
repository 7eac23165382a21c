// What the parts of one catalog share.
#pragma once
#include <atomic>
#include <functional>
#include <memory>
#include <string_view>

#include "base/clock.h"
#include "base/worker_pool.h"
#include "catalog/settings.h"
#include "catalog/terms.h"
#include "storage/object_store.h"

namespace tarn::catalog {

class ForeignCatalogs;
class MountedTable;

inline Error ShuttingDown() { return {ErrorCode::kUnavailable, "the server is shutting down"}; }

struct Context {
  ObjectStore& store;
  const Clock& clock;
  const Settings settings;
  ForeignCatalogs* foreign = nullptr;
  // True for a URL that lies in some mounted table. It may read storage.
  std::function<bool(std::string_view url)> is_mounted;
  // True for a URL that lies in a Delta table which the owner of `table` may read. It may too.
  std::function<bool(const RelationName& table, std::string_view url)> may_share;
  std::function<Terms(const RelationName& table)> terms_of;
  // Told of a table whose terms have moved on with its log. It may block.
  std::function<void(MountedTable&)> on_new_terms;
  // Told of each table that is found, and of each that is worth a look soon.
  std::function<void(std::shared_ptr<MountedTable>)> on_activity;

  std::atomic<bool> stopping = false;
  // A mount or a table takes one thread of each pool at most, so a slow one cannot starve the
  // rest. Looks are kept apart from catch-ups, which may take minutes and much memory.
  WorkerPool looks{64};
  WorkerPool catch_ups{16};
  Timer timer;
};

}  // namespace tarn::catalog
