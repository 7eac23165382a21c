// When a table's commits were made, by whom, and which files they still need.
#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "delta/state.h"
#include "schema/history_entry.h"
#include "storage/object_store.h"

namespace tarn::delta {

// Up to `limit` commits, from `newest` backward.
std::vector<HistoryEntry> LoadHistory(ObjectStore& store, const State& newest, int64_t limit);

// The version that was the newest at that time. Throws kNotFound if the log starts later.
int64_t FindVersionAt(ObjectStore& store, const State& newest, int64_t timestamp_ms);
// The same in a listing of the whole log, with nullopt if it starts later.
std::optional<int64_t> FindVersionAt(ObjectStore& store, const State& newest, const Log& log,
                                     int64_t timestamp_ms);

// Calls `visit`, on one thread at a time, with each commit up to `newest` that was made at
// `since_ms` or later.
void VisitCommitsSince(ObjectStore& store, const State& newest, int64_t since_ms,
                       const std::function<void(const Commit&)>& visit);

}  // namespace tarn::delta
