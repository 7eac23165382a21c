// Loads states, and remembers the recent ones for the whole process. A remembered state is used
// only after the caller's own store has shown that its log is still there.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "delta/state.h"
#include "storage/object_store.h"

namespace tarn::delta {

// An unchanged table costs two requests, and each new commit two or three more. Throws kNotFound if
// there is no table.
StatePtr LoadNewestState(ObjectStore& store, const std::string& table);

// Throws kNotFound if the log does not reach that version.
StatePtr LoadState(ObjectStore& store, const std::string& table, int64_t version);

// The commits after `state`. Nullopt if there are over `limit`, or if its log has been replaced or
// cleaned away.
std::optional<std::vector<CommitPtr>> LoadNewerCommits(ObjectStore& store, const State& state,
                                                       size_t limit);

void RememberNewest(const StatePtr& state);
void ForgetStates(const std::string& table);

}  // namespace tarn::delta
