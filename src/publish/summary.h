// Counts what a snapshot adds and removes, and writes its summary.
#pragma once
#include <cstdint>

#include "base/text.h"
#include "iceberg/summary.h"
#include "publish/view.h"

namespace tarn::publish {

struct Tally : iceberg::Tally {
  int64_t copied_files = 0;
  int64_t copied_bytes = 0;

  void Count(const iceberg::ManifestEntry& entry, std::string_view copy_folder);
  Tally& operator+=(const Tally& other);
};

// For a snapshot that follows the current one of `parent`. Without `changes_rows` it only moves
// rows between files, as OPTIMIZE does.
StringMap Summarize(const View& parent, const Tally& added, const Tally& removed,
                    bool changes_rows);

}  // namespace tarn::publish
