// Appends a commit to a log, among other writers and despite failures of storage.
#pragma once
#include <functional>
#include <span>

#include "base/clock.h"
#include "delta/transaction.h"
#include "storage/object_store.h"

namespace tarn::delta {

// Gives the transaction to try on `latest`, or throws to give up. `winners` are all the commits
// since the base.
using Planner = std::function<Transaction(const State& latest, std::span<const CommitPtr> winners)>;

// Returns the state after the commit, having written a checkpoint if one was due. If it throws any
// Error but kOutcomeUnknown, the commit is not in the log and never will be.
StatePtr CommitAfter(ObjectStore& store, const Clock& clock, StatePtr base, const Planner& plan);

}  // namespace tarn::delta
