// Counts what a snapshot adds and removes, and writes its summary.
#pragma once
#include <cstdint>

#include "base/text.h"
#include "iceberg/manifest.h"

namespace tarn::iceberg {

struct Tally {
  int64_t data_files = 0;
  int64_t records = 0;
  int64_t delete_files = 0;  // of the next three kinds
  int64_t position_delete_files = 0;
  int64_t equality_delete_files = 0;
  int64_t vectors = 0;
  int64_t position_deletes = 0;
  int64_t equality_deletes = 0;
  int64_t bytes = 0;

  void Count(const ManifestEntry& entry);
  Tally& operator+=(const Tally& other);
};

// Without `changes_rows` the snapshot only moves rows between files, as OPTIMIZE does. `parent` may
// be null. A total that it lacks is left out.
StringMap Summarize(const Snapshot* parent, const Tally& added, const Tally& removed,
                    bool changes_rows);

}  // namespace tarn::iceberg
