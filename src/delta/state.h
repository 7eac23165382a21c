// A table at one version, held whole in memory: what SQL reads, and what a commit builds on.
#pragma once
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "delta/commit.h"
#include "delta/shape.h"
#include "delta/snapshot.h"

namespace tarn::delta {

// It keeps its batch alive.
using FilePtr = std::shared_ptr<const FileAction>;
using CommitPtr = std::shared_ptr<const Commit>;

struct State {
  std::string table;
  int64_t version = -1;  // before the first commit, when `shape` is null
  int64_t timestamp_ms = 0;
  // The version's commit file, or its checkpoint. While it is unchanged, the log is the same log.
  ObjectInfo witness;
  Fingerprint witness_fingerprint;

  ShapePtr shape;
  std::vector<FilePtr> files;  // the live ones, oldest first
  std::vector<FilePtr> tombstones;
  StringMap transactions;  // each `txn` action as JSON, by its application
  StringMap domains;       // configurations
};

using StatePtr = std::shared_ptr<const State>;

// The state that a version's whole log gives. `last` is at least the start of its commit.
StatePtr Replay(std::string table, TableActions actions, std::span<const LogPiece> pieces,
                const Commit& last);

// The state after one or more commits that follow `state`, read for Wanted::kEverything.
std::shared_ptr<State> Advanced(const State& state, std::span<const CommitPtr> commits);

}  // namespace tarn::delta
