// Brings one Compatibility Mode copy up to its source. The copy is a plain Delta table, each of
// whose files is tagged with the source file that it came from, so its own log says what is left to
// do.
#pragma once
#include <cstdint>
#include <functional>
#include <stop_token>

#include "catalog/compatibility_progress.h"
#include "engine/engine.h"
#include "table/table.h"

namespace tarn::derived {

// How long the files that a copy has let go of stay, for the readers that are still at them.
inline constexpr int64_t kCopyRetentionMs = kDayMs;

// Its calls block.
struct CopyRefresh {
  ObjectStore& store;
  const Clock& clock;
  engine::Engine& engine;
  std::string url;
  std::string user;
  std::function<table::SnapshotPtr()> load_source;
  // Called between passes, and before each commit. It throws to abandon the work.
  std::function<void()> check_wanted;
  std::function<bool()> is_ended;  // if so, nobody will go on with abandoned work
  std::stop_token stop;

  // Sets what `progress` tells of the source and the copy's files. Any number may run at once: of
  // two that started from one version of the copy, the second to commit throws kConflict.
  void Run(catalog::CopyProgress& progress) const;

  // Deletes the files that left the copy longer ago than this, and what a crash left.
  void Vacuum(int64_t retention_ms) const;
};

}  // namespace tarn::derived
