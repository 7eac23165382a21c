// Deletes the expired part of a log, as the protocol's "Metadata Cleanup" lays out.
#pragma once
#include <cstdint>

#include "delta/state.h"
#include "storage/object_store.h"

namespace tarn::delta {

// Every version within delta.logRetentionDuration stays readable, even if this fails part way.
// `last_cleaned` is the version after which it last ran.
void CleanLog(ObjectStore& store, const State& newest, int64_t last_cleaned, int64_t now_ms);

}  // namespace tarn::delta
