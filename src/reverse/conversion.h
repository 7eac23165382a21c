// The actions that take a Delta log to an Iceberg table's current snapshot.
#pragma once
#include <functional>
#include <string_view>

#include "delta/state.h"
#include "table/iceberg_next_snapshot.h"
#include "table/iceberg_table.h"

namespace tarn::reverse {

// Beneath the table's folder. Readers of the log and VACUUM both pass it over.
inline constexpr std::string_view kVectorFolder = "_delta_log/_vectors";

struct Source {
  ObjectStore& store;
  table::MetadataPtr table;
  table::PathCheck check_path;
  std::function<void()> check_running;  // called often, and throws to end the work
};

struct Base {
  const delta::State& log;
  // The snapshot that the log shows, if the table still has it.
  const iceberg::Snapshot* snapshot = nullptr;
  // Tarn wrote all of the log, so what its tags say of a file is so.
  bool trusted = true;
};

struct Conversion {
  delta::ShapePtr shape;
  delta::ActionBatch actions;  // they also point into the base
};

// Reads the footer of each file that is new to the log, and writes the vectors that the result
// names. Throws kUnsupported if Delta cannot express the table. Blocks.
Conversion Convert(const Source& source, const Base& base, int64_t now_ms);

}  // namespace tarn::reverse
