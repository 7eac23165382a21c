// Writes a state as a checkpoint.
#pragma once
#include <cstdint>

#include "delta/state.h"
#include "storage/object_store.h"

namespace tarn::delta {

// Writes N.checkpoint.parquet some thousands of actions at a time, then moves _last_checkpoint
// forward. The file follows the V2 spec if delta.checkpointPolicy asks for that, and has no
// sidecars.
void WriteCheckpoint(ObjectStore& store, const State& state, int64_t now_ms);

}  // namespace tarn::delta
