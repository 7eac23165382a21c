// A Delta table, read and written through its log.
#pragma once
#include <functional>
#include <string>

#include "base/clock.h"
#include "storage/object_store.h"
#include "table/table.h"

namespace tarn::table {

struct DeltaOptions {
  PathCheck check_path;
  // Called before anything is written, with the layout as it is and as it would be. Throws to
  // refuse. `before` is null for a new table.
  std::function<void(const Layout* before, const Layout& after)> check_commit;
};

// Reads nothing, and the table need not exist yet. `store` and `clock` must outlive it.
TablePtr OpenDeltaTable(ObjectStore& store, const Clock& clock, std::string location,
                        DeltaOptions options);

}  // namespace tarn::table
